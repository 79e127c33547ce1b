"""A warm process never answers from what has changed since."""

import os
import shutil

import pytest

from tests.core.installing import install


@pytest.mark.parametrize(
    ("file", "old", "new", "fact"),
    [
        ("desk.py", '"own": "a"', '"own": "b"', "own"),
        ("helper.py", "a", "b", "helper"),
        ("late.py", "a", "b", "late"),
        ("note.txt", "a", "b", "note"),
    ],
)
def test_an_edit_that_keeps_the_size_and_the_time(shell, file, old, new, fact):
    assert shell.result("desk_facts")[fact] == "a"
    before = (shell.project / file).stat()
    shell.edit(file, old, new)
    os.utime(shell.project / file, ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.rmtree(shell.project / "__pycache__", ignore_errors=True)  # It would mislead a cold command too.
    assert shell.result("desk_facts")[fact] == "b"


def test_a_changed_variable_closes_the_state_and_says_so(shell):
    shell.result("desk_count")
    done = shell.call("desk_facts", variables={"DESK_COLOUR": "red"})
    assert '"colour":"red"' in done.stdout
    assert "without its plugin state, since the variable DESK_COLOUR changed" in done.stderr
    assert (shell.project / "closed").exists()
    assert shell.result("desk_facts")["colour"] is None


def test_other_files_and_a_list_cost_no_state(shell):
    before = shell.result("desk_count")
    (shell.project / "report.txt").touch()
    (shell.project / "reports").mkdir()
    assert "desk_count" in shell.run("tools", "list", env=shell.env | {"OTHER": "1"}).stdout
    assert shell.result("desk_count", variables={"_": "x", "SHLVL": "9", "OLDPWD": "/"}) == before + 1


def test_a_new_secret_in_dotenv(shell):
    words = ("desk_echo", "--text", "plum-and-quince-17")
    assert shell.result(*words) == "plum-and-quince-17"
    (shell.project / ".env").write_text("API_TOKEN=plum-and-quince-17")
    assert shell.result(*words) == "[redacted]"


def test_a_changed_config(shell):
    shell.result("desk_count")
    shell.edit("manydoor.toml", "audit =", "audit = =")
    assert shell.call("desk_count").returncode == 2
    assert shell.status()["running"]
    shell.edit("manydoor.toml", "audit = =", 'doors.cli.deny = ["desk_pid"]\naudit =')
    assert "permission_denied" in shell.call("desk_pid").stdout


@pytest.mark.slow
def test_an_install_and_an_upgrade(make_shell, tmp_path):
    shell = make_shell()
    site = tmp_path / "site"
    site.mkdir()
    shell.env["PYTHONPATH"] = str(site)
    shell.run("up")
    assert "not_found" in shell.call("gauge_version").stdout
    source = (
        "from manydoor import Plugin\nplugin = Plugin('gauge')\n@plugin.tool\ndef version() -> int: return "
    )
    for version in (1, 22):
        for old in site.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        install(site, "gauge", f"{source}{version}")
        assert shell.result("gauge_version") == version


@pytest.mark.slow
def test_imports_that_depend_on_the_folder_or_on_a_program(make_shell):
    shell = make_shell()
    (shell.project / "sub").mkdir()
    shell.edit("helper.py", "'a'", "__import__('os').getcwd()")
    shell.run("up")
    for folder in (shell.project, shell.project / "sub"):
        assert shell.result("desk_facts", cwd=folder)["helper"] == str(folder)

    asking = "import subprocess\nWORD = subprocess.check_output(['cat', 'word'], text=True)"
    (shell.project / "helper.py").write_text(asking)
    for word in ("one", "two"):
        (shell.project / "word").write_text(word)
        assert shell.result("desk_facts")["helper"] == word
    assert "an import opened a connection or started a process" in shell.call("desk_count").stderr


def test_a_broken_plugin_that_is_mended(shell):
    shell.edit("helper.py", "WORD", "import missing\nWORD")
    assert "No module named 'missing'" in shell.call("desk_facts").stdout
    (shell.project / "missing.py").touch()
    assert shell.call("desk_facts").returncode == 0
