"""Streams and tasks are the same on every installed door."""

import pytest

from manydoor import Failure
from tests.doors.projects import refusal
from tests.long_work.projects import EXPORTED, lines_of, make_project


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("long")).project


class Enough(Exception):
    pass


@pytest.mark.parametrize("tool", ["jobs_rows", "jobs_async_rows"])
def test_an_item_arrives_before_the_next_is_made(door, tmp_path, tool):
    gate = tmp_path / "gate"
    items = door.stream(tool, {"count": 3, "gate": str(gate)}, lambda item: gate.touch())
    assert items == door.call(tool, {"count": 3}) == [{"number": number, "note": ""} for number in range(3)]


def test_a_failure_arrives_after_the_items_before_it(door):
    items = []
    assert refusal(door.stream, "jobs_breaking", {"how": "failure"}, items.append) == (
        "not_found",
        "The source has gone.",
    )
    assert items == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["jobs_endless", "jobs_async_endless"])
def test_leaving_closes_the_generator(door, tmp_path, tool):
    def leave(item):
        raise Enough

    with pytest.raises(Enough):
        door.stream(tool, {"trace": str(tmp_path / "trace")}, leave)
    assert len(lines_of(tmp_path / "trace")) == 1


def test_a_secret_that_is_split_between_items_is_hidden(door):
    arguments = {"pieces": ["key ghp_16C7e42F292c69", "12E7710c838347Ae178B4a and more"], "pause": 0.05}
    assert door.stream("jobs_texts", arguments) == ["key [redacted]", "[redacted] and more"]


def test_a_caller_who_knows_nothing_of_tasks_waits(door):
    assert door.request("tool", "jobs_export", {"year": 2026})[:3] == (EXPORTED, False, 1)


@pytest.mark.slow
def test_a_task_is_detached_and_its_result_is_the_calls(door, tmp_path):
    gate = tmp_path / "gate"
    id = door.submit("jobs_export", {"year": 2026, "gate": str(gate)})
    gate.touch()
    assert door.result(id) == door.result(id) == EXPORTED
    assert refusal(door.result, door.submit("jobs_refuse")) == (
        "not_found",
        "No such year: password=[redacted]",
    )
    assert refusal(door.result, door.submit("jobs_refuse", {"bug": True}))[0] == "internal"
    assert refusal(door.submit, "jobs_export", {"year": "next"})[0] == "invalid_argument"
    assert refusal(door.submit, "jobs_wipe", {"table": "t"})[0] == "permission_denied"
    assert refusal(door.result, "0" * 24)[0] == "not_found"
    assert door.result(door.submit("jobs_batch")) == "done"


@pytest.mark.slow
def test_a_task_is_answered(door):
    id = door.submit("jobs_deploy")
    form = door.question(id)
    assert (form.message, list(form.schema["properties"])) == (
        "Release where?",
        ["region", "replicas", "day"],
    )
    with pytest.raises(Failure, match="region is required"):
        door.answer(id, {"replicas": 2})
    door.answer(id, {"region": "eu", "replicas": 2})
    door.answer(id, True)
    assert door.result(id) == "2 in eu"


@pytest.mark.slow
def test_a_task_is_cancelled(door, tmp_path):
    trace = tmp_path / "trace"
    id = door.submit("jobs_export", {"year": 1, "gate": str(tmp_path / "never"), "trace": str(trace)})
    lines_of(trace)
    door.cancel(id)
    assert refusal(door.result, id) == ("cancelled", f"The task {id} was cancelled.")
    assert lines_of(trace, 2)[1] == "cancelled"


def test_where_nobody_can_answer_the_tool_gets_a_clear_failure(door, tmp_path):
    code, message = refusal(door.call, "jobs_confirm", {"trace": str(tmp_path / "trace")})
    assert code == "failed"
    assert message.startswith("jobs_confirm asked 'Go on?', and got no answer. Nobody can be asked here.")
