"""The budget's rules, and how a call's result is counted."""

import asyncio
import random

import pytest

from manydoor import App, Failure, Plugin
from manydoor.doors import Budget, Hold, Limits, current_hold

MB = 1_000_000
LIMITS = Limits(message_bytes=MB, bytes_in_flight=2 * MB)


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_messages_gets_through_within_the_bound(seed):
    chance, budget, holds, peaks = random.Random(seed), Budget(LIMITS), [], []

    async def exchange():
        hold = Hold(budget, chance.choice("abc"))
        holds.append(hold)
        try:
            for is_reply in (False, True):
                await hold.reserve(chance.randrange(MB), is_reply=is_reply)
                peaks.append(sum(hold.size for hold in holds))
                for _ in range(chance.randrange(4)):
                    await asyncio.sleep(0)
        finally:
            hold.close()

    async def scenario():
        tasks = [asyncio.create_task(exchange()) for _ in range(60)]
        for task in chance.sample(tasks, 10):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks)
        return [task.result() for task in tasks if not task.cancelled()]

    assert len(asyncio.run(scenario())) >= 50
    assert MB < max(peaks) <= LIMITS.bytes_in_flight + 2 * LIMITS.message_bytes
    assert not any(hold.size for hold in holds)
    assert not budget.is_contended


def test_a_message_larger_than_the_budget_passes_alone():
    async def scenario():
        budget = Budget(LIMITS._replace(message_bytes=9 * MB, queue_seconds=0.01))
        first, second = Hold(budget, "a"), Hold(budget, "a")
        await first.reserve(9 * MB)
        with pytest.raises(Failure, match=r"limits\.bytes_in_flight"):
            await second.reserve(MB)
        first.close()
        await second.reserve(9 * MB)

    asyncio.run(scenario())


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("read_only", [False, True])
def test_results_that_find_no_room(tmp_path, read_only, is_async):
    """Twelve calls overshoot at once. Four fit the backlog, and a later one does not run."""
    plugin, runs = Plugin("big"), []
    together = asyncio.Barrier(12)

    async def in_task(size: int) -> str:
        runs.append(size)
        if size == MB:
            await together.wait()
        return "x" * size

    def on_thread(size: int) -> str:
        return asyncio.run_coroutine_threadsafe(in_task(size), loop).result()

    plugin.tool(name="make", read_only=read_only)(in_task if is_async else on_thread)
    limits = "message_bytes = 1_100_000\nbytes_in_flight = 1_000_000\nqueue_seconds = 0.1"
    (tmp_path / "manydoor.toml").write_text(f"[limits]\n{limits}")

    async def call(app, size=MB):
        hold = Hold(app.budget, "a")
        current_hold.set(hold)
        try:
            await app.gateway().request("tool", "big_make", {"size": size})
        except Failure as failure:
            return failure
        finally:
            hold.close()

    async def scenario():
        async with App(tmp_path, plugins=[plugin], installed=False) as app:
            unread = Hold(app.budget, "a")
            await unread.reserve(MB, is_reply=True)
            calls = [asyncio.create_task(call(app)) for _ in range(12)]
            completed = asyncio.as_completed(calls)
            for _ in range(12 if read_only else 8):
                await next(completed)
            late = await call(app)
            unread.close()
            for outcome in completed:
                await outcome
            return late, [task.result() for task in calls]

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        late, outcomes = runner.run(scenario())
    codes = sorted(failure.code if failure else "ok" for failure in outcomes)
    assert (late.code, len(runs)) == ("unavailable", 12)
    if read_only:
        assert codes == ["unavailable"] * 12
    else:
        assert codes == ["ok"] * 4 + ["too_large"] * 8
        assert all("ran and its changes stand" in failure.message for failure in outcomes if failure)
