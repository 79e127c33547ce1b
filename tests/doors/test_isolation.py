"""With `isolate = true`, a crash or an endless loop costs one call, on every installed door."""

import pytest

from manydoor.testing import Stage
from tests.core.installing import plugin_source
from tests.doors.projects import copy_project, refusal
from tests.waiting import eventually, is_gone


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    config = 'load = ["faults.py", "guarded.py"]\n[plugins]\nfaults.isolate = true\nguarded.isolate = true'
    return copy_project(tmp_path_factory.mktemp("isolation"), config)


@pytest.mark.slow
def test_a_crash_costs_one_call_and_leaves_no_child(door, tmp_path):
    for how, cause in (("segfault", "Segmentation fault"), ("exit", "exit status 9")):
        code, message = refusal(door.call, "faults_die", {"how": how, "marker": str(tmp_path / "child")})
        assert code == "internal"
        assert cause in message
        eventually(lambda: is_gone((tmp_path / "child").read_text()))
    assert door.call("faults_noisy") == 1


@pytest.mark.slow
def test_a_timeout_really_stops_a_loop(door, tmp_path):
    assert refusal(door.call, "faults_spin", {"marker": str(tmp_path / "pid")})[0] == "timeout"
    eventually(lambda: is_gone((tmp_path / "pid").read_text()))
    assert door.call("faults_child_reads") == "''"


def test_results_are_still_redacted_and_marked(door):
    answer = door.request("resource", "guarded://url", {})
    assert answer[:3] == ({"url": "postgres://app:[redacted]@db/shop"}, True, 1)


@pytest.mark.slow
def test_a_worker_can_mark_one_result_as_untrusted(tmp_path):
    tool = "def fetch(ctx: Context) -> str:\n    ctx.untrusted = True\n    return 'text'"
    (tmp_path / "web.py").write_text("from manydoor import Context\n" + plugin_source("web", tool))
    (tmp_path / "manydoor.toml").write_text('load = ["web.py"]\nplugins.web.isolate = true')
    done = Stage(tmp_path).run("--format", "json", "tools", "call", "web_fetch")
    assert done.stdout == '{"result":"text","untrusted":true}\n'
