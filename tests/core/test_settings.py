"""Filling a plugin's settings model from its table."""

import pytest
from pydantic import AliasChoices, BaseModel, Field, SecretBytes, field_validator

from manydoor import App, Failure, Plugin


class Settings(BaseModel):
    host: str = Field("here", validation_alias=AliasChoices("host", "server"))
    ports: list[int] = []
    salt: SecretBytes = SecretBytes(b"")

    @field_validator("ports", mode="before")
    @classmethod
    def split(cls, value):
        return value.split(",") if isinstance(value, str) else value


def settings_from(tmp_path, table):
    plugin = Plugin("p", settings=Settings)
    (tmp_path / "manydoor.toml").write_text(f"[plugins.p]\n{table}")
    with App(tmp_path, plugins=[plugin], installed=False) as app:
        return app.catalog.settings(plugin)


def test_a_table_may_use_all_that_the_model_takes(tmp_path):
    settings = settings_from(tmp_path, 'server = "there"\nports = "80,443"\nenabled = true')
    assert (settings.host, settings.ports) == ("there", [80, 443])


def test_bytes_in_a_table_are_not_base64(tmp_path):
    assert settings_from(tmp_path, 'salt = "abcd"').salt.get_secret_value() == b"abcd"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('host = "a"\nserver = "b"', "host and server name the same field"),
        ('sever = "a"', "sever is unknown. Did you mean server?"),
        ("enabld = false", "enabld is unknown. Did you mean enabled?"),
        ("host = 1", "host must be str"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, table, words):
    with pytest.raises(Failure, match=r"\[plugins.p\]") as caught:
        settings_from(tmp_path, table)
    assert words in caught.value.message


def test_a_template_in_a_setting_is_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("shop_host", "there")
    assert settings_from(tmp_path, 'host = "${shop_host} ${funcName}"').host == "there ${funcName}"


def test_a_secret_in_a_doors_settings_is_known(tmp_path):
    (tmp_path / "manydoor.toml").write_text('doors.grpc.settings.api_key = "c81f0a7e55d2b94c"')
    with App(tmp_path, installed=False) as app:
        assert app.redactor.text("saw c81f0a7e55d2b94c") == ("saw [redacted]", 1)


def test_settings_that_no_door_would_read_are_refused(tmp_path):
    (tmp_path / "manydoor.toml").write_text("doors.cli.settings.colour = true")
    with pytest.raises(Failure, match="the door cli takes no settings"):
        App(tmp_path, installed=False)
