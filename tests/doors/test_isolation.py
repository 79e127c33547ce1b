"""With `isolate = true`, a crash or an endless loop costs one call, on every installed door."""

import pytest

from tests.doors.projects import copy_project, refusal
from tests.waiting import eventually, is_gone


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    config = 'load = ["faults.py", "guarded.py"]\n[plugins]\nfaults.isolate = true\nguarded.isolate = true'
    return copy_project(tmp_path_factory.mktemp("isolation"), config)


def test_a_crash_costs_one_call_and_leaves_no_child(door, tmp_path):
    for how, cause in (("segfault", "Segmentation fault"), ("exit", "exit status 9")):
        code, message = refusal(door.call, "faults_die", {"how": how, "marker": str(tmp_path / "child")})
        assert code == "internal"
        assert cause in message
        eventually(lambda: is_gone((tmp_path / "child").read_text()))
    assert door.call("faults_noisy") == 1


def test_a_timeout_really_stops_a_loop(door, tmp_path):
    assert refusal(door.call, "faults_spin", {"marker": str(tmp_path / "pid")})[0] == "timeout"
    eventually(lambda: is_gone((tmp_path / "pid").read_text()))
    assert door.call("faults_child_reads") == "''"


def test_results_are_still_redacted_and_marked(door):
    answer = door.request("resource", "guarded://url", {})
    assert answer[:3] == ({"url": "postgres://app:[redacted]@db/shop"}, True, 1)
