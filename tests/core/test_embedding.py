"""The Python API: hooks, settings, state, limits and telemetry of the call path, with no door."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from manydoor import App, Ask, Caller, Channel, Config, Context, Failure, Plugin, Rules, hookimpl
from manydoor._model.config import DoorConfig
from manydoor.doors import Limits
from manydoor.testing import Harness
from tests.doors.project import faults, guarded, kinds
from tests.doors.projects import refusal
from tests.waiting import eventually


class Settings(BaseModel):
    greeting: str = "hi"


class Pool(list):
    pass


class Client(list):
    pass


def embed(root, *plugins, hooks=(), **config):
    return App(Config(root, **config), plugins=plugins, hooks=hooks, installed=False)


def test_state_opens_once_and_closes_in_reverse():
    plugin, events = Plugin("shop", settings=Settings), []

    @plugin.state
    @contextmanager
    def pool(settings: Settings) -> Iterator[Pool]:
        events.append("open pool")
        if len(events) == 1:
            raise Failure("Not up yet.", "unavailable")
        yield Pool([settings.greeting])
        events.append("close pool")

    @plugin.state
    async def client(pool: Pool) -> AsyncIterator[Client]:
        yield Client(pool)
        events.append("close client")

    @plugin.tool
    def greet(name: str, /, client: Client) -> str:
        return f"{client[0]} {name}"

    with Harness(plugin, settings={"greeting": "yo"}) as harness, ThreadPoolExecutor(8) as threads:
        assert list(harness.list("tool")[0]["input_schema"]["properties"]) == ["name"]
        assert events == []
        assert refusal(harness.call, "shop_greet", {"name": "a"}) == ("unavailable", "Not up yet.")
        assert set(threads.map(lambda _: harness.call("shop_greet", {"name": "a"}), range(16))) == {"yo a"}
    assert events == ["open pool", "open pool", "close client", "close pool"]
    with Harness(plugin, settings={"greting": "yo"}) as harness:
        assert (
            "[plugins.shop]: greting is unknown. Did you mean greeting?"
            in refusal(harness.call, "shop_greet")[1]
        )


def test_the_harness_answers_and_keeps_progress_and_logs(tmp_path):
    with Harness(guarded.plugin, answers={"name": "Ada"}, approve=True) as harness:
        assert harness.call("guarded_greet") == "hi Ada"
        assert harness.call("guarded_prune") == "pruned"
        hidden = harness.call("guarded_leak", {"way": "text"})
        assert (harness.progress, harness.logs) == ([(1, None, hidden)], [("warning", hidden)])
    with Harness(guarded.plugin) as harness:
        assert refusal(harness.call, "guarded_prune")[0] == "permission_denied"


def test_a_flood_of_progress_is_thinned_and_always_advances():
    plugin = Plugin("shop")

    @plugin.tool
    def flood(ctx: Context) -> None:
        for done in (2, 1, *range(50_001)):
            ctx.progress(done, 50_000)

    with Harness(plugin) as harness:
        harness.call("shop_flood")
    done = [report[0] for report in harness.progress]
    assert done == sorted(set(done))
    assert (done[0], done[-1]) == (2, 50_000)
    assert len(done) < 5000


def test_field_defaults_aliases_and_asks_mix():
    plugin = Plugin("shop")

    @plugin.tool
    def send(
        sender: Annotated[str, Field(alias="from"), Ask("From whom?")],
        size: int = Field(3, le=5, description="Big."),
    ) -> list[str | int]:
        return [sender, size]

    with Harness(plugin, answers={"from": "Ada"}) as harness:
        assert harness.call("shop_send") == ["Ada", 3]
        assert harness.call("shop_send", {"from": "Bo", "size": 5}) == ["Bo", 5]
        assert refusal(harness.call, "shop_send", {"size": 6})[0] == "invalid_argument"


def test_hooks_wrap_calls_and_add_rules(tmp_path):
    class Doubler:
        @hookimpl
        async def manydoor_wrap_call(self, call, proceed):
            if call.arguments.get("a") == 13:
                raise Failure("Unlucky.", "permission_denied")
            return await proceed() * 2

        @hookimpl
        def manydoor_redaction_rules(self):
            return Rules(patterns=[r"ACME-\d"])

    class Outermost:
        @hookimpl(tryfirst=True)
        async def manydoor_wrap_call(self, proceed):
            result = await proceed()
            return "wrong" if result == 4 else result

    with embed(tmp_path, kinds.plugin, hooks=[Outermost(), Doubler()]) as app:
        assert app.call("kinds_add", {"a": "1"}) == 6
        assert refusal(app.call, "kinds_add", {"a": "13"}) == ("permission_denied", "Unlucky.")
        assert refusal(app.call, "kinds_add", {"a": 0})[0] == "internal"
        assert app.call("kinds_text", {"value": "ACME-1 "}) == "[redacted] [redacted] "


def test_a_read_only_door_and_a_narrow_caller(tmp_path):
    with embed(tmp_path, kinds.plugin, guarded.plugin, doors={"python": DoorConfig(read_only=True)}) as app:
        gateway, caller = app.gateway(), Caller("ci", ("kinds_*",))
        assert [spec.name for spec in gateway.specs("tool", caller)] == ["kinds_add", "kinds_text"]
        assert gateway.instructions(caller) == "kinds: Use to try each kind of value."
        assert "read_only" in refusal(app.call, "kinds_nothing")[1]
        assert app.read("kinds://read%20me") == "Read me."
        assert (
            refusal(app.wait, gateway.request("tool", "guarded_login", {}, Channel(caller)))[0]
            == "permission_denied"
        )


def test_full_threads_and_a_full_queue_refuse_and_recover(tmp_path):
    plugin, release, entered = Plugin("shop"), threading.Event(), []

    @plugin.tool
    def block(ctx: Context) -> None:
        entered.append(ctx)
        release.wait(30)

    async def main():
        async with embed(tmp_path, plugin, limits=Limits(calls=3, threads=2, queue_seconds=0.05)) as app:
            gateway = app.gateway()
            gateway.spec("tool", "shop_block")
            calls = [asyncio.create_task(gateway.request("tool", "shop_block", {})) for _ in range(4)]
            waited, refused = await asyncio.gather(*calls[2:], return_exceptions=True)
            assert (waited.code, refused.code) == ("unavailable", "unavailable")
            assert ("limits.threads" in waited.message, "limits.calls" in refused.message) == (True, True)
            await app.in_thread(eventually, lambda: len(entered) == 2)
            calls[0].cancel()
            await asyncio.wait(calls[:1])
            assert sorted(ctx.cancelled for ctx in entered) == [False, True]
            release.set()
            await calls[1]
            await gateway.request("tool", "shop_block", {})
            assert len(entered) == 3

    asyncio.run(main())


def test_a_capability_added_at_run_time_is_announced(tmp_path):
    plugin, changes = Plugin("shop"), []
    with embed(tmp_path, plugin) as app:
        assert app.gateway().specs("tool") == []
        app.on_change(lambda: changes.append(1))
        plugin.tool(name="late")(lambda: 1)
        assert (app.call("shop_late"), changes) == (1, [1])
        plugin.remove("tool", "late")
        assert refusal(app.call, "shop_late")[0] == "not_found"
    assert plugin.watchers == []


def test_progress_and_cancellation_flow_through_isolation(tmp_path):
    reports = []
    config = Config(tmp_path, plugins={"faults": {"isolate": True}})
    with App(config, load=[faults.__file__], installed=False) as app:
        channel = Channel(progress=lambda *report: reports.append(report))
        worker = app.wait(app.gateway().request("tool", "faults_steps", {}, channel)).value
        assert reports == [(step, 3, f"step {step}") for step in (1, 2, 3)]
        assert app.call("faults_steps") == worker
        assert refusal(app.call, "faults_slow", {"marker": str(tmp_path / "told")})[0] == "timeout"
        eventually((tmp_path / "told").exists)
        assert app.call("faults_steps") != worker


@pytest.mark.parametrize("error", [ValueError("no"), Failure("no", "not_found")])
def test_a_lone_error_is_taken_out_of_its_task_group(error):
    plugin = Plugin("shop")

    @plugin.tool
    async def grouped() -> None:
        raise ExceptionGroup("tasks", [error])

    with Harness(plugin) as harness:
        assert refusal(harness.call, "shop_grouped")[1].split()[-1] == (
            "no" if isinstance(error, Failure) else "stderr."
        )
