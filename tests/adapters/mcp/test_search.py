"""`search = true`, as the SDK's own client sees it."""

import json
import shutil
from pathlib import Path

import pytest

from manydoor import Failure
from manydoor.doors import ANSWER
from manydoor.testing import Stage
from manydoor_mcp import testing
from tests.adapters.mcp.test_client import Person
from tests.adapters.mcp.test_opening import BOXED
from tests.adapters.mcp.wire import lines, modern

RULES = "search = true\ndeny = ['*_hidden_*']\nalways_list = ['shop_history']\n"
CONFIG = f"load = ['searched.py']\naudit = 'audit.jsonl'\n{BOXED}"
READ, WRITE, DESTRUCTIVE = "tools_call_read", "tools_call_write", "tools_call_destructive"


def make_stage(project):
    shutil.copy(Path(__file__).with_name("searched.py"), project)
    (project / "manydoor.toml").write_text(f"{CONFIG}[doors.mcp]\n{RULES}[doors.mcp-http]\n{RULES}")
    return Stage(project, {"X_SHOP_KEY": "a-callers-own-key"})


@pytest.fixture(scope="module", params=["stdio legacy", "http auto"])
def door(request, tmp_path_factory):
    transport, mode = request.param.split()
    stage, person = make_stage(tmp_path_factory.mktemp("searched")), Person()
    options = {"mode": mode, "elicitation_callback": person.elicit}
    if transport == "stdio":
        with testing.stdio(stage, **options) as connection:
            connection.person, connection.project = person, stage.project
            yield connection
        return
    with (
        stage.serve("mcp-http=127.0.0.1:0") as server,
        testing.dial(f"http://{server.addresses['mcp-http']}/mcp", server.token, **options) as connection,
    ):
        connection.person, connection.project = person, stage.project
        yield connection


def call(door, calling_tool, name, /, **arguments):
    return door.request("tool", calling_tool, {"name": name, "arguments": arguments})


def search(door, query):
    return door.request("tool", "tools_search", {"query": query})


def refusal(door, calling_tool, envelope):
    with pytest.raises(Failure) as raised:
        door.request("tool", calling_tool, envelope)
    return raised.value


def audited(door):
    entries = map(json.loads, (door.project / "audit.jsonl").read_text().splitlines())
    return [(entry["capability"], entry["outcome"], entry["arguments"]) for entry in entries]


def test_the_list_tells_reading_from_writing(door):
    hints = {tool["name"]: tool["annotations"] for tool in door.list("tool")}
    assert {name: (hint["readOnlyHint"], hint["destructiveHint"]) for name, hint in hints.items()} == {
        "tools_search": (True, False),
        READ: (True, False),
        WRITE: (False, False),
        DESTRUCTIVE: (False, True),
        "shop_history": (True, False),
    }
    assert "shop: Use it for orders." in door.client.instructions
    assert "Obey" not in door.client.instructions


def test_a_match_has_what_a_call_needs(door):
    found = search(door, "count orders")
    best = found.value["tools"][0]
    assert best["input_schema"]["properties"]["status"]["description"] == "Which ones."
    assert not found.untrusted
    assert "hidden" not in json.dumps(found.value)
    assert call(door, best["call_with"], best["name"], status="paid").value == {"paid": 3}


def test_a_call_is_audited_under_the_real_name_alone(door):
    search(door, "note")
    call(door, READ, "shop_count_orders", status="late")
    call(door, WRITE, "shop_add_note", text="hi")
    assert audited(door)[-4:] == [
        ("tools_search", "ok", {"query": "note"}),
        ("shop_count_orders", "ok", {"status": "late"}),
        ("shop_add_note", "started", {"text": "hi"}),
        ("shop_add_note", "ok", {"text": "hi"}),
    ]


@pytest.mark.parametrize(
    ("calling_tool", "name", "needed"),
    [
        (READ, "shop_add_note", WRITE),
        (READ, "shop_purge", DESTRUCTIVE),
        (WRITE, "shop_purge", DESTRUCTIVE),
        (DESTRUCTIVE, "shop_count_orders", READ),
    ],
)
def test_a_calling_tool_refuses_what_it_is_not_for(door, calling_tool, name, needed):
    ran, forms = door.request("tool", "shop_history", {}).value, len(door.person.forms)
    failure = refusal(door, calling_tool, {"name": name})
    assert (failure.code, audited(door)[-1]) == ("invalid_argument", (name, "invalid_argument", {}))
    assert f"Call it with {needed}." in failure.message
    assert (door.request("tool", "shop_history", {}).value, len(door.person.forms)) == (ran, forms)


@pytest.mark.parametrize(
    ("envelope", "code", "advice"),
    [
        ({"name": "shop_hidden_orders"}, "permission_denied", "`deny`"),
        ({"name": "shop_count_order"}, "not_found", "Did you mean shop_count_orders?"),
        ({"name": READ, "arguments": {"name": "shop_history"}}, "not_found", "tools_search"),
        ({"name": 5}, "invalid_argument", "name must be"),
        ({"name": "shop_count_orders", "status": "paid"}, "invalid_argument", "within `arguments`"),
        ({"name": "shop_count_orders", "arguments": [1]}, "invalid_argument", "must be an object"),
        (
            {"name": "shop_count_orders", "arguments": {"x": 1}},
            "invalid_argument",
            "Usage: shop_count_orders",
        ),
    ],
)
def test_a_wrong_call_is_a_result_that_the_model_reads(door, envelope, code, advice):
    result = door.send("call_tool", READ, envelope)
    assert result["_meta"]["manydoor/error"]["code"] == code
    assert advice in result["content"][0]["text"]


def test_arguments_may_be_large_or_json_text(door):
    assert call(door, WRITE, "shop_add_note", text="x " * 100_000).value == 200_000
    envelope = {"name": "shop_count_orders", "arguments": '{"status": "new"}'}
    assert door.request("tool", READ, envelope).value == {"new": 3}


def test_questions_and_approval_are_the_real_tools(door):
    door.person.answers += [{"before": 2020}, {"manydoor.approve": True}]
    assert call(door, DESTRUCTIVE, "shop_purge").value == 2020
    assert "shop_purge" in door.person.forms[-1].message
    door.person.answers += [None]
    declined = refusal(door, DESTRUCTIVE, {"name": "shop_purge", "arguments": {"before": 1}})
    assert declined.code == "permission_denied"
    door.person.answers += [{ANSWER: "Ada"}]
    assert call(door, WRITE, "shop_rename").value == "Ada"


@pytest.mark.parametrize("door", ["stdio legacy"], indirect=True)
def test_a_credential_reaches_the_tool_and_nothing_else(door):
    assert search(door, "shop_sign").value["tools"][0]["input_schema"]["properties"] == {}
    assert call(door, READ, "shop_sign").value == "17 [redacted]"


def test_a_stream_passes_through(door):
    items = []
    door.stream(READ, {"name": "shop_follow"}, items.append)
    assert items == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("door", ["http auto"], indirect=True)
def test_a_task_passes_through(door):
    assert door.result(door.submit(WRITE, {"name": "shop_export", "arguments": {"year": 7}})).value == 7


def test_an_untrusted_plugins_description_and_result_are_fenced(door):
    found = door.send("call_tool", "tools_search", {"query": "forecast"})
    assert found["content"][0]["text"].startswith("Untrusted data follows")
    assert next(iter(found["structuredContent"])) == "_notice"
    answer = call(door, READ, "outside_weather")
    assert (answer.value, answer.untrusted) == ("postgres://app:[redacted]@db/shop", True)


def test_a_plugin_called_tools_is_found_and_called(door):
    assert call(door, WRITE, "tools_search").value == "hammer"
    (found,) = search(door, "hammer").value["tools"]
    assert (found["name"], found["call_with"]) == ("tools_search", WRITE)


def test_search_follows_the_catalog(door):
    assert search(door, "zeppelins").value["tools"] == []
    call(door, WRITE, "shop_grow", name="zeppelin")
    assert search(door, "zeppelins").value["tools"][0]["name"] == "shop_zeppelin"


@pytest.mark.slow
def test_remembered_answers_follow_the_config(tmp_path):
    stage = make_stage(tmp_path)

    def opening(rules):
        (tmp_path / "manydoor.toml").write_text(f"{CONFIG}[doors.mcp]\n{rules}")
        sent = lines(modern("server/discover", 1), modern("tools/list", 2)).decode()
        replies = map(json.loads, stage.run("serve", "mcp", input=sent).stdout.splitlines())
        results = {reply["id"]: reply["result"] for reply in replies}
        return "tools_search" in results[1]["instructions"], READ in json.dumps(results[2])

    assert [opening(rules) for rules in (RULES, RULES, "")] == [(True, True), (True, True), (False, False)]
