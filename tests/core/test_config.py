"""Finding and reading the config."""

import contextlib

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from manydoor import App, Failure, load_config
from manydoor.toolkit import data_dir

CLEAN = 'load = ["a.py"]\n\n[doors.grpc]\nread_only = true\n'


def test_the_nearest_config_upward_wins(tmp_path, monkeypatch):
    inner = tmp_path / "a/b"
    inner.mkdir(parents=True)
    (tmp_path / "a/pyproject.toml").write_text('[project]\ndependencies = ["manydoor"]')
    monkeypatch.chdir(inner)
    assert (load_config().root, load_config().file) == (tmp_path / "a", None)
    (tmp_path / "pyproject.toml").write_text('[tool.manydoor]\ncommand = "outer"')
    assert (load_config().root, load_config().command) == (tmp_path, "outer")
    (tmp_path / "manydoor.toml").write_text('command = "own"')
    assert load_config().command == "own"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "manydoor.toml").write_text(CLEAN)
    clean = load_config(tmp_path)
    (tmp_path / "manydoor.toml").write_text(CLEAN, encoding="utf-8-sig", newline="\r\n")
    assert load_config(tmp_path) == clean
    assert clean.doors["grpc"].read_only


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("laod = []", "unknown key laod. Did you mean load?"),
        ("[doors.grpc]\nREAD_ONLY = true", "unknown key doors.grpc.READ_ONLY. Did you mean read_only?"),
        ("[doors.grcp]\nread_only = true", "unknown key doors.grcp. Did you mean grpc?"),
        ('[doors.grpc]\ndeny = "shop_*"', "doors.grpc.deny must be a list"),
        ('[plugins.env]\nenabled = "no"', "plugins.env.enabled must be true or false"),
        ("limits.threads = 0", "limits.threads must be above 0"),
        ("mounts.up.max_sessions = 0", "mounts.up.max_sessions must be above 0"),
        ("mounts.up.idle_seconds = nan", "mounts.up.idle_seconds must be above 0"),
        ('[access.jwt]\nissuer = "i"\njwks = "j"', "access.jwt.audience is required"),
        ('redaction.patterns = ["("]', "("),
        ("version = 2\nnew_key = 1", "Upgrade manydoor"),
        ("load = [", "Invalid"),
    ],
)
def test_a_mistake_names_the_file_and_the_mend(tmp_path, text, words):
    (tmp_path / "manydoor.toml").write_text(text)
    with pytest.raises(Failure) as caught:
        App(tmp_path)
    assert caught.value.message.startswith(f"{tmp_path / 'manydoor.toml'}: ")
    assert words in caught.value.message


keys = st.sampled_from(
    ["load", "doors", "plugins", "limits", "allow", "enabled", "depth", "mounts", "env", "x"]
)
values = st.recursive(
    st.booleans() | st.integers(-1, 3) | st.just("a"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
)


@given(st.dictionaries(keys, values, max_size=2))
def test_any_table_is_read_faithfully_or_refused_clearly(tmp_path, table):
    (tmp_path / "manydoor.toml").write_text(tomlkit.dumps(table))
    with contextlib.suppress(Failure):
        config = load_config(tmp_path)
        assert (list(config.load), config.plugins) == (table.get("load", []), table.get("plugins", {}))
        assert config.doors.keys() == table.get("doors", {}).keys()


def test_recorded_data_is_private_and_ignored(tmp_path):
    folder = data_dir(tmp_path)
    assert (folder.stat().st_mode & 0o777, (folder / ".gitignore").read_text()) == (0o700, "*\n")
