"""The short cuts for long texts change no result, and a text that is too costly is never shown."""

import json
import re

import pytest

from manydoor._redaction import REDACTED, Redactor, TooCostly, json_texts, refusing, search, stretches, work
from tests.benchmarks.redaction_texts import LINES, lines
from tests.core.redaction.corpus import cases

NOTICE = f"{REDACTED} (all of it, since it is too costly to check)"
TEXTS = [text for text, _, _ in (*cases("secrets.txt"), *cases("lookalikes.txt")) if isinstance(text, str)]
COSTLY = "password=hunter2 " * 2000


@pytest.fixture
def no_free_steps(monkeypatch):
    monkeypatch.setattr(work, "_FREE_STEPS", 1000)


@pytest.mark.parametrize("kind", LINES)
def test_a_log_settles_within_its_steps_as_the_general_rules_have_it(kind, monkeypatch):
    text = lines(LINES[kind], 8000)
    with monkeypatch.context() as patched:
        patched.setattr(work, "_FREE_STEPS", 1000)
        clean, count = refusing(Redactor()).text(text)
    monkeypatch.setattr(search, "head_at", lambda text, position, names: None)
    monkeypatch.setattr(search, "_are_dense", lambda positions: False)
    monkeypatch.setattr("manydoor._redaction.nearby.skip_bystanders", lambda text, start, limit: start)
    assert Redactor().text(text) == (clean, count)
    assert Redactor().text(clean) == (clean, 0)


def test_names_that_stand_close_together_lose_what_sparse_ones_lose(monkeypatch):
    redactor = Redactor()
    monkeypatch.setattr(search, "_are_dense", lambda positions: True)
    dense = [redactor.text(text) for text in TEXTS]
    monkeypatch.setattr(search, "_are_dense", lambda positions: False)
    assert dense == [redactor.text(text) for text in TEXTS]


def test_a_malformed_field_in_a_log_is_hidden():
    log = '{"event": "token refreshed", "user": "ann"}\n' * 40
    line = """{"event": "password login", "token": "%s', "n": 1}\n"""
    assert Redactor().text(log + line % "Jy4CNTakSSLKr1N5ekhg7AwD" + log) == (log + line % REDACTED + log, 1)


def test_each_of_many_strings_loses_what_it_loses_alone():
    logs = [line for make_line in LINES.values() for line in lines(make_line, 3000).splitlines()]
    program = ["import os", "def connect(host):", "return host", 'password = "example"']
    strings = [*TEXTS, *logs, *program, "Server=db;Pwd={Harbour2024}", "password: Harb0ur1 ="]
    redactor = Redactor()
    alone = [redactor.text(text) for text in strings]
    clean, count = redactor.data([{"line": text} for text in strings])
    assert [record["line"] for record in clean] == [text for text, _ in alone]
    assert count == sum(number for _, number in alone)


@pytest.mark.parametrize("field", ["token=%s, id=1", "token='%s')", 'api_key="%s"; next', "secret=%s;db=1"])
def test_a_random_value_among_items_is_hidden_to_its_end(field):
    assert Redactor().text("User(" + field % "Jy4CNTakSSLKr1N5ekhg7AwD") == ("User(" + field % REDACTED, 1)


def test_a_password_with_an_accent_is_found_on_the_line_after_its_name():
    assert Redactor().text("use the password\nnamed Bréz3l-str") == (f"use the password\nnamed {REDACTED}", 1)


def test_hex_digits_that_begin_as_a_binary_number_does_are_hidden():
    text = "[sessionid = %s; next"
    assert Redactor().text(text % "0bf762b270221f0d80fe89e2f4388bdb") == (text % REDACTED, 1)


def test_secrets_on_both_sides_of_a_name_are_hidden():
    text = "tried Harb0ur$x as the password, then Lant3rn$y"
    assert Redactor().text(text) == (f"tried {REDACTED} as the password, then {REDACTED}", 2)


def test_a_secret_that_a_marker_brings_within_reach_is_found():
    filler = "a line\n" * 2000
    text = f"{filler}mysql token={'Xk29fjq8Lm' * 19} --host db -pswordfish\n{filler}"
    assert Redactor().text(text)[0] == f"{filler}mysql token={REDACTED} --host db -p{REDACTED}\n{filler}"


def test_a_secret_longer_than_a_stretch_is_hidden_to_its_end():
    assert Redactor().text(f"password={'Xk2' * 50_000} next") == (f"password={REDACTED} next", 1)


@pytest.mark.parametrize("pattern", [r"(?is)BEGIN.*?end", r"(?x) (b)e \1 # comment", r"\d*?", r"(?m)^x"])
def test_a_pattern_finds_in_stretches_what_it_finds_at_once(pattern, monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH", 8)
    text, compiled = f"{'.' * 30}begin 12 beb\nx{'.' * 30}end" * 3, re.compile(pattern)
    found = [match.span() for match in stretches.matches_of_any_length(compiled, text)]
    assert found == [match.span() for match in compiled.finditer(text)]


def test_large_json_is_redacted_as_small_json_is(monkeypatch):
    value = {"rows": [{"note": '\\"' * n, "password": "x", "name": "token", "value": "a1"} for n in range(9)]}
    expected = [Redactor().data(given) for given in (value, json.dumps(value))]
    for limit in ("_LONGEST_IN_ONE_CALL", "_MOST_ITEMS_IN_ONE_CALL", "STRETCH"):
        monkeypatch.setattr(json_texts, limit, 7)
    assert [Redactor().data(given) for given in (value, json.dumps(value))] == expected
    assert expected[0][1] == expected[1][1] == 18


def test_what_is_too_costly_is_hidden_whole(no_free_steps):
    assert Redactor().text(COSTLY + "\n") == (NOTICE + "\n", 1)
    assert Redactor().text(NOTICE) == (NOTICE, 0)
    value = {"log": [COSTLY, 1], "token=a1": "x"}
    assert Redactor().data(value)[0] == {"log": [NOTICE, 1], NOTICE: NOTICE}
    with pytest.raises(TooCostly):
        refusing(Redactor()).data(value)


def test_many_costly_strings_are_refused(no_free_steps):
    with pytest.raises(TooCostly):
        refusing(Redactor()).data([f"password=hunter{number} pwd=hunter2" for number in range(2000)])
