"""What the core does with a generator's items."""

import asyncio
import json
import re
import subprocess
from collections.abc import Iterator
from itertools import pairwise

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import manydoor
from manydoor import App, Channel, Config, Failure, Image, Plugin, Spec, Text, hookimpl
from manydoor.testing import Harness, connect
from manydoor_grpc.testing import Client as GrpcClient
from tests.doors.projects import refusal
from tests.long_work.jobs import plugin
from tests.long_work.projects import lines_of, make_project

TOKEN = "ghp_16C7e42F292c6912E7710c838347Ae178B4a"
KEY_LINES = [
    "-----BEGIN RSA PRIVATE KEY-----",
    "MIIEowIBAAKCAQEAx4fm7dngEmOULNmAs1IGZ9Apfzh+BkaQ1dzkmbUgpcoghucE",
    "DZRnAGd2aPyB6skGMXUytWQvNYav0WTR00wFtX1ohWTfv68HGXJ8QXCpyoSKSSFY",
    "-----END RSA PRIVATE KEY-----",
]


@pytest.fixture(scope="module")
def jobs():
    with Harness(plugin) as harness:
        yield harness


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("streams"))


def lock_step(values):
    """Stream `values` so that each reaches the core alone. Returns the items, and the count of secrets."""
    steps = Plugin("steps")

    @steps.tool(read_only=True)
    async def each():
        for value in values:
            yield value
            for _ in range(5):
                await asyncio.sleep(0)

    items = []

    async def take(reply):
        assert json.loads(reply.json) == reply.value
        items.extend(reply.value)

    with App(Config(plugin.folder), plugins=[steps], installed=False) as app:
        reply = app.wait(app.gateway().request("tool", "steps_each", {}, Channel(items=take)))
        assert (reply.value, app.call("steps_each")) == ([], items)
    return items, reply.redacted


@settings(max_examples=25)
@given(st.sets(st.integers(1, 118), max_size=12))
def test_no_way_of_cutting_a_text_shows_a_secret(cuts):
    text = f"pushed with {TOKEN} to postgres://app:s3cr3tXy@db/shop, as password=Zq8vLm2w says"
    edges = [0, *sorted(cuts), len(text)]
    pieces = [text[start:end] for start, end in pairwise(edges)]
    items, count = lock_step(pieces)
    shown = "".join(items).replace("[redacted]", "")
    assert (len(items), shown) == (len(pieces), "pushed with  to postgres://app:@db/shop, as password= says")
    assert count >= 3


@pytest.mark.parametrize("end", ["\n", ""])
def test_a_key_that_comes_line_by_line_is_hidden(end):
    items, _ = lock_step([line + end for line in KEY_LINES])
    assert not any(line[:16] in "".join(items) for line in KEY_LINES[1:3])


def test_lines_that_end_do_not_run_on():
    assert lock_step(["password=hunter2x\n", "next line\n"]) == (["password=[redacted]\n", "next line\n"], 1)


@pytest.mark.parametrize(
    "lines",
    [
        ["DB_PASSWORD=<hunter2x>", "HOST=localhost", "S3_BUCKET=files"],
        ["PASSWORD=", "HOST=localhost"],
        ["Authorization: Bearer <abcdefghijklmnopqrstu12345>", "Accept: text/html"],
        ["GET /a?token=<abc123def456>", "GET /b 200"],
        ["signed in, password=<hunter2x>", "", "2026-01-05 10:00:00 ready"],
        [f"<{TOKEN}>", "README.md"],
        ["postgres://db:5432", "git@example.com"],
        ["def read() -> OAuthToken:", '    """Read it.', "", "    Twice.", '    """'],
    ],
)
def test_lines_without_their_ends_lose_only_their_own_secrets(lines):
    items, _ = lock_step([re.sub("<(.+)>$", r"\1", line) for line in lines])
    assert items == [re.sub("<.+>$", "[redacted]", line) for line in lines]


@pytest.mark.parametrize("pieces", [["hun", "ter2"], ["super", "secret"], ["tea-", "cakes and"], ["", "tea"]])
def test_a_password_goes_on_into_an_item_that_is_no_line(pieces):
    items, _ = lock_step([f"password={pieces[0]}", pieces[1]])
    assert items[1].removesuffix(" and") == "[redacted]"


def test_a_list_of_names_is_not_the_rest_of_the_secret_before_it(jobs):
    names = ["alice", "web-01", "id7"]
    assert jobs.call("jobs_texts", {"pieces": ["token=abc123def456", *names]}) == ["token=[redacted]", *names]


def test_a_known_value_goes_on_into_any_item(monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "correct7horse")
    assert lock_step(["password=correct7", "horse is set"])[0] == ["password=[redacted]", "[redacted] is set"]


def test_items_without_spaces_leave_while_more_keep_coming(monkeypatch):
    monkeypatch.setattr("manydoor._calls.window._SECONDS_FOR_ANY_WORD", 0.2)
    ticking = Plugin("ticking")
    seen = []

    @ticking.tool
    async def steps():
        for number in range(400):  # All of them are fewer characters than the window would hold back.
            if seen:
                yield "seen"
                return
            yield f"step-{number:03}"
            await asyncio.sleep(0.02)

    with Harness(ticking) as harness:
        assert harness.stream("ticking_steps", {}, seen.append)[-1] == "seen"


def test_a_tables_heading_stays_in_view():
    users = [[f"user{number}", f"Tr0ub4dor{number}x", "staff"] for number in range(600)]
    items, count = lock_step([["name", "password", "role"], *users])
    assert (items[-1], count) == (["user599", "[redacted]", "staff"], 600)
    items, count = lock_step(["name,password,role\n", *(",".join(user) + "\n" for user in users)])
    assert (items[-1], count) == ("user599,[redacted],staff\n", 600)


def test_content_streams_and_its_text_is_read_as_one():
    items, _ = lock_step([Text(TOKEN[:15]), Text(TOKEN[15:]), Image(b"\x89PNG\r\n\x1a\n")])
    assert [item.get("text", item["type"]) for item in items] == ["[redacted]", "[redacted]", "image"]


def test_the_rest_of_a_secret_is_hidden_even_after_its_start_had_to_leave(jobs):
    items = jobs.stream("jobs_texts", {"pieces": ["key ghp_1", TOKEN[5:]], "pause": 0.3})
    assert items[1] == "[redacted]"


def test_an_item_that_is_changed_later_arrives_as_it_was_yielded():
    reusing = Plugin("reusing")

    @reusing.tool
    def counts() -> Iterator[dict[str, int]]:
        row = {}
        for row["n"] in range(3):
            yield row

    with Harness(reusing) as harness:
        assert harness.stream("reusing_counts") == [{"n": 0}, {"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    ("how", "code", "words"), [("type", "internal", "result[2]"), ("timeout", "timeout", "within 1 s")]
)
def test_any_failure_comes_after_the_items_before_it(jobs, how, code, words):
    items = []
    found_code, message = refusal(jobs.stream, "jobs_breaking", {"how": how}, items.append)
    assert (items, found_code) == ([1, 2], code)
    assert words in message


@pytest.mark.parametrize("tool", ["jobs_endless", "jobs_async_endless"])
def test_a_generator_waits_for_its_reader(jobs, tmp_path, tool):
    items = jobs.app.stream(tool, {"trace": str(tmp_path / "trace")})
    assert next(items)["number"] == 0
    for _ in range(200):  # Time enough to run far ahead.
        jobs.call("jobs_plain")
    items.close()
    assert int(lines_of(tmp_path / "trace")[0]) < 400


@pytest.mark.parametrize("tool", ["jobs_endless", "jobs_async_endless"])
def test_a_list_stops_at_the_size_limit_and_closes_its_generator(jobs, tmp_path, tool):
    assert refusal(jobs.call, tool, {"trace": str(tmp_path / "trace")})[0] == "too_large"
    assert len(lines_of(tmp_path / "trace")) == 1


def test_a_tool_that_does_not_stream_is_one_item(jobs):
    assert jobs.stream("jobs_plain") == [7]


def test_a_declared_handler_streams():
    declared = Plugin("declared")

    async def count(arguments, context):
        yield 1
        yield "two"

    declared.add(Spec("tool", "count", output_schema={"type": "array", "items": {"type": "integer"}}), count)
    items = []
    with Harness(declared) as harness:
        assert refusal(harness.stream, "declared_count", {}, items.append)[0] == "internal"
    assert items == [1]


def test_a_hook_sees_every_item_unless_it_says_that_it_need_not(tmp_path):
    class Filter:
        @hookimpl
        async def manydoor_wrap_call(self, proceed):
            return [row for row in await proceed() if row.number != 1]

    class Guard:
        seen = None

        @hookimpl
        async def manydoor_wrap_call(self, proceed, streaming):
            self.seen = streaming, await proceed()
            return self.seen[1]

    guard = Guard()
    with App(Config(tmp_path), plugins=[plugin], hooks=[Filter(), guard], installed=False) as app:
        assert [row["number"] for row in app.stream("jobs_rows", {"count": 3})] == [0, 2]
        assert guard.seen[0] is False
    with App(Config(tmp_path), plugins=[plugin], hooks=[guard], installed=False) as app:
        items = app.stream("jobs_rows", {"count": 2, "gate": str(tmp_path / "gate")})
        assert next(items)["number"] == 0
        (tmp_path / "gate").touch()
        assert (len(list(items)), guard.seen) == (1, (True, []))


def test_the_shell_prints_an_item_on_each_line(stage):
    assert stage.run("tools", "call", "jobs_rows", "--count", "2", "--stream").stdout == (
        '{"number":0,"note":""}\n{"number":1,"note":""}\n'
    )
    _, opening, *lines, closing = stage.run("tools", "call", "--stream", "jobs_outside").stdout.splitlines()
    assert (lines, closing) == (["one", r'"two\nlines"', r"\u001b[2J "], opening.replace("<", "</"))
    failed = stage.run("tools", "call", "jobs_breaking", "--how", "failure", "--stream", "--format", "json")
    assert [next(iter(json.loads(line))) for line in failed.stdout.splitlines()] == ["item", "item", "error"]
    assert failed.returncode == 3


def test_a_reader_that_leaves_ends_the_command_quietly(stage, tmp_path):
    command = [
        *stage.command,
        "tools",
        "call",
        "jobs_endless",
        "--trace",
        str(tmp_path / "trace"),
        "--stream",
    ]
    with subprocess.Popen(command, env=stage.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["number"] == 0
        process.stdout.close()
        assert process.stderr.read() == b""
    assert len(lines_of(tmp_path / "trace")) == 1


@pytest.mark.slow
def test_an_isolated_plugin_streams_alike(tmp_path):
    stage = make_project(tmp_path, "plugins.jobs.isolate = true")
    with connect("rest", stage) as door:
        for tool in ("jobs_rows", "jobs_async_rows"):
            gate = tmp_path / tool
            assert (
                len(door.stream(tool, {"count": 3, "gate": str(gate)}, lambda _, gate=gate: gate.touch()))
                == 3
            )
        items = []
        assert refusal(door.stream, "jobs_breaking", {"how": "type"}, items.append)[0] == "internal"
        assert items == [1, 2]
        assert door.stream("jobs_texts", {"pieces": [TOKEN[:15], TOKEN[15:]]}) == ["[redacted]"] * 2
        for tool in ("jobs_endless", "jobs_async_endless"):
            with pytest.raises(ZeroDivisionError):
                door.stream(tool, {"trace": str(tmp_path / tool)}, lambda item: 1 / 0)
            assert len(lines_of(tmp_path / tool)) == 1


@pytest.mark.slow
def test_a_long_stream_passes_in_flat_memory(stage, tmp_path):
    with (
        stage.serve("rest=127.0.0.1:0") as server,
        manydoor.connect(server.addresses["rest"], token=server.token) as client,
    ):
        memory = psutil.Process(server.process.pid).memory_info
        for item in client.stream("jobs_endless", {"trace": str(tmp_path / "trace"), "padding": 2000}):
            if item["number"] == 5_000:
                early = memory().rss
            if item["number"] == 50_000:
                assert memory().rss - early < 10_000_000  # 90 MB have passed since.
                break


@pytest.mark.slow
def test_a_caller_that_stops_reading_does_not_keep_its_thread(tmp_path):
    stage = make_project(tmp_path, "limits.silence_seconds = 0.5")
    arguments = json.dumps({"trace": str(tmp_path / "trace"), "padding": 100_000})
    with stage.serve("grpc=127.0.0.1:0") as server:
        client = GrpcClient(server.addresses["grpc"], server.token)
        with client.channel:
            events = client.events(
                "StreamTool", name="jobs_endless", arguments_json=arguments, stream_items=True
            )
            next(events)
            lines_of(tmp_path / "trace")
            with pytest.raises(Failure):
                list(events)
