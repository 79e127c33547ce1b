import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.operating.wire import BOTH, DOORS, Refused, call, ran, stage_in
from tests.waiting import ends, eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Workers need Linux.")]


def workers(server):
    return {child.pid for child in psutil.Process(server.process.pid).children()}


def all_answer(server, door):
    seen = set()
    return eventually(lambda: seen.add(call(server, door, "pid")) or seen == workers(server))


def test_workers_share_ports_and_a_token_are_replaced_and_drain(tmp_path):
    stage = stage_in(tmp_path, "[limits]\ngrace_seconds = 30", MANYDOOR_TOKEN="")
    with stage.serve("--workers", "2", *BOTH) as server, ThreadPoolExecutor(6) as pool:
        (file,) = map(Path, re.findall(r"the token is in (.*)", server.log.read_text()))
        server = server._replace(token=file.read_text())
        first = workers(server)
        assert len(first) == 2
        assert all(all_answer(server, door) for door in DOORS)

        rival = stage.run("serve", "--workers", "2", f"grpc={server.addresses['grpc']}")
        assert (rival.returncode, rival.stderr.count("already in use")) == (7, 1)

        os.kill(min(first), signal.SIGKILL)
        assert eventually(lambda: "is ready" in server.log.read_text())
        second = workers(server)
        assert (len(second), second & first) == (2, {max(first)})
        assert all(all_answer(server, door) for door in DOORS)

        jobs = {f"{door}-{number}": door for door in DOORS for number in range(3)}
        replies = [pool.submit(call, server, door, "work", job=job, until="go") for job, door in jobs.items()]
        assert eventually(lambda: len(ran(tmp_path)) == len(jobs))
        # As a terminal or systemd does, to every process at once.
        for pid in (server.process.pid, *second):
            os.kill(pid, signal.SIGTERM)
        assert eventually(lambda: not any(map(listening, second)))
        (tmp_path / "go").touch()
        assert [reply.result() for reply in replies] == list(jobs)
        assert server.process.wait(30) == 0
        assert not any(map(psutil.pid_exists, second))
        assert not file.exists()
        log = server.log.read_text()
        assert (log.count("listening on"), log.count("starting another")) == (2, 1)


def listening(pid):
    try:
        return any(one.status == psutil.CONN_LISTEN for one in psutil.Process(pid).net_connections())
    except psutil.NoSuchProcess:
        return False


def test_sigterm_to_the_supervisor_alone_drains_its_workers(tmp_path):
    with stage_in(tmp_path).serve("--workers", "2", BOTH[0]) as server, ThreadPoolExecutor() as pool:
        pids, reply = workers(server), pool.submit(call, server, "grpc", "work", job="slow", until="go")
        assert eventually(lambda: ran(tmp_path))
        server.process.terminate()
        assert eventually(lambda: workers(server) != pids)
        (tmp_path / "go").touch()
        assert (reply.result(), server.process.wait(30)) == ("slow", 0)


def test_no_worker_outlives_a_killed_supervisor_even_if_its_loop_is_blocked(tmp_path):
    stage = stage_in(tmp_path, "[limits]\ngrace_seconds = 0.1")
    with stage.serve("--workers", "2", BOTH[0]) as server, ThreadPoolExecutor() as pool:
        pids = workers(server)
        pool.submit(call, server, "grpc", "block")
        assert eventually((tmp_path / "blocked").exists)
        server.process.kill()
        assert all(map(ends, pids))


@pytest.mark.parametrize(("door", "why"), [("grpc=unix:s", "Unix socket"), ("mcp", "standard input")])
def test_what_cannot_be_shared_is_refused(tmp_path, door, why):
    done = stage_in(tmp_path).run("serve", "--workers", "2", door)
    assert (done.returncode, done.stderr.count(why)) == (2, 1)
    assert "--workers" in done.stderr


@pytest.mark.slow
def test_the_rate_limit_holds_for_each_caller_across_workers_and_doors(tmp_path):
    def outcome(server, door):
        try:
            call(server, door, "who")
        except Refused as refusal:
            return str(refusal).partition(":")[0]
        return "ok"

    config = '[access]\ncalls_per_minute = 1\ntokens.other = { env = "OTHER" }'
    with stage_in(tmp_path, config, OTHER="other-value").serve("--workers", "2", *BOTH) as server:
        for token in (server.token, "other-value"):
            outcomes = [outcome(server._replace(token=token), door) for door in DOORS * 10]
            assert outcomes == ["ok"] + ["RESOURCE_EXHAUSTED"] * 19
