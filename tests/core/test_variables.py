"""`${VAR}` in the config, and the secrets that come in by it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator

from manydoor import App, Failure, Plugin, Rules
from manydoor.toolkit import expand_variables, secrets_in


class Settings(BaseModel):
    db_path: str = ""
    port: int = 0
    replicas: list[dict[str, str]] = []

    @field_validator("db_path")
    @classmethod
    def refuse_urls(cls, path):
        if ":" in path:
            raise ValueError(f"{path} is not a file")
        return path


def app_with(folder, table):
    duck, other = Plugin("duck", settings=Settings), Plugin("other")
    other.tool(name="one")(lambda: 1)

    @duck.tool
    def show(settings: Settings) -> Settings:
        return settings

    (folder / "manydoor.toml").write_text(f"[plugins.duck]\n{table}")
    return App(folder, plugins=[duck, other], installed=False)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("${CITY}/${CITY}", "Oslo/Oslo"),
        ("$${CITY} $${NO_SUCH_VARIABLE}", "${CITY} ${NO_SUCH_VARIABLE}"),
        ("$$${CITY}", "$Oslo"),
        ("${AGAIN}${EMPTY}", "${CITY}\\1"),
        ("$CITY $$ ${1} ${CITY:-x} ${", "$CITY $$ ${1} ${CITY:-x} ${"),
    ],
)
def test_spellings(monkeypatch, text, expanded):
    monkeypatch.setenv("CITY", "Oslo")
    monkeypatch.setenv("AGAIN", "${CITY}\\1")
    monkeypatch.setenv("EMPTY", "")
    assert expand_variables({text: [(text, 1)]}) == {text: [(expanded, 1)]}


@given(st.lists(st.sampled_from(["${X}", "a", "{", "}", " $ "])).map("".join))
def test_any_text_can_be_escaped(text):
    assert expand_variables(text.replace("${X}", "$${X}")) == text


def test_settings_are_expanded_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.setenv("DUCK_DB", "shop.db")
    monkeypatch.setenv("DUCK_PORT", "5432")
    monkeypatch.setenv("BLOB", "opaque-by-its-own-name")
    table = "db_path = '${DUCK_DB}'\nport = '${DUCK_PORT}'\n"
    table += "replicas = [{ at = '${DUCK_DB}', api_key = '${BLOB}' }]"
    with app_with(tmp_path, table) as app:
        replicas = [{"at": "shop.db", "api_key": "[redacted]"}]
        assert app.call("duck_show") == {"db_path": "shop.db", "port": 5432, "replicas": replicas}
        assert app.redactor.text("I know opaque-by-its-own-name")[0] == "I know [redacted]"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("NO_SUCH_VARIABLE", "[plugins.duck]: It needs the environment variable NO_SUCH_VARIABLE"),
        ("BLOB", "db_path: Value error, ${BLOB} is not a file"),
    ],
)
def test_a_wrong_variable_costs_one_plugin_and_is_not_quoted(tmp_path, monkeypatch, name, words):
    monkeypatch.setenv("BLOB", "md:opaque")
    with app_with(tmp_path, f"db_path = '${{{name}}}'") as app:
        with pytest.raises(Failure) as raised:
            app.call("duck_show")
        assert raised.value.code == "unavailable"
        assert words in raised.value.message
        assert app.call("other_one") == 1


@pytest.mark.parametrize(
    ("table", "secrets"),
    [
        ({"dsn": "postgres://bo:correct%2Fhorse@db/shop"}, {"correct%2Fhorse", "correct/horse"}),
        ({"url": "https://db.example/?region=europe-west&api_key=correct-horse"}, {"correct-horse"}),
        ({"inner": {"Authorization": "Bearer correct-horse"}}, {"correct-horse"}),
        ({"pin": "correct-horse", "city": "Trondheim"}, {"correct-horse"}),
        ({"dsn": "postgres://postgres:postgres@db/shop", "password": "short"}, set()),
    ],
)
def test_which_values_are_secrets(table, secrets):
    assert set(secrets_in(table, Rules(keys=["pin"]))) == secrets
