"""Sampled time: on which line it lands, in threads and in async code, and work that is still running."""

import asyncio
import dis
import functools
import json
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import uvloop
from werkzeug.test import Client

from manydoor import Redactor, Rules
from manydoor_profiler import AsgiMiddleware, WsgiMiddleware, current
from manydoor_profiler._recording import redacting
from manydoor_profiler._recording.redacting import ProfileRedactor
from manydoor_profiler._sampling import calls, steps
from manydoor_profiler._sampling.calls import line_of
from manydoor_profiler._sampling.liveness import has_died
from manydoor_profiler._sampling.stacks import Stack
from manydoor_profiler._sampling.tally import Sample, Tally
from manydoor_profiler._store import reading

SOURCE = Path(__file__).with_name("sampled_app.py")
MAX_DRAWS = 8


def sampled(test):
    """Let a test draw its samples again. A loaded machine can keep the sampler from running for a while.

    Such a test fails in every draw if the sampler is wrong. What no draw may show goes to `never`.
    """

    @functools.wraps(test)
    def draw(*args, **kwargs):
        for _ in range(MAX_DRAWS - 1):
            with suppress(AssertionError):
                return test(*args, **kwargs)
        return test(*args, **kwargs)

    return draw


def never(share_of_other_work):
    if share_of_other_work:
        pytest.fail("A profile was charged with another's work.")


def line(comment):
    lines = SOURCE.read_text().splitlines()
    (number,) = (number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}"))
    return f"work.py:{number}"


@pytest.fixture
def work(project):
    return runpy.run_path(str(shutil.copy(SOURCE, project / "work.py")))


def stored(project):
    """Return each profile by its URL or name, as its row and its parts together."""
    with reading(project) as db:
        rows = db.execute("SELECT * FROM profiles ORDER BY id").fetchall() if db else []
    return {row["url"]: {**row, **json.loads(row["body"])} for row in rows}


def until(find):
    deadline = time.monotonic() + 30
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def request(project, handler, path="/"):
    def app(environ, start_response):
        handler()
        start_response("200 OK", [])
        return [b""]

    Client(WsgiMiddleware(app, project=project)).get(path, buffered=True)
    return stored(project)[path]


def ask(project, work, *paths, run=asyncio.run):
    """Make requests at the same time."""

    async def main():
        transport = httpx.ASGITransport(AsgiMiddleware(work["app"], project=project))
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            await client.get("/warm-up")
            for response in await asyncio.gather(*map(client.get, paths)):
                assert response.status_code == 200

    run(main())
    return stored(project)


def longest(profile):
    """Return the longest stack in the project, since on a busy machine a framework may take longer."""
    stacks = [stack for stack in profile["python"]["stacks"] if stack["places"]]
    assert stacks
    return stacks[0]


def share(profile, comment):
    stacks = profile["python"]["stacks"]
    return sum(stack["ms"] for stack in stacks if line(comment) in stack["places"]) / profile["ms"]


@pytest.mark.parametrize(
    ("function", "comment", "activity", "beneath"),
    [
        ("sleep", "sleeps", "waiting", "time.sleep"),
        ("stretch", "hashes", "computing", "hashlib.pbkdf2_hmac"),
        ("hold_the_gil", "holds the GIL", "computing", None),
        ("collect", "collects", "computing", "gc.collect"),
        ("run_a_loop", "naps", "awaiting", "asyncio.tasks.sleep"),
    ],
)
@sampled
def test_time_is_charged_to_its_line(project, work, function, comment, activity, beneath):
    profile = request(project, work[function])
    stack = longest(profile)
    assert (stack["places"][0], stack["activity"], stack.get("beneath")) == (line(comment), activity, beneath)
    assert sum(stack["ms"] for stack in profile["python"]["stacks"]) == pytest.approx(profile["ms"], rel=0.2)


@sampled
def test_the_end_of_a_turn_is_charged_to_its_loop(project, work):
    stacks = request(project, work["branch"])["python"]["stacks"]
    places = {stack["places"][0] for stack in stacks if stack.get("function") == "branch"}
    first = int(line("loops").partition(":")[2])
    assert places
    assert places <= {f"work.py:{number}" for number in range(first, first + 3)}  # The fourth never runs.


@sampled
def test_lines_that_release_the_gil_are_not_favoured(project, work):
    usual = sys.getswitchinterval()
    queried = []
    profile = request(project, lambda: queried.append(work["mix"](work["query"])))
    assert share(profile, "computes") == pytest.approx(1 - queried[0], abs=0.2)
    in_queries = [stack for stack in profile["python"]["stacks"] if stack.get("event") == "sql"]
    assert {stack["places"][0] for stack in in_queries} <= {line("queries")}
    until(lambda: sys.getswitchinterval() >= usual)


@sampled
def test_concurrent_requests_get_only_their_own_time(project, work):
    handlers = {"/computes": lambda: work["compute"](0.2), "/sleeps": work["sleep"]}
    with ThreadPoolExecutor() as pool:
        computes, sleeps = pool.map(lambda path: request(project, handlers[path], path), handlers)
    never(share(computes, "sleeps") or share(sleeps, "computes"))
    assert (longest(computes)["activity"], longest(sleeps)["activity"]) == ("computing", "waiting")


@sampled
def test_a_thread_beside_the_work_is_sampled_under_its_name(project, work):
    def beside(recording):
        with recording.in_this_thread(("work.py:1",)):
            work["sleep"]()

    def handler():
        thread = threading.Thread(target=beside, args=[current()], name="mailer")
        thread.start()
        thread.join()

    stack = longest(request(project, handler))
    assert (stack["thread"], stack["places"]) == ("mailer", [line("sleeps"), "work.py:1"])


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@sampled
def test_async_requests_are_charged_to_their_own_chains(project, work, run):
    expected = {
        "/await": ("awaiting", "naps", "calls nap"),
        "/gather": ("awaiting", "naps", "gathers"),
        "/group": ("awaiting", "naps", "groups"),
        "/anyio": ("awaiting", "naps", "anyio groups"),
        "/stream": ("awaiting", "naps", "streams"),
        "/bridges": ("awaiting", "naps", "calls nap"),
        "/sync": ("waiting", "sleeps", "sync endpoint"),
        "/dependency": ("waiting", "sleeps", "dependency"),
    }
    profiles = ask(project, work, *expected, run=run)
    for path, (activity, *comments) in expected.items():
        stacks = profiles[path]["python"]["stacks"]
        found = [stack for stack in stacks if line(comments[0]) in stack["places"]]
        assert found, path
        stack = found[0]
        assert (stack["activity"], stack["places"][:2]) == (activity, list(map(line, comments))), path
        assert "thread" not in stack


@pytest.mark.parametrize(
    ("path", "caller"), [("/to-sync", "crosses to sync"), ("/greenlet", "spawns a greenlet")]
)
@sampled
def test_sync_code_is_traced_to_the_line_that_awaits_it(project, work, path, caller):
    stack = longest(ask(project, work, path)[path])
    assert stack["places"][:2] == [line("sleeps"), line(caller)]
    assert stack.get("blocks_loop", False) == (path == "/greenlet")


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@sampled
def test_a_blocked_loop_is_told_to_the_culprit_and_the_victim(project, work, run):
    profiles = ask(project, work, "/block", "/await", run=run)
    culprit = [stack for stack in profiles["/block"]["python"]["stacks"] if stack.get("blocks_loop")]
    assert [line("computes"), line("blocks")] in [stack["places"][:2] for stack in culprit]
    victim = profiles["/await"]["python"]["stacks"]
    blockers = [stack["blocked_by"]["places"][:1] for stack in victim if "blocked_by" in stack]
    assert [line("computes")] in blockers
    never(share(profiles["/await"], "computes"))


@sampled
def test_a_request_that_begins_right_after_a_block_is_told_of_it(monkeypatch, project, work):
    monkeypatch.setattr(steps, "_JUST_BEFORE_SECONDS", 60)
    monkeypatch.setattr(steps, "_latest_long", {})

    async def main():
        transport = httpx.ASGITransport(AsgiMiddleware(work["app"], project=project))
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            await client.get("/block-at-once")
            await client.get("/next")

    asyncio.run(main())
    block = stored(project)["/next"]["python"].get("loop_blocked_before", {"places": []})
    assert (block["places"][:1], block.get("beneath")) == ([line("sleeps")], "time.sleep")


@sampled
def test_a_task_that_often_yields_does_not_block_the_loop(project, work):
    stacks = ask(project, work, "/polite")["/polite"]["python"]["stacks"]
    computing = [stack for stack in stacks if line("computes") in stack["places"]]
    assert any(not stack.get("blocks_loop") for stack in computing)


@sampled
def test_work_after_the_response_is_background(project, work):
    profile = ask(project, work, "/later")["/later"]
    assert line("sleeps") in [
        stack["places"][0] for stack in profile["background"]["stacks"] if stack["places"]
    ]


def test_a_profile_announces_its_background_tasks_until_they_have_run(project, work):
    seen = []

    def task():
        seen.append(until(lambda: stored(project).get("/announced", {}).get("background")))

    work["app"].state.task = task
    final = ask(project, work, "/announced")["/announced"]["background"]
    assert {"pending", "running"} & seen[0].keys()
    assert not {"pending", "running"} & final.keys()


def test_an_event_in_a_child_task_is_traced_to_the_task_that_awaits_it(project, work):
    (project / "main.py").write_text(
        "import asyncio\nasync def main(look):\n    await asyncio.gather(asyncio.shield(look()))\n"
        "def run(look):\n    asyncio.run(main(look))\n"
    )
    run = runpy.run_path(str(project / "main.py"))["run"]
    (entry,) = request(project, lambda: run(work["look"]))["sql"]["entries"]
    assert (entry["site"], entry["via"]) == (line("looks"), "main.py:3")


def test_a_blocked_request_is_stored_and_then_replaced(project, work):
    lock = threading.Lock()
    with ThreadPoolExecutor() as pool:
        with lock:
            finished = pool.submit(request, project, lambda: work["wait_for"](lock))
            profile = until(lambda: stored(project).get("/"))
        assert (profile["state"], profile["running"]["activity"]) == ("running", "waiting")
        assert profile["running"]["places"] == [line("waits for the lock")]
        assert not has_died(profile["running"])
    assert finished.result()["state"] == "ok"
    assert "running" not in finished.result()


@sampled
def test_a_watchs_own_time_is_charged_to_no_line(project, work):
    # A watch's code is known by its folder.
    source = Path(calls.__file__).parent.with_name("_watching") / "probe.py"
    probe = {"time": time}
    exec(compile("def look(_): time.sleep(0.15)", source, "exec"), probe)
    sampled_part = request(project, lambda: work["mix"](probe["look"], rounds=1))["python"]
    assert sampled_part.get("watching_ms", 0) > sum(stack["ms"] for stack in sampled_part["stacks"])


def test_green_threads_are_not_sampled_and_the_profile_says_so(monkeypatch, project, work):
    # This is the replacement that gevent and eventlet make, without their scheduler.
    get_ident = threading.get_ident
    monkeypatch.setattr(threading, "get_ident", lambda: get_ident())
    profile = request(project, work["sleep"])
    assert profile["python"]["samples"] == 0
    assert any("gevent" in note for note in profile["unrecorded"]["notes"])


def script(project, text):
    (project / "script.py").write_text(textwrap.dedent(text))
    return [sys.executable, "-W", "error", "script.py"]


@pytest.mark.slow
def test_a_reader_can_tell_that_the_process_has_died(project):
    text = """
        import sys
        from manydoor_profiler import record
        with record("stuck"):
            sys.stdin.read()
    """
    with subprocess.Popen(script(project, text), cwd=project, stdin=subprocess.PIPE) as process:
        running = until(lambda: stored(project).get("stuck"))["running"]
        assert (running["pid"], has_died(running)) == (process.pid, False)
        process.kill()
    assert has_died(running) or sys.platform != "linux"
    elsewhere = {**running, "pid_space": "a container"}
    assert not has_died({**elsewhere, "next_update": time.time()})
    assert has_died({**elsewhere, "next_update": time.time() - 60})


@pytest.mark.slow
def test_sampling_goes_on_in_both_processes_after_a_fork(project):
    text = """
        import os, time
        from manydoor_profiler import current, record
        with record("before"):
            time.sleep(0.05)
        child = os.fork()
        with record("parent" if child else "child"):
            while not (current().doing and current().doing.activity == "waiting"): time.sleep(0.05)
        if child:
            os.waitpid(child, 0)
    """
    done = subprocess.run(script(project, text), cwd=project, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    profiles = stored(project)
    assert [longest(profiles[name])["places"] for name in ("parent", "child")] == [["script.py:8"]] * 2


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Later versions collect only between instructions.")
def test_no_garbage_is_collected_while_another_threads_frames_are_read(project):
    text = """
        import ast, gc, sys, time
        from manydoor_profiler import current, record

        def give_way(*_):
            if sys._getframe(1).f_code.co_filename.endswith(("moment.py", "frames.py")):
                print("collected")
                time.sleep(0.0001)  # The app moves on, and frees the frame that is being read.

        tree = ast.parse(open(ast.__file__).read())
        gc.set_threshold(5)
        with record("churn"):
            gc.callbacks.append(give_way)
            while current()._tally.samples < 20:
                ast.unparse(tree)
            gc.callbacks.remove(give_way)
            while gc.get_threshold()[0] != 5:
                time.sleep(0.001)
    """
    done = subprocess.run(script(project, text), cwd=project, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, b"")


def test_what_the_redactor_passed_hides_no_secret_that_comes_later():
    redactor = ProfileRedactor(Redactor(Rules(values=["opensesame42"])))

    def redacted(text, url="/"):
        entries = [{"text": "hello", "count": 1}, {"text": text, "count": 1}]
        return str(redactor.redact({"request": {"url": url, "headers": {}}, "logs": {"entries": entries}}))

    assert "hello" in redacted("hello")
    for _ in range(2):
        assert "opensesame42" not in redacted("with opensesame42") + redacted("hello", "/opensesame42")


def test_a_value_that_the_redactor_learns_is_hidden_in_what_it_passed_long_ago(monkeypatch):
    monkeypatch.setattr(redacting, "_TRUSTED_SECONDS", -1)
    redactor = Redactor()
    profile_redactor = ProfileRedactor(redactor)
    parts = {"request": {"headers": {"host": "plainword"}}, "logs": {"entries": [{"text": "otherword"}]}}
    assert profile_redactor.redact(parts) == profile_redactor.redact(parts) == parts
    for value in ("plainword", "otherword"):
        redactor.learn([value])
        assert value not in str(profile_redactor.redact(parts))


def test_the_time_between_an_orms_queries_goes_to_their_line_and_not_to_a_stray_sample():
    query = Stack("computing", ("loop.py:2",), event="sql", in_orm=True)
    stray, later = Stack("computing", ("loop.py:1",)), Stack("computing", ("later.py:1",))
    tally = Tally()
    for at, stack in enumerate([*[query] * 13, stray, *[later] * 10]):
        tally.add([Sample(stack, runner=1, cpu_share=1)], at, ms=10, after_event=stack is not later)
    by_line = Counter()
    for stack in tally.export(240, {"sql": 10})["stacks"]:
        by_line[stack["places"][0]] += stack["ms"]
    assert by_line == {"loop.py:2": 110, "loop.py:1": 30, "later.py:1": 100}


def test_memory_is_bounded_and_no_time_is_lost():
    tally = Tally()
    for number in range(5000):
        stack = Stack("computing", (f"a.py:{number}", "b.py:1"))
        tally.add([Sample(stack, runner=1, cpu_share=1)], at=number, ms=1)
    part = tally.export(5000, {})
    assert len(tally._ms) + len(tally._recent) < 3000
    assert len(part["stacks"]) <= 300
    assert sum(stack["ms"] for stack in part["stacks"]) == pytest.approx(5000)
    assert sum(stack["samples"] for stack in part["stacks"]) == part["samples"] == 5000


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("sorted([1], key=look)", "sorted"),
        ("sorted(\n    sorted([1]),\n    key=look,\n)", "sorted"),
        ("sorted(*[[1]], **{'key': look})", "sorted"),
        ("PATTERN.sub(look, 'a')", "re.Pattern.sub"),
        ("PATTERN.sub(look, 'a', count=1)", "re.Pattern.sub"),
        ("(max if PATTERN else min)([1], key=look)", ""),
        ("(max or min)([1], key=look)", ""),
        ("re.compile('a').sub(look, 'a')", ""),
        ("[max][0]([1], key=look)", ""),
        ("(lambda sorted: sorted([1], key=look))(max)", ""),
    ],
)
def test_a_c_function_is_named_only_when_it_is_certain(call, name):
    names = []

    def look(_):
        names.append(calls.c_function(sys._getframe(1)))
        return ""

    exec(call, {"look": look, "re": re, "PATTERN": re.compile("a")})
    assert names == [name]


def test_a_frame_that_moves_on_while_it_is_read_is_charged_to_its_loop():
    def spin(numbers):
        for number in numbers:
            number += 1
            number += 2

    code = spin.__code__
    [jump] = [step for step in dis.get_instructions(code) if step.opname == "JUMP_BACKWARD"]
    offsets = iter([jump.offset, 0, 0])

    class MovingFrame:
        f_code = code
        f_lineno = code.co_firstlineno + 3
        f_lasti = property(lambda self: next(offsets))

    assert line_of(MovingFrame()) == code.co_firstlineno + 1
