"""Tasks in a store that machines share, on real Redis and PostgreSQL."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from manydoor import App
from tests.databases import find_program, free_port, running
from tests.doors.projects import refusal
from tests.long_work.projects import EXPORTED, lines_of, make_project
from tests.soak.tasks import soak
from tests.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(params=["redis_server", "postgresql"])
def url(request):
    return request.getfixturevalue(request.param).url


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("MANYDOOR_SECRET", "shared by the fronts and the workers")


def sharing(folder, url, lease_seconds=30):
    settings = f'url = "{url}"\nname = "test_{os.urandom(4).hex()}"\nlease_seconds = {lease_seconds}'
    return make_project(folder, f"limits.grace_seconds = 0.2\n[tasks]\n{settings}")


@contextmanager
def worker(stage, **variables):
    with subprocess.Popen([*stage.command, "tasks", "work"], env=stage.env | variables) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_task_waits_for_a_worker_and_is_answered_and_cancelled(tmp_path, url):
    stage = sharing(tmp_path, url)
    with App(tmp_path) as front:
        export, deploy = front.submit("jobs_export", {"year": 2026}).id, front.submit("jobs_deploy").id
        dropped = front.submit("jobs_export", {"year": 1, "trace": str(tmp_path / "trace")}).id
        assert front.tasks.cancel(dropped).status == "cancelled"
        eventually(lambda: "No worker is running" in (front.tasks.get(export).note or ""))
        with worker(stage):
            assert front.result(export) == EXPORTED
            eventually(lambda: front.tasks.get(deploy).questions)
            front.tasks.answer(deploy, {"region": "eu"})
            eventually(lambda: front.tasks.get(deploy).questions)
            assert front.tasks.cancel(deploy).id == deploy
            assert refusal(front.result, deploy)[0] == "cancelled"
        assert [task.id for task in front.tasks.list()] == [dropped, deploy, export]
    assert not (tmp_path / "trace").exists()
    assert not (tmp_path / ".manydoor").exists()


def test_a_worker_that_is_told_to_stop_hands_its_tasks_back_at_once(tmp_path, redis_server):
    stage = sharing(tmp_path, redis_server.url)
    gate, once, again = (str(tmp_path / name) for name in ("gate", "once", "again"))
    with App(tmp_path) as front:
        plain = front.submit("jobs_export", {"year": 1, "gate": gate, "trace": once}).id
        idempotent = front.submit("jobs_rebuild", {"gate": gate, "trace": again}).id
        with worker(stage) as first:
            lines_of(tmp_path / "once"), lines_of(tmp_path / "again")
            first.terminate()
            assert first.wait(20) == 0
        assert [front.tasks.get(id).status for id in (plain, idempotent)] == ["interrupted", "queued"]
        (tmp_path / "gate").touch()
        with worker(stage):
            assert front.result(idempotent) == 2


def test_a_worker_that_was_taken_for_dead_cannot_change_the_outcome(tmp_path, redis_server):
    stage = sharing(tmp_path, redis_server.url, lease_seconds=2)
    with App(tmp_path) as front, worker(stage) as frozen:
        id = front.submit("jobs_export", {"year": 1, "gate": "never", "trace": str(tmp_path / "trace")}).id
        lines_of(tmp_path / "trace")
        frozen.send_signal(signal.SIGSTOP)
        assert refusal(front.result, id)[0] == "unavailable"
        frozen.send_signal(signal.SIGCONT)
        assert lines_of(tmp_path / "trace", 2)[1] == "cancelled"
        assert front.result(front.submit("jobs_batch").id) == "done"
        assert front.tasks.get(id).status == "interrupted"


def test_a_worker_with_another_key_runs_nothing(tmp_path, redis_server):
    stage = sharing(tmp_path, redis_server.url)
    with App(tmp_path) as front, worker(stage, MANYDOOR_SECRET="another"):
        assert "the same MANYDOOR_SECRET" in refusal(front.call, "jobs_export", {"year": 1})[1]


def own_redis(folder):
    """The URL of a Redis that keeps its data, and what runs it for a block."""
    port = free_port()
    options = f"--bind 127.0.0.1 --port {port} --appendonly yes --requirepass s3cr3tXy".split()
    command = [find_program("redis-server"), *options]
    return f"redis://:s3cr3tXy@127.0.0.1:{port}", partial(running, command, folder, ready="Ready to accept")


def test_a_call_that_waits_outlasts_an_outage_of_the_store(tmp_path):
    url, redis = own_redis(tmp_path)
    stage = sharing(tmp_path, url)
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    arguments = {"year": 2026, "gate": str(gate), "trace": str(trace)}
    with ThreadPoolExecutor() as pool, App(tmp_path) as front, ExitStack() as later:
        with redis():
            later.enter_context(worker(stage))
            call = pool.submit(front.call, "jobs_export", arguments)
            lines_of(trace)
        gate.touch()
        code, message = refusal(front.submit, "jobs_batch")
        assert (code, "s3cr3tXy" in message) == ("unavailable", False)
        with redis():
            assert call.result() == EXPORTED


def test_a_long_outage_ends_the_wait_and_not_the_task(tmp_path):
    url, redis = own_redis(tmp_path)
    stage = sharing(tmp_path, url, lease_seconds=3)
    gate, trace = tmp_path / "gate", tmp_path / "trace"
    arguments = {"year": 2026, "gate": str(gate), "trace": str(trace)}
    with ThreadPoolExecutor() as pool, App(tmp_path) as front, ExitStack() as later:
        with redis():
            later.enter_context(worker(stage))
            call = pool.submit(refusal, front.call, "jobs_export", arguments)
            lines_of(trace)
            (task,) = front.tasks.list()
        code, message = call.result()
        assert (code, f"The task {task.id} may still run" in message) == ("unavailable", True)
        with redis():
            eventually(front.task_service.queue.heartbeats.has_any)
            gate.touch()
            assert front.result(task.id) == EXPORTED


@pytest.mark.timeout(300)
def test_every_accepted_task_ends_once_while_processes_are_killed(tmp_path, url):
    statuses, kills = soak(url, 2000, tmp_path)
    assert statuses["completed"] + statuses["interrupted"] >= 2000
    assert statuses["interrupted"] + statuses["started again"] > 0
    assert min(kills["fronts"], kills["workers"]) >= 2
