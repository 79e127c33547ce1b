"""A caller's credential reaches its function through every door, and goes nowhere else."""

import json

import pytest

from manydoor.testing import Stage
from tests.doors.projects import copy_project, refusal

CONFIG = 'load = ["tracker.py"]\naudit = "audit.jsonl"\n'
ADVICE = {
    **dict.fromkeys(["cli", "mcp", "mcp-legacy"], "Set the variable X_OTHER_KEY"),
    "grpc": "Send it in the metadata key `x-other-key`.",
    "mcp-http": "Send it in the header `x-other-key`.",
    "rest": "With --connect, set the variable X_OTHER_KEY.",
}


@pytest.fixture(scope="module")
def door_project(tmp_path_factory, manydoor_door):
    return copy_project(tmp_path_factory.mktemp("credentials"), CONFIG)


@pytest.fixture(scope="module")
def door_credentials():
    return {"X-Tracker-Key": "marmalade", "Authorization": "Bearer quince-jam"}


@pytest.mark.slow
def test_it_arrives_or_the_door_says_how_to_send_it(door):
    if door.name not in ADVICE:
        pytest.skip("A door need not carry credentials.")
    assert door.call("tracker_issues") == ["edalamram", "maj-ecniuq reraeB", "[redacted]"]
    assert door.read("tracker://issue/1") == "edalamram"
    assert door.prompt("tracker_triage")[0]["content"]["text"] == "edalamram"
    code, message = refusal(door.call, "tracker_other")
    assert code == "permission_denied"
    assert ADVICE[door.name] in message


@pytest.mark.slow
def test_an_isolated_plugin_gets_it_and_spills_nothing(tmp_path):
    copy_project(tmp_path, f"{CONFIG}[plugins.tracker]\nisolate = true")
    calls = [{"name": "tracker_spill", "arguments": {"way": way}} for way in ("failure", "marmalade")]
    lines = "\n".join(map(json.dumps, [{"name": "tracker_follow"}, *calls]))
    done = Stage(tmp_path, credentials={"X-Tracker-Key": "marmalade"}).run("tools", "batch", "-", input=lines)
    assert json.loads(done.stdout.splitlines()[0])["result"] == ["edalamram", "[redacted]"]
    assert done.stderr.count("spilt [redacted]") >= 7
    assert "marmalade" not in done.stdout + done.stderr + (tmp_path / "audit.jsonl").read_text()
