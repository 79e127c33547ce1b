"""The small classes that a plugin's author handles directly."""

from collections.abc import Sequence
from typing import NamedTuple

import pytest

from manydoor import App, Config, Failure, File, Image, Message, Plugin
from manydoor.toolkit import read_table


class Options(NamedTuple):
    port: int
    hosts: Sequence[str] = ()


def test_a_table_is_read_into_a_named_tuple(tmp_path):
    assert read_table(Options, {"port": 1, "hosts": ["a"]}, Config(tmp_path), "web") == (1, ("a",))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({}, "web.port is required."),
        ({"port": True}, "web.port must be a whole number."),
        ({"port": 1, "hosts": [2]}, "web.hosts[0] must be text."),
        ({"prot": 1}, "unknown key web.prot. Did you mean port?"),
    ],
)
def test_a_wrong_table_names_the_file_and_the_key(tmp_path, table, words):
    config = Config(tmp_path, tmp_path / "manydoor.toml")
    with pytest.raises(Failure) as caught:
        read_table(Options, table, config, "web")
    assert (caught.value.code, caught.value.message) == ("invalid_argument", f"{config.file}: {words}")


def test_a_file_is_read_under_its_name(tmp_path):
    (tmp_path / "rows.csv").write_bytes(b"a,b")
    block = File.read(tmp_path / "rows.csv").to_json()
    assert block == {"type": "file", "mime_type": "text/csv", "uri": "rows.csv", "data": "YSxi"}


def test_a_mistake_in_making_a_result_is_named_at_once(tmp_path):
    with pytest.raises(TypeError, match="no path or base64 text"):
        Image(tmp_path / "chart.png")
    with pytest.raises(ValueError, match="not 'system'"):
        Message("Hello", "system")
    with pytest.raises(ValueError, match="Unknown error code 'missing'"):
        Failure("No such order.", "missing")


def test_a_removed_tool_is_gone(tmp_path):
    plugin = Plugin("p")
    plugin.tool(name="one")(lambda: 1)
    with App(tmp_path, plugins=[plugin], installed=False) as app:
        assert app.call("p_one") == 1
        plugin.remove("tool", "one")
        with pytest.raises(Failure) as caught:
            app.call("p_one")
    assert caught.value.code == "not_found"
