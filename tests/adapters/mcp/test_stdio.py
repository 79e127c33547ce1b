"""The `mcp` door as a process: odd input, odd streams, floods and endings."""

import json
import os
import socket
import subprocess

import psutil
import pytest

from tests.adapters.mcp.wire import (
    FORMS,
    HELLO,
    call,
    cancel,
    error_code,
    legacy,
    lines,
    modern,
    piped,
    value,
)

LIMIT = 100_000


@pytest.fixture(scope="module")
def tight(make_stage):
    return make_stage(f"[limits]\nmessage_bytes = {LIMIT}\ncalls = 8\ngrace_seconds = 1")


@pytest.fixture(scope="module")
def pipe(tight):
    with piped(tight) as pipe:
        yield pipe


def start(stage, **streams):
    return subprocess.Popen([*stage.command, "serve", "mcp"], env=stage.env, **streams)


@pytest.mark.parametrize(
    ("line", "id", "code"),
    [
        (b"hello", None, -32700),
        (b'{"jsonrpc":"2.0","id":5,"method":"tools/list","params":', None, -32700),
        (b"\xff\xfe", None, -32700),
        (call("echo", 5, value=float("nan")), 5, -32700),
        (call("echo", "five", value="\ud800"), "five", -32700),
        (b"[]", None, -32600),
        (b'{"jsonrpc":"2.0","id":true,"method":"ping"}', None, -32600),
        (b'{"jsonrpc":"1.0","id":5,"method":"ping"}', 5, -32600),
        (modern("nothing", 2**70), 2**70, -32601),
        (modern("tools/call", 5, name=[]), 5, -32602),
        (modern("tools/list", 5, cursor="nothing"), 5, -32602),
        (modern("tools/list", 5, {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}), 5, -32022),
    ],
)
def test_a_bad_line_gets_its_error_and_the_next_is_served(pipe, line, id, code):
    reply = pipe.ask(line)
    assert (reply["id"], reply["error"]["code"]) == (id, code)
    assert value(pipe.ask(call("add", a=1, b=2))) == 3


def test_notifications_stray_answers_and_blank_lines_get_no_reply(pipe):
    silent = [
        legacy("notifications/nothing", None),
        legacy("tools/call", None, name="demo_add"),
        legacy("notifications/progress", None, pad="x" * LIMIT),
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":7}',
        {"jsonrpc": "2.0", "id": 9, "result": {}},
        cancel("nobody"),
        b" \r",
    ]
    marked = b"\xef\xbb\xbf" + json.dumps(call("add", a=1, b=2)).encode() + b"\r"
    assert value(pipe.ask(*silent, marked)) == 3


def test_a_long_or_deep_request_is_refused_under_its_id(pipe):
    long = call("echo", "long", value="x" * LIMIT)
    deep = json.dumps(call("echo", "long", value="?")).replace('"?"', "[" * 5000 + "]" * 5000).encode()
    for request in (long, dict(reversed(long.items())), deep):
        reply = pipe.ask(request)
        assert (reply["id"], error_code(reply)) == ("long", "too_large")
    assert pipe.ask(modern("prompts/get", name="x" * LIMIT))["error"]["data"] == {"code": "too_large"}


def test_a_long_line_is_not_held(pipe):
    pipe.ask(call("add", a=1, b=2))
    memory = psutil.Process(pipe.process.pid).memory_info
    before = memory().rss
    for _ in range(100):
        pipe.process.stdin.write(b"x" * 1_000_000)
    assert memory().rss - before < 20_000_000
    assert pipe.ask(b"")["error"]["data"] == {"code": "too_large"}


def test_reports_come_in_order_before_the_reply_and_only_when_asked_for(pipe):
    assert value(pipe.ask(call("chatty"))) == "done"
    pipe.send(call("chatty", meta={"progressToken": 0, "io.modelcontextprotocol/logLevel": "debug"}))
    *reports, reply = (pipe.receive() for _ in range(6))
    assert [one["params"].get("progress") or one["params"]["level"] for one in reports] == [
        1,
        2,
        3,
        "debug",
        "warning",
    ]
    assert value(reply) == "done"


def test_approval_counts_only_for_the_question_that_was_put(pipe):
    def purge(ids, **retry):
        arguments = {"before": "2026-01-02", "ids": ids}
        return pipe.ask(modern("tools/call", 1, FORMS, name="demo_purge", arguments=arguments, **retry))

    asked = purge([1])["result"]
    yes = {key: {"action": "accept", "content": {"manydoor.approve": True}} for key in asked["inputRequests"]}
    assert purge([1], inputResponses=yes)["result"]["resultType"] == "input_required"
    assert purge([2], inputResponses=yes, requestState=asked["requestState"])["error"]["code"] == -32602
    assert value(purge([1], inputResponses=yes, requestState=asked["requestState"])) == "2026-01-02 [1]"
    assert error_code(pipe.ask(call("purge", before="2026-01-02", ids=[]))) == "permission_denied"


@pytest.mark.slow
def test_lists_are_paged(make_stage):
    stage = make_stage()
    (stage.project / "many.py").write_text(
        "from manydoor import Plugin, Spec\nplugin = Plugin('many')\n"
        "for n in range(1500): plugin.add(Spec('tool', f't{n}'), None)"
    )
    stage.command += ["--load", "many.py"]
    with piped(stage) as pipe:
        first = pipe.ask(modern("tools/list"))["result"]
        last = pipe.ask(modern("tools/list", cursor=first["nextCursor"]))["result"]
    names = [tool["name"] for tool in first["tools"] + last["tools"] if tool["name"].startswith("many_")]
    assert names == [f"many_t{n}" for n in range(1500)]
    assert "nextCursor" not in last


@pytest.mark.slow
def test_a_flood_far_past_the_call_limit_is_all_answered(tight):
    calls = [legacy("tools/call", n, name="demo_add", arguments={"a": n, "b": 2**53}) for n in range(1, 2001)]
    flood = lines(legacy("initialize", 0, **HELLO), *calls).decode().rstrip()
    done = tight.run("serve", "mcp", input=flood)
    _, *replies = map(json.loads, done.stdout.splitlines())
    assert {reply["id"]: value(reply) for reply in replies} == {n: n + 2**53 for n in range(1, 2001)}
    assert done.returncode == 0


@pytest.mark.slow
def test_with_every_slot_hung_lists_and_cancellation_answer_and_the_end_is_clean(tight):
    with piped(tight) as pipe:
        assert error_code(pipe.ask(*(call("hang", n) for n in range(9)))) == "unavailable"
        assert pipe.ask(modern("tools/list", "list"))["id"] == "list"
        assert value(pipe.ask(cancel(0), modern("nothing")) and pipe.ask(call("add", "add", a=1, b=2))) == 3
        assert {reply["id"]: error_code(reply) for reply in pipe.finish()} == dict.fromkeys(
            range(1, 8), "cancelled"
        )


def test_the_end_of_input_ends_an_open_question_and_a_level_holds(stage):
    with piped(stage) as pipe:
        pipe.ask(legacy("initialize", **HELLO | {"capabilities": {"elicitation": {}}}))
        pipe.ask(legacy("logging/setLevel", level="error"))
        assert value(pipe.ask(legacy("tools/call", name="demo_chatty"))) == "done"
        question = pipe.ask(
            legacy("tools/call", 7, name="demo_purge", arguments={"before": "2026-01-02", "ids": []})
        )
        assert question["method"] == "elicitation/create"
        assert [(reply["id"], error_code(reply)) for reply in pipe.finish()] == [(7, "permission_denied")]


def test_sigterm_answers_the_running_call_and_closes_the_subscription(stage):
    with piped(stage) as pipe:
        pipe.ask(modern("subscriptions/listen", "ears", notifications={"toolsListChanged": True}))
        pipe.ask(call("nap", "nap", {"progressToken": 1}, seconds=0.3, tag="rested"))
        pipe.process.terminate()
        assert value(pipe.receive()) == "rested"
        assert pipe.receive()["id"] == "ears"
        assert pipe.process.wait(30) == 0


def test_regular_files(stage, tmp_path):
    (tmp_path / "in").write_bytes(lines(*(call("add", n, a=n, b=1) for n in range(500))))
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        assert start(stage, stdin=source, stdout=sink).wait(60) == 0
    assert sorted(value(json.loads(line)) for line in (tmp_path / "out").read_bytes().splitlines()) == list(
        range(1, 501)
    )


def test_a_terminal_is_served_and_left_blocking(stage):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    with start(stage, stdin=theirs, stdout=theirs) as process, open(ours, "r+b", 0) as terminal, open(theirs):
        terminal.write(lines(call("add", a=1, b=2)))
        _echo, reply = terminal.readline(), terminal.readline()
        assert value(json.loads(reply)) == 3
        assert os.get_blocking(theirs)
        terminal.write(b"\x04")
        assert process.wait(30) == 0


def test_one_socket_for_both_directions_carries_a_large_reply(stage):
    ours, theirs = socket.socketpair()
    with ours, theirs, start(stage, stdin=theirs, stdout=theirs) as process:
        ours.sendall(lines(call("echo", value="é" * 1_000_000)))
        ours.shutdown(socket.SHUT_WR)
        reply = json.loads(ours.makefile("rb").readline())
        assert value(reply) == reply["result"]["content"][0]["text"] == "é" * 1_000_000
        assert process.wait(30) == 0


def test_a_client_that_stops_reading_ends_the_server(stage):
    with piped(stage) as pipe:
        pipe.process.stdout.close()
        pipe.send(call("add", a=1, b=2))
        assert pipe.process.wait(30) == 0


@pytest.mark.slow
def test_a_call_loads_no_other_plugin_and_a_broken_one_is_named_once(make_stage):
    stage = make_stage()
    (stage.project / "broken.py").write_text("raise RuntimeError('no luck')")
    stage.env["PYTHONPROFILEIMPORTTIME"] = "1"
    said = stage.run("serve", "mcp", input=lines(call("add", a=1, b=2)).decode()).stderr
    assert "manydoor_mcp" in said
    assert not [
        name for name in ("manydoor_logs", "manydoor.skills", "manydoor.access", "grpc") if f" {name}" in said
    ]
    lists = lines(modern("server/discover", 1), modern("tools/list", 2), modern("prompts/list", 3))
    done = stage.run("--load", "broken.py", "serve", "mcp", input=lists.decode())
    assert (done.stderr.count("no luck"), done.stdout.count('"resultType"')) == (1, 3)


@pytest.mark.slow
def test_subscriptions_are_bounded_in_both_eras(stage):
    uris = [f"demo://paint/{n}" for n in range(1001)]
    with piped(stage) as pipe:
        refused = pipe.ask(modern("subscriptions/listen", notifications={"resourceSubscriptions": uris}))
        assert refused["error"]["data"]["code"] == "too_large"
        pipe.ask(legacy("initialize", **HELLO))
        replies = [pipe.ask(legacy("resources/subscribe", uri=uri)) for uri in (*uris, uris[0])]
        assert [at for at, reply in enumerate(replies) if "error" in reply] == [1000]


def test_a_client_hears_of_a_change_once_however_often_it_says_initialized(stage):
    ready = legacy("notifications/initialized", None)
    with piped(stage) as pipe:
        pipe.ask(ready, ready, legacy("ping"))
        pipe.ask(legacy("initialize", **HELLO), ready, ready)
        pipe.send(legacy("tools/call", name="demo_grow", arguments={"name": "extra"}))
        heard = [pipe.receive() for _ in range(4)] + pipe.finish()
    assert [one.get("method") for one in heard].count("notifications/tools/list_changed") == 1


def test_a_question_is_withdrawn_with_its_call(stage):
    with piped(stage) as pipe:
        pipe.ask(legacy("initialize", **HELLO | {"capabilities": {"elicitation": {}}}))
        question = pipe.ask(
            legacy("notifications/initialized", None), legacy("tools/call", 2, name="demo_purge")
        )
        assert question["method"] == "elicitation/create"
        withdrawal = pipe.ask(cancel(2))
        assert (withdrawal["method"], withdrawal["params"]) == (
            "notifications/cancelled",
            {"requestId": question["id"]},
        )
        assert pipe.finish() == []


def test_completing_an_unknown_template_is_an_error(stage):
    ref = {"type": "ref/resource", "uri": "nowhere://{x}"}
    with piped(stage) as pipe:
        reply = pipe.ask(modern("completion/complete", ref=ref, argument={"name": "x", "value": ""}))
    assert reply["error"]["data"] == {"code": "not_found"}
