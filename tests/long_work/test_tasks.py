"""Tasks in `.manydoor/`, with nothing set up."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

import manydoor
from manydoor import App, Config, Failure
from manydoor._model.config import TasksConfig
from manydoor.testing import Harness, connect
from manydoor_grpc.testing import Client as GrpcClient
from manydoor_mcp import testing as mcp_testing
from tests.doors.projects import refusal
from tests.long_work.jobs import plugin
from tests.long_work.projects import EXPORTED, detach, lines_of, make_project, run_json
from tests.measuring import SQLITE
from tests.waiting import ends, eventually


@pytest.fixture
def stage(tmp_path):
    return make_project(tmp_path, 'audit = "audit.jsonl"')


def embedded(folder, **settings):
    return App(Config(folder, tasks=TasksConfig(**settings)), plugins=[plugin], installed=False)


def stored_bytes(stage):
    return b"".join(file.read_bytes() for file in (stage.project / ".manydoor/tasks").iterdir())


def audited(stage):
    entries = map(json.loads, (stage.project / "audit.jsonl").read_text().splitlines())
    return [(entry["id"], entry["outcome"], entry.get("approved_by")) for entry in entries]


@pytest.mark.slow
def test_a_task_outlives_its_command_and_its_worker_then_ends(stage, tmp_path):
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    started = stage.run(
        "tools", "call", "jobs_export", "--year", "2026", "--gate", gate, "--trace", trace, "--detach"
    )
    task = json.loads(started.stdout)["task"]
    assert task["status"] == "queued"
    eventually(lambda: "progress: 1 of 2 reading" in stage.run("tasks", "get", task["id"]).stdout)
    late = stage.run("tasks", "wait", task["id"], "--timeout", "0.1")
    assert (late.returncode, "goes on" in late.stderr) == (6, True)
    gate.touch()
    done = stage.run("tasks", "wait", task["id"])
    assert done.stdout == stage.run("tools", "call", "jobs_export", "--year", "2026").stdout
    assert "Begun." in done.stderr
    assert [listed["status"] for listed in run_json(stage, "tasks", "list")["tasks"]] == ["completed"] * 2
    assert [outcome for id, outcome, _ in audited(stage) if id == task["id"]] == ["accepted", "started", "ok"]
    ends(lines_of(trace)[0])


def test_listing_where_there_are_no_tasks_makes_no_file(tmp_path):
    stage = make_project(tmp_path)
    assert stage.run("tasks", "list").stdout == "No tasks.\n"
    assert stage.run("tasks", "get", "../x").returncode == 3
    assert not (tmp_path / ".manydoor").exists()


def test_a_call_must_suit_its_tool(tmp_path):
    with embedded(tmp_path) as app:
        assert "is no task" in refusal(app.submit, "jobs_plain")[1]
        assert "--detach" in refusal(app.call, "jobs_batch")[1]
        assert refusal(app.submit, "jobs_wipe", {"table": "t"})[0] == "permission_denied"
        assert refusal(app.submit, "jobs_export", {"year": 1, "trace": "[redacted]"})[0] == "invalid_argument"
        assert app.tasks.list() == []


def test_values_cross_the_store_exactly(tmp_path):
    with embedded(tmp_path) as app:
        text = '{"amount": "0.10000000000000000001", "data": "AP8=", "big": 12345678901234567890123}'
        assert app.result(app.submit("jobs_exact", json.loads(text)).id) == [
            "0.10000000000000000001",
            "00ff",
            "12345678901234567890123",
        ]
        reply = app.wait(app.tasks.wait(app.submit("jobs_picture").id))
        assert (reply.is_content, reply.untrusted, reply.value) == (True, True, app.call("jobs_picture"))


def test_the_harness_runs_a_task_at_once_and_stores_nothing(tmp_path):
    with Harness(plugin, root=tmp_path, answers={"Release where?": {"region": "eu"}, "Sure?": True}) as jobs:
        assert (jobs.call("jobs_deploy"), jobs.stream("jobs_numbers", {"count": 2})) == ("1 in eu", [0, 1])
    assert list(tmp_path.iterdir()) == []


def test_a_full_queue_or_store_is_unavailable_until_there_is_room(tmp_path):
    gate = tmp_path / "gate"
    with embedded(tmp_path, queue_size=2, concurrency=1, store_bytes=3 * 16384, keep_hours=1 / 3600) as app:
        first, second = (app.submit("jobs_export", {"year": 1, "gate": str(gate)}).id for _ in range(2))
        assert refusal(app.submit, "jobs_batch") == (
            "unavailable",
            "2 tasks are unfinished. Try again later, or raise tasks.queue_size.",
        )
        assert app.tasks.cancel(second).status == "cancelled"
        app.submit("jobs_export", {"year": 1, "gate": str(gate)})
        app.tasks.cancel(first)
        eventually(lambda: [task.id for task in app.tasks.list()].count(first) == 0)
        assert refusal(app.tasks.get, first)[0] == "not_found"
        gate.touch()
        eventually(lambda: not app.tasks.list())
        assert app.result(app.submit("jobs_batch").id) == "done"


@pytest.mark.parametrize(
    "limit",
    ["threads = 1", pytest.param("processes = 1\n[plugins.jobs]\nisolate = true", marks=pytest.mark.slow)],
)
def test_a_task_waits_its_turn_for_longer_than_a_call_would(tmp_path, limit):
    make_project(tmp_path, f"[limits]\nqueue_seconds = 0.5\n{limit}")
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    with App(tmp_path) as app:
        app.submit("jobs_export", {"year": 1, "gate": str(gate), "trace": str(trace)})
        lines_of(trace)
        second = app.submit("jobs_export", {"year": 2026}).id
        eventually(lambda: app.tasks.get(second).status != "queued")
        assert refusal(app.call, "jobs_plain")[0] == "unavailable"
        gate.touch()
        assert app.result(second) == EXPORTED


def test_a_follower_that_cannot_show_a_form_leaves_it_open(tmp_path):
    async def elicit(form):
        raise manydoor.Unanswered("There is no room for a form.")

    with embedded(tmp_path) as app:
        id = app.submit("jobs_deploy").id
        message = refusal(app.wait, app.tasks.wait(id, manydoor.Channel(elicit=elicit)))[1]
        assert (message.endswith("goes on."), app.tasks.get(id).status) == (True, "input_required")
        app.tasks.cancel(id)


def test_a_store_that_is_full_says_so(tmp_path):
    with embedded(tmp_path, store_bytes=16384) as app:
        big = app.submit("jobs_numbers", {"count": 20_000})
        assert refusal(app.result, big.id) == (
            "too_large",
            "jobs_numbers ran, but there was no room for its result. Raise tasks.store_bytes.",
        )
        assert "The store of tasks is full" in refusal(app.submit, "jobs_batch")[1]


def test_a_store_of_a_later_version_is_left_alone(tmp_path):
    with embedded(tmp_path) as app:
        id = app.submit("jobs_batch").id
        app.result(id)
    with closing(sqlite3.connect(tmp_path / ".manydoor/tasks/tasks.db")) as database, database:
        database.execute("update kv set value = x'32' where key = 'version'")
    with embedded(tmp_path) as app, pytest.raises(Failure, match="of version 2"):
        app.tasks.get(id)


def test_an_embedding_program_that_ends_leaves_its_tasks_interrupted(tmp_path):
    config = Config(tmp_path, tasks=TasksConfig(concurrency=1))
    config = config._replace(limits=config.limits._replace(grace_seconds=0.1))
    with App(config, plugins=[plugin], installed=False) as app:
        ids = [
            app.submit("jobs_export", {"year": 1, "gate": "never", "trace": str(tmp_path / "trace")}).id
            for _ in range(2)
        ]
        lines_of(tmp_path / "trace")
    with embedded(tmp_path) as app:
        assert [app.tasks.get(id).status for id in ids] == ["interrupted"] * 2


def test_an_embedding_program_goes_on_after_its_store_is_deleted(tmp_path):
    with embedded(tmp_path) as app:
        first = app.submit("jobs_batch").id
        app.result(first)
        (tmp_path / ".manydoor").rename(tmp_path / "deleted")
        second = app.submit("jobs_batch").id
        assert (app.result(second), [task.id for task in app.tasks.list()]) == ("done", [second])


@pytest.mark.slow
def test_a_server_goes_on_after_its_store_is_deleted(stage):
    with connect("rest", stage) as door:
        for name in ("deleted", "deleted again"):
            assert door.call("jobs_export", {"year": 2026}) == EXPORTED
            (stage.project / ".manydoor").rename(stage.project / name)


@pytest.mark.slow
def test_no_secret_is_stored_in_the_clear(stage, tmp_path):
    id = detach(stage, "jobs_connect", key="teacakes42", gate=tmp_path / "gate")
    assert b"teacakes42" not in stored_bytes(stage)
    (tmp_path / "gate").touch()
    assert run_json(stage, "tasks", "wait", id) == {"result": "connected with [redacted]", "redacted": 1}
    assert run_json(stage, "tools", "call", "jobs_mint") == {"result": "password=freshly-minted-1"}
    stage.run("tools", "call", "jobs_refuse")
    stored = stored_bytes(stage) + (tmp_path / "audit.jsonl").read_bytes()
    assert not any(secret in stored for secret in (b"teacakes42", b"freshly-minted", b"hunter2x"))


@pytest.mark.slow
def test_approval_comes_before_acceptance_and_is_on_the_workers_record(stage):
    id = run_json(stage, "--yes", "tools", "call", "jobs_wipe", "--table", "t", "--detach")["task"]["id"]
    assert stage.run("tasks", "wait", id).stdout == "wiped t\n"
    assert audited(stage) == [(id, outcome, "policy") for outcome in ("accepted", "started", "ok")]


@pytest.mark.slow
def test_after_a_kill_only_an_idempotent_task_runs_again(stage, tmp_path):
    gate, once, again = tmp_path / "gate", tmp_path / "once", tmp_path / "again"
    plain = detach(stage, "jobs_export", year=1, gate=gate, trace=once)
    idempotent = detach(stage, "jobs_rebuild", gate=gate, trace=again)
    (worker,) = {*lines_of(once), *lines_of(again)}
    os.kill(int(worker), signal.SIGKILL)
    ends(worker)
    gate.touch()
    assert run_json(stage, "tasks", "wait", idempotent) == {"result": 2}
    lost = stage.run("tasks", "wait", plain)
    assert (lost.returncode, "was interrupted" in lost.stderr, len(lines_of(once))) == (7, True, 1)
    assert [outcome for id, outcome, _ in audited(stage) if id == plain] == [
        "accepted",
        "started",
        "unavailable",
    ]


@pytest.mark.slow
def test_a_task_that_kills_each_worker_is_given_up(stage, tmp_path):
    done = stage.run("tools", "call", "jobs_crash", "--trace", tmp_path / "trace")
    assert ("each of 3 attempts" in done.stderr, len(lines_of(tmp_path / "trace"))) == (True, 3)


@pytest.mark.slow
def test_a_task_runs_with_its_own_commands_variables_folder_and_code(stage, tmp_path):
    held = detach(stage, "jobs_export", year=1, gate=tmp_path / "gate")
    (tmp_path / "inner").mkdir()
    words = ["tools", "call", "jobs_surroundings", "--name", "COLOUR"]
    options = {"env": stage.env | {"COLOUR": "teal"}, "cwd": tmp_path / "inner"}
    assert run_json(stage, *words, **options) == {"result": ["teal", str(tmp_path / "inner")]}
    source = tmp_path / "jobs.py"
    source.write_text(source.read_text().replace('return "done"', 'return "edited"'))
    assert run_json(stage, "tasks", "wait", detach(stage, "jobs_batch")) == {"result": "edited"}
    assert run_json(stage, "tasks", "cancel", held)["task"]["status"] == "cancelled"


@pytest.mark.slow
def test_a_worker_that_another_shell_starts_again_has_the_first_shells_variables(stage, tmp_path):
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    words = ["tools", "call", "jobs_surroundings", "--name", "STAGE", "--gate", gate, "--trace", trace]
    id = run_json(stage, *words, "--detach", env=stage.env | {"STAGE": "rehearsal"})["task"]["id"]
    (worker,) = lines_of(trace)
    assert b"rehearsal" not in stored_bytes(stage)
    os.kill(int(worker), signal.SIGKILL)
    ends(worker)
    gate.touch()
    assert run_json(stage, "tasks", "wait", id, env=stage.env | {"STAGE": "live"})["result"][0] == "rehearsal"


@pytest.mark.slow
def test_an_edit_outside_the_project_gets_a_new_worker_too(tmp_path):
    project, library = tmp_path / "project", tmp_path / "library"
    project.mkdir(), library.mkdir()
    stage = make_project(project, env={"PYTHONPATH": str(library)})
    source = project / "jobs.py"
    source.write_text("import wording\n" + source.read_text().replace('return "done"', "return wording.DONE"))
    (library / "wording.py").write_text('DONE = "first"')
    held = detach(stage, "jobs_export", year=1, gate="never", total=7_654_321)
    eventually(lambda: "progress: 1 of 7654321 reading" in stage.run("tasks", "get", held).stdout)
    (library / "wording.py").write_text('DONE = "the second"')
    assert run_json(stage, "tasks", "wait", detach(stage, "jobs_batch")) == {"result": "the second"}
    stage.run("tasks", "cancel", held)


@pytest.mark.slow
def test_a_crash_says_where_its_traceback_is(stage):
    message = run_json(stage, "tools", "call", "jobs_refuse", "--bug")["error"]["message"]
    reference, file = re.search(r"reference (\w+) .* is (\S+)\.$", message).groups()
    assert reference in (stage.project / file).read_text()


@pytest.mark.slow
def test_many_first_commands_share_one_worker(stage, tmp_path):
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    with ThreadPoolExecutor(8) as pool:
        ids = set(
            pool.map(lambda year: detach(stage, "jobs_export", year=year, gate=gate, trace=trace), range(8))
        )
    assert (len(ids), len(set(lines_of(trace, 8)))) == (8, 1)
    gate.touch()
    ends(lines_of(trace)[0])
    assert {task["status"] for task in run_json(stage, "tasks", "list")["tasks"]} == {"completed"}


@pytest.mark.slow
def test_a_waiting_caller_that_gives_up_cancels_its_task(stage, tmp_path):
    trace = tmp_path / "trace"
    command = [
        *stage.command,
        "tools",
        "call",
        "jobs_export",
        "--year",
        "1",
        "--gate",
        "never",
        "--trace",
        trace,
    ]
    with subprocess.Popen(command, env=stage.env, stderr=subprocess.PIPE, text=True) as process:
        lines_of(trace)
        process.send_signal(signal.SIGINT)
        assert "is cancelled" in process.stderr.read()
    assert (process.returncode, lines_of(trace, 2)[1]) == (130, "cancelled")


@pytest.mark.slow
def test_the_shell_answers_a_task_that_an_mcp_client_left_behind(stage):
    with mcp_testing.stdio(stage) as connection:
        id = connection.submit("jobs_deploy", {})
    eventually(lambda: "Release where? (region: " in stage.run("tasks", "get", id).stdout)
    assert "Give them with --json" in stage.run("tasks", "answer", id, "eu").stderr
    assert stage.run("tasks", "answer", id, "--json", '{"region": "eu"}').returncode == 0
    eventually(lambda: "Sure?" in stage.run("tasks", "get", id).stdout)
    assert stage.run("tasks", "answer", id, "perhaps").returncode == 2
    assert stage.run("tasks", "answer", id, "yes").returncode == 0
    assert stage.run("tasks", "wait", id).stdout == "1 in eu\n"
    assert "no such question" in stage.run("tasks", "answer", id, "yes").stderr


@pytest.mark.slow
def test_a_task_crosses_doors_for_its_own_caller_only(tmp_path):
    config = (
        'access.tokens.ada.env = "ADA"\naccess.tokens.bob.env = "BOB"\ndoors.mcp-http.deny = ["jobs_deploy"]'
    )
    stage = make_project(tmp_path, config, {"ADA": "a" * 32, "BOB": "b" * 32})
    with stage.serve("rest=127.0.0.1:0", "grpc=127.0.0.1:0", "mcp-http=127.0.0.1:0") as server:
        url = f"http://{server.addresses['rest']}"
        ada = {"authorization": f"Bearer {'a' * 32}", "manydoor-detach": "true"}
        accepted = httpx.post(f"{url}/v1/tools/jobs_deploy", headers=ada, trust_env=False)
        id = accepted.json()["task"]["id"]
        assert accepted.status_code == 202

        with manydoor.connect(url, token="b" * 32) as bob:
            assert bob.tasks.list() == []
            for action in (
                bob.tasks.get,
                bob.tasks.cancel,
                bob.result,
                lambda id: bob.tasks.answer(id, None),
            ):
                assert refusal(action, id)[0] == "not_found"
        assert stage.run("tasks", "get", id).returncode == 3
        with mcp_testing.dial(f"http://{server.addresses['mcp-http']}/mcp", "a" * 32) as denied:
            assert refusal(denied.task, id)[0] == "permission_denied"

        grpc = GrpcClient(server.addresses["grpc"], "a" * 32)
        with grpc.channel:
            (listed,) = eventually(lambda: [task for task in grpc.rpc("ListTasks").tasks if task.questions])
            assert (listed.id, listed.status) == (id, "input_required")
            grpc.answer(id, "", None)
        command = [stage.command[0], "--connect", url, "tasks", "wait", id]
        remote = subprocess.run(
            command, env=stage.env | {"MANYDOOR_TOKEN": "a" * 32}, capture_output=True, text=True
        )
        assert "The person declined." in remote.stderr


@pytest.mark.slow
def test_a_task_survives_the_kill_of_the_server_that_accepted_it(stage, tmp_path):
    with (
        stage.serve("rest=127.0.0.1:0", "--no-auth") as server,
        manydoor.connect(server.addresses["rest"]) as client,
    ):
        id = client.submit("jobs_export", {"year": 2026, "gate": str(tmp_path / "gate")}).id
        server.process.kill()
    (tmp_path / "gate").touch()
    assert run_json(stage, "tasks", "wait", id)["result"] == EXPORTED


@pytest.mark.slow
def test_a_tasks_result_is_held_to_the_doors_budget(tmp_path):
    with connect("mcp", make_project(tmp_path, "doors.mcp.reply_bytes = 1000")) as door:
        code, message = refusal(door.result, door.submit("jobs_numbers", {"count": 2000}))
    assert (code, "project_read_reply" in message) == ("too_large", True)


def test_a_plain_call_imports_none_of_this(stage):
    command = [sys.executable, "-X", "importtime", "-m", "manydoor_cli", "tools", "call", "jobs_plain"]
    done = subprocess.run(
        command, cwd=stage.project, env=stage.env, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "manydoor._calls.call" in imported
    unwanted = ("huey", "manydoor._tasks", "cryptography", *SQLITE)
    parts = ("streams", "streaming", "delivery", "window", "questions", "_parking", "task", "form", "changes")
    own = [name for name in imported if name.startswith("manydoor") and name.rpartition(".")[2] in parts]
    assert own + [name for name in imported if name.startswith(unwanted)] == []
