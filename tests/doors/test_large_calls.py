"""Large requests and results arrive whole on every door, and hold nobody else up."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from manydoor.testing import Stage
from manydoor_mcp.testing import dial, stdio
from tests.doors.projects import refusal

NUMBERS = list(range(100_000))
ROWS = [{"id": number, "note": 'a "b",\n'} for number in range(12_000)]
NAMES = [f"name {number}" for number in range(20_000)]
LOAD = 'load = ["bulk.py"]\n'


def make_project(folder, config):
    shutil.copy(Path(__file__).with_name("bulk.py"), folder)
    (folder / "manydoor.toml").write_text(config)
    return folder


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("bulk"), f'{LOAD}audit = "audit.jsonl"')


@pytest.fixture(scope="module")
def server(door_project):
    with Stage(door_project).serve("mcp-http=127.0.0.1:0") as running:
        yield running


def post(server, params, **headers):
    """Make a call of the 2026 era, as a client that can ask its user."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    }
    headers |= {
        "authorization": f"Bearer {server.token}",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": params["name"],
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params | {"_meta": meta}}
    url = f"http://{server.addresses['mcp-http']}/mcp"
    return httpx2.post(url, json=message, headers=headers, trust_env=False, timeout=30).json()


def check_round_trips(door, prefix=""):
    answer = door.request("tool", f"{prefix}bulk_echo", {"rows": [*ROWS, {"password": "hunter2-Xy9!"}]})
    assert answer.value == [*ROWS, {"password": "[redacted]"}]
    answer = door.request("tool", f"{prefix}bulk_index", {"names": NAMES})
    assert answer.untrusted
    assert answer.value == {name: number for number, name in enumerate(NAMES)}


def test_large_values_arrive_whole(door, manydoor_door):
    assert door.request("resource", "bulk://text", {}).value == "é\n" * 100_000
    if manydoor_door != "cli":
        check_round_trips(door)
        (message,) = door.request("prompt", "bulk_quote", {"text": "word " * 50_000}).value
        assert message["content"]["text"] == "word " * 50_000


def test_a_small_call_ends_while_a_large_one_is_validated_and_encoded(door, manydoor_door):
    if manydoor_door not in ("grpc", "mcp", "mcp-legacy", "mcp-http", "rest"):
        pytest.skip("This door's test client makes one call at a time on a server.")
    with ThreadPoolExecutor() as pool:
        large = pool.submit(door.call, "bulk_hold", {"numbers": [*NUMBERS, -1]})
        assert door.call("bulk_release")  # It is held in its validator.
        assert door.call("bulk_release")  # It is held in its serializer.
        assert large.result() == [*NUMBERS, -1]


@pytest.mark.parametrize(("nested", "place"), [(False, "result"), (True, "result.numbers[1]")])
def test_a_result_with_too_many_digits_is_named(door, nested, place):
    code, message = refusal(door.call, "bulk_power", {"nested": nested})
    assert code == "internal"
    assert f"{place} is an integer of over 4300 digits" in message


def test_a_request_with_too_many_digits_is_answered_under_its_id(door_project):
    line = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"arguments":{"a":' + "1" * 5001 + "}}}\n"
    answer = json.loads(Stage(door_project).run("serve", "mcp", input=line).stdout)
    assert answer["id"] == 7
    assert "integer of over 4300 digits" in answer["error"]["message"]


def test_an_approval_holds_only_for_the_large_arguments_that_were_shown(server):
    region = {"mcp-param-region": "north"}
    params = {"name": "bulk_drop", "arguments": {"numbers": NUMBERS, "region": "north"}}
    asked = post(server, params, **region)["result"]
    (question,) = asked["inputRequests"]
    approval = {"action": "accept", "content": {"manydoor.approve": True}}
    retry = params | {"requestState": asked["requestState"], "inputResponses": {question: approval}}
    changed = retry | {"arguments": {"numbers": [*NUMBERS, 1], "region": "north"}}
    assert "requestState" in post(server, changed, **region)["error"]["message"]
    assert post(server, retry, **region)["result"]["structuredContent"] == {"result": len(NUMBERS)}


def test_headers_are_compared_with_large_arguments(server):
    params = {"name": "bulk_drop", "arguments": {"numbers": NUMBERS, "region": "north"}}
    assert "does not match" in post(server, params, **{"mcp-param-region": "south"})["error"]["message"]


def test_many_values_outside_the_arguments_are_refused(server):
    error = post(server, {"name": "bulk_release", "other": [*NUMBERS, 1]})["error"]
    assert error["data"]["code"] == "too_large"


def test_a_session_of_the_handshake_era_carries_large_values(server):
    with dial(f"http://{server.addresses['mcp-http']}/mcp", server.token, mode="legacy") as door:
        check_round_trips(door)


@pytest.mark.slow
def test_an_isolated_plugin_carries_large_values(tmp_path):
    with stdio(Stage(make_project(tmp_path, f"{LOAD}plugins.bulk.isolate = true"))) as door:
        check_round_trips(door)


@pytest.mark.slow
def test_mounts_carry_large_values(tmp_path, server, door_project):
    config = f"""
        mounts.near.command = {json.dumps([*Stage(door_project).command, "serve", "mcp"])}
        mounts.far.url = "http://{server.addresses["mcp-http"]}/mcp"
        mounts.far.headers.authorization = "Bearer {server.token}"
    """
    with stdio(Stage(make_project(tmp_path, config))) as door:
        check_round_trips(door, "near_")
        check_round_trips(door, "far_")
