"""Answers that the stdio door remembers from an earlier launch."""

import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from manydoor import App
from manydoor.testing import Stage
from manydoor_mcp import _memory, _opening
from tests.adapters.mcp.wire import HELLO, legacy, lines, modern, piped, value

PLUGIN = '''
import os
from manydoor import Plugin

plugin = Plugin("shop", instructions=os.environ.get("ADVICE", "Use it to shop."))

@plugin.tool(destructive=True)
def clear() -> str:
    """Empty the basket."""
    from mcp import ClientSession
    from mcp.server import MCPServer

    return f"{ClientSession.__name__} {MCPServer.__name__}"
'''
BOXED = "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))
CONFIG = f"load = ['shop.py']\nskills = ['skills']\n{BOXED}"
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")


def legacy_opening(**hello):
    hello = HELLO | {"capabilities": {"elicitation": {}}} | hello
    lists = [legacy(method, method) for method in LISTS]
    return [legacy("initialize", 0, **hello), legacy("notifications/initialized", None), *lists]


LEGACY = legacy_opening()
MODERN = [modern(method, method) for method in ("server/discover", *LISTS)]


def add_skill(stage, name, description):
    (stage.project / "skills" / name).mkdir(parents=True)
    header = f"---\nname: {name}\ndescription: {description}\n---\n"
    (stage.project / "skills" / name / "SKILL.md").write_text(header)


def launch(stage, messages):
    """Return the replies by id, and whether it took the SDK to make them."""
    done = stage.run("serve", "mcp", input=lines(*messages).decode())
    assert done.returncode == 0, done.stderr
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(replies) == sum("id" in message for message in messages)
    return {reply["id"]: reply for reply in replies}, " mcp_types" in done.stderr


def from_memory(stage, messages):
    for _ in range(10):  # On a busy machine the door may give up on a listing, and load the SDK.
        replies, used_sdk = launch(stage, messages)
        if not used_sdk:
            return replies
    raise AssertionError("Nothing was remembered.")


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    env = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")), "PYTHONPROFILEIMPORTTIME": "1"}
    stage = Stage(tmp_path_factory.mktemp("project"), env)
    (stage.project / "shop.py").write_text(PLUGIN)
    (stage.project / "manydoor.toml").write_text(CONFIG)
    add_skill(stage, "returns", "Use when a parcel comes back.")
    return stage


def memory_files(stage):
    return [entry.path for entry in os.scandir(f"{stage.env['XDG_CACHE_HOME']}/manydoor/mcp")]


@pytest.mark.parametrize("opening", [LEGACY, MODERN], ids=["legacy", "modern"])
def test_a_later_launch_says_what_the_sdk_said_without_loading_it(stage, opening):
    shutil.rmtree(f"{stage.env['XDG_CACHE_HOME']}/manydoor/mcp", ignore_errors=True)
    replies, used_sdk = launch(stage, opening)
    assert used_sdk
    assert all("result" in reply for reply in replies.values())
    assert from_memory(stage, opening) == replies


def test_the_sdk_takes_over_the_session_and_a_plugin_gets_all_of_it(stage):
    from_memory(stage, LEGACY)
    with piped(stage) as pipe:
        pipe.send(*LEGACY)
        assert {pipe.receive()["id"] for _ in range(5)} == {0, *LISTS}
        question = pipe.ask(legacy("tools/call", 7, name="shop_clear"))
        assert question["method"] == "elicitation/create"
        approval = dict.fromkeys(question["params"]["requestedSchema"]["properties"], True)
        answer = {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": approval}}
        assert value(pipe.ask(answer)) == "ClientSession MCPServer"
        assert pipe.finish() == []


@pytest.mark.slow
def test_the_era_of_a_remembered_opening_holds(stage):
    from_memory(stage, MODERN)
    replies, _ = launch(stage, [*MODERN, legacy("tools/list", "bare"), modern("tools/list", 2, cursor=5)])
    assert "_meta" in replies["bare"]["error"]["message"]
    assert replies[2]["error"]["code"] == -32602


@pytest.mark.slow
def test_another_opening_is_not_given_these_answers(stage):
    from_memory(stage, LEGACY)
    replies, _ = launch(stage, legacy_opening(protocolVersion="2024-11-05"))
    assert replies[0]["result"]["protocolVersion"] == "2024-11-05"
    replies, _ = launch(stage, LEGACY[2:])
    assert all("error" in reply for reply in replies.values())


@pytest.mark.slow
def test_a_damaged_or_unusable_cache_costs_only_time(stage):
    expected = from_memory(stage, LEGACY)
    for file in memory_files(stage):
        os.truncate(file, os.path.getsize(file) - 1)
    assert launch(stage, LEGACY) == (expected, True)
    assert from_memory(stage, LEGACY) == expected
    homeless = Stage(stage.project, stage.env | {"XDG_CACHE_HOME": str(stage.project / "shop.py")})
    assert launch(homeless, LEGACY) == (expected, True)


@pytest.mark.slow
def test_every_change_shows_at_once(stage, tmp_path):
    shutil.copytree(stage.project, tmp_path / "project")
    stage = Stage(tmp_path / "project", stage.env)
    from_memory(stage, LEGACY)
    with piped(stage) as pipe:
        pipe.ask(*LEGACY[:2])
        (stage.project / "shop.py").write_text(PLUGIN.replace("Empty the", "Clear out the"))
        assert "Clear out the basket" in str(pipe.ask(LEGACY[2]))

    add_skill(stage, "stock", "Use when asked to read postgres://app:hunter2hunter2@db/shop")
    assert "skill://stock" in str(launch(stage, LEGACY)[0]["resources/list"])
    assert subprocess.run(["grep", "-q", "hunter2", *memory_files(stage)]).returncode == 1

    (stage.project / "manydoor.toml").write_text(f"{CONFIG}doors.mcp.deny = ['skills_*']")
    assert "skills_read" not in str(launch(stage, LEGACY)[0]["tools/list"])

    stage.env["ADVICE"] = "Use it to browse."
    assert launch(stage, LEGACY)[0][0]["result"]["instructions"] == "shop: Use it to browse."


def test_a_change_while_the_sdk_loads_is_announced_again(monkeypatch):
    monkeypatch.setattr(_opening, "load_sdk", lambda: None)
    app, heard = App(installed=False), []

    async def client():
        yield lines(LEGACY[1])
        app.changed()
        yield b"for the SDK"

    async def open_and_hand_over():
        async with app:
            opening = _opening.Opening(app.gateway("mcp"), client(), None)
            assert await opening.run()
            app.on_change(lambda: heard.append("changed"))
            return [line async for line in opening.remaining_lines()]

    monkeypatch.setattr(_opening, "_PAUSE_SECONDS", 60)
    assert (asyncio.run(open_and_hand_over()), heard) == ([b"for the SDK"], ["changed"])


def test_an_upgrade_of_the_code_that_answers_forgets_everything(tmp_path, monkeypatch):
    (tmp_path / "some_sdk" / "deep").mkdir(parents=True)
    (tmp_path / "some_sdk" / "__init__.py").touch()
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(_memory, "_PACKAGES_THAT_ANSWER", ["some_sdk"])
    app = App()

    def file():
        return _memory.Memory(app).file_for("initialize", HELLO)

    before = file()
    assert file() == before
    (tmp_path / "some_sdk" / "deep" / "rules.py").touch()
    assert file() != before
