"""A plugin announces that a resource changed, and its subscribers hear of it."""

import pytest

from manydoor.doors import ResourceWatch
from manydoor.testing import Harness
from tests.adapters.mcp.wire import HELLO, legacy, modern, piped
from tests.long_work.jobs import plugin
from tests.long_work.projects import make_project

TEA, CAKE = "jobs://stock/tea", "jobs://stock/cake"


def updated(pipe):
    message = pipe.receive()
    assert message["method"] == "notifications/resources/updated"
    return message["params"]["uri"]


def listen(pipe, *uris):
    acknowledged = pipe.ask(modern("subscriptions/listen", notifications={"resourceSubscriptions": uris}))
    return acknowledged["params"]["notifications"].get("resourceSubscriptions", [])


@pytest.mark.parametrize("can_write", [True, False])
def test_an_announcement_is_heard_once_and_only_for_its_uri(tmp_path, can_write):
    if not can_write:
        (tmp_path / ".manydoor").write_text("This is no folder.")
    watch = ResourceWatch(tmp_path.resolve())
    watch.add([TEA])
    with Harness(plugin, root=tmp_path) as jobs:
        jobs.call("jobs_sell", {"item": "cake"})
        assert watch.changed() == []
        jobs.call("jobs_sell", {"item": "tea"})
        assert (watch.changed(), watch.changed()) == ([TEA], [])


@pytest.mark.slow
@pytest.mark.parametrize("config", ["", "plugins.jobs.isolate = true"])
def test_a_subscriber_hears_of_a_shell_command_and_of_a_task(tmp_path, config):
    stage = make_project(tmp_path, config)
    with piped(stage) as pipe:
        assert listen(pipe, TEA, CAKE) == [TEA, CAKE]
        stage.run("tools", "call", "jobs_sell", "--item", "cake")
        assert updated(pipe) == CAKE
        stage.run("tools", "call", "jobs_restock", "--item", "tea")
        assert updated(pipe) == TEA


def test_a_client_of_the_handshake_era_hears_of_its_own_subscription_alone(tmp_path):
    stage = make_project(tmp_path)
    with piped(stage) as pipe:
        pipe.ask(legacy("initialize", **HELLO))
        pipe.ask(legacy("notifications/initialized", None), legacy("resources/subscribe", uri=TEA))
        pipe.ask(legacy("tools/call", name="jobs_sell", arguments={"item": "cake"}))
        stage.run("tools", "call", "jobs_sell", "--item", "tea")
        assert updated(pipe) == TEA
        assert pipe.finish() == []


@pytest.mark.slow
def test_a_caller_who_may_not_read_a_resource_cannot_listen_to_it(tmp_path):
    with piped(make_project(tmp_path, 'doors.mcp.deny = ["jobs_stock"]')) as pipe:
        assert listen(pipe, TEA, "jobs://later") == ["jobs://later"]
