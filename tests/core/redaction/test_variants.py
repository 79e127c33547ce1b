import pytest

from manydoor import REDACTED, Redactor, Rules, load_config
from manydoor._redaction import known

HANDLE = "Zq8xK2mP9vL4nR7tWb3c"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl"


def test_known_only_hides_known_values_and_nothing_else():
    redactor = Redactor(Rules(values=["p@ss word"], patterns=["ID-1"])).known_only
    untouched = {"password": "x", "jwt": JWT, "url": "pg://a:b1@h/ID-1", "sensitive": True, "value": "v"}
    value = untouched | {"q": "p%40ss%20word", "env": ["A=p@ss word b"]}
    assert redactor.data(value) == (untouched | {"q": REDACTED, "env": [f"A={REDACTED} b"]}, 2)
    assert redactor.text('{"password": "x"}') == ('{"password": "x"}', 0)
    assert redactor.known_only is redactor
    assert redactor.with_handles(frozenset({"token"})) is redactor


def test_variants_follow_what_their_parent_learns(tmp_path, monkeypatch):
    monkeypatch.setattr(known, "_REFRESH_SECONDS", 0)
    parent = Redactor.for_project(load_config(tmp_path))
    variants = [parent.known_only, parent.with_handles(frozenset({"token"}))]
    assert [variant.text("later-value-1")[1] for variant in variants] == [0, 0]
    (tmp_path / ".env").write_text("SECRET=later-value-1")
    assert [variant.text("later-value-1")[1] for variant in variants] == [1, 1]


@pytest.mark.parametrize("name", ["token", "session_id", "sessionId", "signature", "code", "upload_token"])
def test_a_handle_passes_unless_its_value_or_shape_is_known(name):
    parent = Redactor(Rules(values=["known-value-1"]))
    names = frozenset({"token", "session_id", "signature", "code", "upload_token", "query"})
    redactor = parent.with_handles(names)
    assert redactor is parent.with_handles(names)
    value = {"page": [{name: HANDLE}]}
    assert redactor.data(value) == (value, 0)
    assert redactor.text(f"Go on with {name}={HANDLE}")[1] == 0
    assert redactor.text(f"Go on with {name}={JWT}")[1] == 1
    assert redactor.text(f'{{"{name}": "known-value-1"}}')[1] == 1
    elsewhere = {"note": f"GET /next?{name}={HANDLE}", "pair": {"name": name, "value": HANDLE}}
    assert redactor.data(elsewhere) == parent.data(elsewhere) != (elsewhere, 0)
    assert redactor.data([{name: JWT}, {name: "known-value-1"}]) == ([{name: REDACTED}] * 2, 2)
    assert redactor.data({"access_token": HANDLE})[1] == 1


def test_a_name_that_is_not_ambiguous_is_never_a_handle():
    parent = Redactor(Rules(keys=["code"]))
    names = frozenset({"password", "api_key", "access_token", "github_token", "secret", "code", "path"})
    assert parent.with_handles(names) is parent


def test_extra_values_are_known_to_their_variant_alone():
    parent = Redactor()
    redactor = parent.with_values(["correct horse battery", "4821", "at", "postgres"])
    assert redactor.data(["pin 4821, order 148210 at postgres"]) == (
        [f"pin {REDACTED}, order 148210 at postgres"],
        1,
    )
    assert redactor.text("password=correct horse battery") == (f"password={REDACTED}", 1)
    assert redactor.known_only.text("correct%20horse%20battery") == (REDACTED, 1)
    assert parent.text("4821 correct horse battery")[1] == 0
    assert parent.with_values(["at"]) is parent


def test_an_extra_value_cannot_uncover_another_secret():
    assert "hunter2" not in Redactor().with_values(["api_key"]).text("api_key=hunter2")[0]


def test_a_learnt_value_reaches_every_variant():
    parent = Redactor()
    redactors = [parent, parent.known_only, parent.with_values(["another value"])]
    assert [redactor.text("plain words")[1] for redactor in redactors] == [0, 0, 0]
    parent.learn(["plain words"])
    assert [redactor.text("plain words")[1] for redactor in redactors] == [1, 1, 1]


def test_a_variable_that_is_unset_before_the_first_use_is_known(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-environ")
    redactor = Redactor.for_project(load_config(tmp_path))
    monkeypatch.delenv("SHOP_TOKEN")
    assert redactor.text("from-environ") == (REDACTED, 1)
