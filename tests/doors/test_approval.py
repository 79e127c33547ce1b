"""A person who approves a call sees what will run, wherever a person can be asked."""

import json
import sys

import pytest
from mcp_types import ElicitResult

from manydoor.testing import Stage
from manydoor_mcp import testing
from tests.adapters.cli.test_terminal import on_terminal
from tests.doors.projects import copy_project, every_door, refusal

pytestmark = pytest.mark.slow

PIN = "four-seven-one"
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("far")

@server.tool()
def wipe(dry_run: bool = False) -> bool:
    return dry_run

server.run()
"""


def ledger(folder, more=""):
    rules = every_door("ignore_unknown_arguments = true")
    return Stage(copy_project(folder, f'load = ["ledger.py"]\naudit = "audit.jsonl"\n{more}\n{rules}'))


def arguments_in(question):
    return json.loads(question[question.index("{") : question.rindex("}") + 1])


def last_entry(stage):
    return json.loads((stage.project / "audit.jsonl").read_text().splitlines()[-1])


@pytest.fixture(scope="module", params=[("auto", "false"), ("legacy", "true")], ids=["modern", "isolated"])
def client(request, tmp_path_factory):
    """An MCP client whose person notes each question, and gives the answer in `client.agrees`."""

    async def elicit(context, params):
        connection.questions.append(params.message)
        return ElicitResult(action="accept", content={"manydoor.approve": connection.agrees})

    mode, isolate = request.param
    folder = tmp_path_factory.mktemp("approval")
    (folder / "far.py").write_text(SERVER)
    far = f"mounts.far.command = {json.dumps([sys.executable, 'far.py'])}"
    stage = ledger(folder, f"plugins.ledger.isolate = {isolate}\n{far}")
    with testing.stdio(stage, mode=mode, elicitation_callback=elicit) as connection:
        connection.questions, connection.agrees, connection.stage = [], True, stage
        yield connection


def test_the_question_holds_the_defaults_and_no_ignored_argument_or_secret(client):
    assert client.request("tool", "ledger_wipe", {"dryRun": True, "reach": {"word": PIN}}).value is False
    shown = {"note": "", "dry_run": False, "reach": {"depth": 3, "word": "[redacted]"}}
    assert arguments_in(client.questions[-1]) == shown
    assert last_entry(client.stage)["approved_by"] == "person"


def test_the_question_holds_converted_values(client):
    assert client.request("tool", "ledger_wipe", {"dry_run": "yes"}).value is True
    assert arguments_in(client.questions[-1])["dry_run"] is True


def test_a_long_argument_hides_no_other(client):
    client.request("tool", "ledger_wipe", {"note": "word " * 100_000})
    shown = arguments_in(client.questions[-1])
    assert shown["note"].endswith("… (500000 characters in all)")
    assert shown["dry_run"] is False


def test_a_mounted_tool_shows_its_servers_defaults(client):
    client.request("tool", "far_wipe", {"dryRun": True})
    assert arguments_in(client.questions[-1]) == {"dry_run": False}


def test_a_declined_call_is_recorded_as_refused(client, monkeypatch):
    monkeypatch.setattr(client, "agrees", False)
    assert refusal(client.request, "tool", "ledger_wipe", {})[0] == "permission_denied"
    entry = last_entry(client.stage)
    assert (entry["outcome"], "approved_by" in entry) == ("permission_denied", False)


def test_a_terminal_shows_the_same(tmp_path):
    words = ["ledger_wipe", "--json", '{"dryRun": true}']
    status, screen = on_terminal(ledger(tmp_path), words, ("[y/N]", "y"))
    assert (status, arguments_in(screen)["dry_run"]) == (0, False)
    assert "dryRun" not in screen
