"""What leaves a process by its other ways: stderr, signals, children and exit."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from manydoor import Failure
from manydoor.testing import Stage, connect
from tests.doors.project.guarded import SECRET
from tests.doors.projects import copy_project
from tests.waiting import eventually, is_gone

pytestmark = pytest.mark.slow

CONFIG = 'load = ["faults.py", "guarded.py"]\nlimits.grace_seconds = 1\n'


@pytest.fixture
def stage(tmp_path):
    return Stage(copy_project(tmp_path, CONFIG))


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except Failure as failure:
        return failure.code


def test_noise_reaches_stderr_and_secrets_do_not(stage):
    calls = [{"name": "faults_noisy"}, {"name": "guarded_leak", "arguments": {"way": "exception"}}]
    done = stage.run("tools", "batch", input="\n".join(map(json.dumps, calls)))
    noisy, leak = map(json.loads, done.stdout.splitlines())
    assert noisy == {"result": 1}
    for moment in ("at import", "in a call", "at exit"):
        assert f"raw noise {moment}" in done.stderr
    reference = leak["error"]["message"].partition("reference ")[2][:8]
    assert f"(reference {reference})\nTraceback" in done.stderr
    assert "printed postgres://app:[redacted]@db" in done.stderr
    assert "logged postgres://app:[redacted]@db" in done.stderr
    assert SECRET not in done.stderr


@pytest.mark.parametrize(("seconds", "answer"), [(0.3, "finished"), (60, "cancelled")])
def test_sigterm_drains_closes_state_and_leaves_no_child(stage, manydoor_door, seconds, answer):
    marker = stage.project / "busy"
    with connect(manydoor_door, stage) as door, ThreadPoolExecutor(1) as pool:
        door.list(
            "tool"
        )  # The SDK's client would otherwise list after its first call, when the door has closed.
        call = pool.submit(outcome, door.call, "faults_busy", {"seconds": seconds, "marker": str(marker)})
        eventually(marker.exists)
        server, child = map(int, marker.read_text().split())
        psutil.Process(server).terminate()
        # A single command has nothing else to wait for, so it cancels at once.
        assert call.result(20) == ("cancelled" if manydoor_door == "cli" else answer)
        eventually(lambda: is_gone(server) and is_gone(child))
    assert (stage.project / "closed").exists()


@pytest.mark.parametrize("isolate", ["false", "true"])
def test_ctrl_c_exits_130_and_leaves_no_child(stage, isolate):
    (stage.project / "manydoor.toml").write_text(f"{CONFIG}plugins.faults.isolate = {isolate}")
    marker = stage.project / "busy"
    words = ["tools", "call", "faults_busy", "--seconds", "60", "--marker", str(marker)]
    with subprocess.Popen([*stage.command, *words], env=stage.env, stderr=subprocess.DEVNULL) as process:
        eventually(marker.exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    eventually(lambda: all(map(is_gone, marker.read_text().split())))
    assert (stage.project / "closed").exists()


def test_workers_do_not_outlive_a_killed_parent(stage):
    (stage.project / "manydoor.toml").write_text(f"{CONFIG}plugins.faults.isolate = true")
    marker = stage.project / "busy"
    words = ["tools", "call", "faults_busy", "--seconds", "60", "--marker", str(marker)]
    with subprocess.Popen([*stage.command, *words], env=stage.env, stderr=subprocess.DEVNULL) as process:
        eventually(marker.exists)
        process.kill()
    eventually(lambda: all(map(is_gone, marker.read_text().split())))


def test_a_hundred_hung_tools_silence_nothing(tmp_path, manydoor_door):
    if manydoor_door not in ("grpc", "mcp", "mcp-legacy"):
        pytest.skip("This door's test client does not hold a hundred calls on one server.")
    stage = Stage(copy_project(tmp_path, CONFIG))
    with connect(manydoor_door, stage) as door, ThreadPoolExecutor(100) as pool:
        server = psutil.Process(door.call("faults_steps"))
        hung = [pool.submit(outcome, door.call, "faults_hang") for _ in range(100)]
        eventually(lambda: server.num_threads() > 100)
        try:
            assert "faults_hang" in {tool["name"] for tool in door.list("tool")}
            assert door.call("faults_noisy") == 1
        finally:
            server.terminate()
        assert {call.result(20) for call in hung} == {"cancelled"}
