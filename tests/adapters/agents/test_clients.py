"""What `init --mcp` writes lets the server start from a subfolder, with its variables and a reply budget."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from manydoor import App
from manydoor.toolkit import project_python
from manydoor_cli import agents
from manydoor_cli.unset import UNSET, drop_unset_variables
from tests.adapters.agents.test_init import init

SECRET = "c81f0a7e55d2b94c"


def entry(project, client):
    client = agents.CLIENTS[client]
    return client.load(project.read(client.file))[client.table]["manydoor"]


def program(project, path, script=""):
    project.write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.mark.parametrize("client", ["claude", "codex", "vscode"])
def test_a_program_in_the_project_starts_from_a_subfolder(project, client):
    program(project, "venv/bin/manydoor", 'echo "$PWD" "$@"')
    folder = project.write("a b/c/file", "").parent
    init(project, client)
    launch = entry(project, client)
    printed = subprocess.check_output([launch["command"], *launch["args"]], cwd=folder, text=True)
    assert printed == f"{project.root} serve mcp\n"


def test_sync_upgrades_an_entry_that_started_only_from_the_root(project):
    program(project, ".venv/bin/manydoor")
    init(project, "claude")
    fresh = entry(project, "claude")
    plain = fresh | {"command": ".venv/bin/manydoor", "args": ["serve", "mcp"]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"manydoor": plain}}))
    agents.sync(project.gateway())
    assert entry(project, "claude") == fresh


@pytest.mark.parametrize(
    ("marker", "command"),
    [
        ("tools/manydoor/uv-receipt.toml", "manydoor"),
        ("venvs/manydoor/pipx_metadata.json", "manydoor"),
        ("cache/f00/pipx_metadata.json", "pipx run --spec file://"),
        ("archive-v0/f00/pyvenv.cfg", "uvx --from file://"),
    ],
)
def test_a_tool_install_is_not_taken_for_the_projects_environment(project, monkeypatch, marker, command):
    prefix = project.write(f"../{marker}", "").parent.resolve()
    program(project, prefix / "bin/python")
    program(project, "../system/python3")
    program(project, "../manager/poetry", "echo /environments/shop")
    project.write("poetry.lock", "")
    folders = [prefix / "bin", project.root.parent / "system"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "prefix", str(prefix))
        patch.setenv("PATH", os.pathsep.join(map(str, folders)))
        assert project_python(project.root)[0] == str(folders[1] / "python3")
        patch.setenv("PATH", str(project.root.parent / "manager"))
        assert Path(project_python(project.root)[0]).is_relative_to("/environments/shop")
        [note] = init(project).notes
    assert json.loads(project.read("manydoor.lock"))["command"].startswith(command)
    assert "not on PATH" in note or "this machine" in note
    assert agents.drift(project.gateway()) == []


def test_variables_are_passed_by_name_and_a_later_secret_is_drift(project, monkeypatch):
    project.configure('[plugins.off]\nenabled = false\nx = "${REGION}"\n[access.tokens.ci]\nenv = "CALLER"')
    project.write(".env.example", "MAIL_PASSWORD=\nCOLOUR=red\nSIZE=1")
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    monkeypatch.setenv("COLOUR", "blue")
    init(project, "codex", "gemini")
    names = {"REGION", "CALLER", "MAIL_PASSWORD", "COLOUR", "SHOP_API_KEY"}
    assert set(entry(project, "gemini")["env"]) == names
    assert set(entry(project, "codex")["env_vars"]) >= {*names, "DJANGO_SETTINGS_MODULE"}
    assert SECRET not in str(project.tree())

    monkeypatch.delenv("SHOP_API_KEY")
    assert agents.drift(project.gateway()) == []
    monkeypatch.setenv("BROKER", f"amqp://shop:{SECRET}@localhost")
    assert sum("does not pass on BROKER" in line for line in agents.drift(project.gateway())) == 2
    monkeypatch.setenv("CI", "true")
    assert agents.drift(project.gateway()) == []
    monkeypatch.delenv("CI")
    agents.sync(project.gateway())
    assert set(entry(project, "gemini")["env"]) == {*names, "BROKER"}
    assert "BROKER" in entry(project, "codex")["env_vars"]
    assert agents.drift(project.gateway()) == []


def test_a_credentials_variable_is_passed_though_it_is_not_set(project):
    tool = 'plugin.add(Spec("tool", "mine", credentials=["X-Tracker-Key"]), None)'
    project.write("shop.py", f"{project.read('shop.py')}\nfrom manydoor import Spec\n{tool}\n")
    init(project, "codex")
    assert "X_TRACKER_KEY" in entry(project, "codex")["env_vars"]


def test_a_secret_that_gemini_would_change_is_a_conflict(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "Zq8$wordLm29")
    assert init(project, "codex").conflicts == []
    [conflict] = init(project, "gemini").conflicts
    assert "DB_PASSWORD" in conflict


def test_a_variable_that_the_client_lacked_is_not_set(monkeypatch):
    monkeypatch.setenv("REGION", UNSET)
    monkeypatch.setenv("EMPTY", "")
    drop_unset_variables()
    assert (os.environ.get("REGION"), os.environ.get("EMPTY")) == (None, "")


def test_each_agent_has_a_file_of_instructions_that_it_reads(project):
    init(project, "gemini", "claude")
    assert project.read("GEMINI.md") == "@AGENTS.md\n"
    assert project.read(".claude/rules/manydoor.md") == project.read("AGENTS.md")


@pytest.mark.parametrize(
    ("file", "config", "budget"),
    [
        ("manydoor.toml", "", 32_000),
        ("manydoor.toml", '# Mine\r\n[doors.mcp]\r\ndeny = ["a"]\r\n[limits]\r\ndepth = 9\r\n', 32_000),
        ("manydoor.toml", "doors = { cli = { read_only = true } }\n", 32_000),
        ("manydoor.toml", "[doors.mcp]\nreply_bytes = 90000\n", 90_000),
        ("pyproject.toml", "[tool.manydoor]\nversion = 1\n[tool.other]\na = 1\n", 32_000),
    ],
)
def test_a_client_that_cuts_blindly_gets_a_budget(tmp_path, file, config, budget):
    (tmp_path / file).write_bytes(config.encode())
    agents.init(App(tmp_path, installed=False).gateway(), ["claude"])
    assert (tmp_path / file).read_bytes() == config.encode()
    assert agents.init(App(tmp_path, installed=False).gateway(), ["codex"]).conflicts == []
    assert App(tmp_path, installed=False).config.doors["mcp"].reply_bytes == budget
    assert (b"\r\n" in (tmp_path / file).read_bytes()) == ("\r\n" in config)
