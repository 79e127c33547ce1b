"""Runs functions so that none can take the process with it, and knows which calls are in flight."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import takewhile
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from manydoor._catalog.capability import Capability
from manydoor._model.config import Limits
from manydoor._model.context import Context
from manydoor._model.errors import Failure
from manydoor._model.gathering import closing_generator, gather, gather_on_loop
from manydoor._runtime.deadline import Deadline
from manydoor._runtime.django import await_as_request
from manydoor._runtime.encoding import encode_here
from manydoor._runtime.metering import DROPPED, NOT_STARTED, Meter
from manydoor._runtime.state import States
from manydoor._runtime.threads import Outcome, Threads, settle, unwrap

if TYPE_CHECKING:
    from manydoor._runtime.streams import ItemBuffer

_PLAIN_TYPES = frozenset({dict, list, str, int, float, bool, type(None)})
_POLL_SECONDS = 0.01
_SECONDS_TO_SEND_REPLIES = 0.05
_SECONDS_TO_NOTICE_CANCELLATION = 0.5


class Runner:
    """Runs sync functions on threads and async ones in tasks, and gives them their state."""

    def __init__(self, limits: Limits, states: States) -> None:
        self._limits = limits
        self.states = states
        """The plugins' shared state."""
        self._threads = Threads(limits.threads, limits.queue_seconds)
        self._tasks: set[asyncio.Task[None]] = set()
        self._deadlines: set[Deadline] = set()  # One for each call in flight.
        self._finished = 0
        self.aborted = False
        """Whether the calls in flight were ended for a shutdown. No more are admitted."""
        self.abandoned = False
        """Whether any call ended before its function did."""

    def admit(self, deadline: Deadline) -> None:
        """Count a call as in flight. A shutdown ends it by bringing `deadline` forward.

        Raises:
            Failure: `unavailable`, past `limits.calls` or in a shutdown.
        """
        if self.aborted:
            raise Failure("The server is shutting down. Try again.", "unavailable")
        if len(self._deadlines) >= self._limits.calls:
            message = f"{self._limits.calls} calls are in flight. Try again later, or raise limits.calls."
            raise Failure(message, "unavailable")
        self._deadlines.add(deadline)

    def release(self, deadline: Deadline) -> None:
        """Count an admitted call as ended."""
        self._deadlines.remove(deadline)
        self._finished += 1
        self.abandoned |= deadline.has_passed

    async def supply(self, capability: Capability, context: Context) -> dict[str, Any]:
        """Return the context, settings and state that the function takes. Raises what an opener raises."""
        return await self.states.supply(capability.plugin, capability.needs, context)

    async def run(
        self,
        capability: Capability,
        values: dict[str, Any],
        context: Context,
        encode: bool,
        meter: Meter | None = None,
    ) -> Any:
        """Call a capability's function with `values`, and return its result.

        With `encode`, a sync function's result is encoded on its thread, since a lazy one may query or block.
        `meter` counts the result against `limits.bytes_in_flight`.

        Raises:
            Exception: Whatever the function raised. A `SystemExit` or the like is the cause of a `Crash`.
            Failure: No thread or room came free in time, or an iterator's items passed the size limit.
        """
        if capability.needs:
            values = values | await self.supply(capability, context)
        if capability.has_call_state:
            return await self._with_call_state(values, partial(self._run, capability, context, encode, meter))
        return await self._run(capability, context, encode, meter, values)

    async def _run(
        self,
        capability: Capability,
        context: Context,
        encode: bool,
        meter: Meter | None,
        values: dict[str, Any],
    ) -> Any:
        call = _bound(capability, values, context)
        if capability.yields_async:
            call = partial(gather_on_loop, call, self._limits)
        while True:
            if not capability.is_async:
                result = await self._threads.run(self._call_sync, call, capability, context, encode, meter)
            else:
                result = await self._in_task(partial(meter.call_async, call) if meter else call)
            if meter is None or result is not NOT_STARTED:
                break
            await meter.wait_to_start()
        if meter and meter.has_large_result:
            await meter.settle(result)
        if type(result) is CoroutineType and not capability.is_async:
            return await self._in_task(lambda: result)  # From a sync decorator round an async function.
        return result

    async def stream(
        self, capability: Capability, values: dict[str, Any], context: Context, buffer: "ItemBuffer"
    ) -> list[Any]:
        """Like `run`, but put a generator's items into `buffer`, and return an empty list."""
        values = values | await self.supply(capability, context)
        fill = partial(self._fill, capability, context, buffer)
        await (self._with_call_state(values, fill) if capability.has_call_state else fill(values))
        return []

    async def _fill(
        self, capability: Capability, context: Context, buffer: "ItemBuffer", values: dict[str, Any]
    ) -> None:
        call = _bound(capability, values, context)
        if capability.is_async:
            await self._in_task(partial(buffer.fill_on_loop, call))
        else:
            await self._threads.run(buffer.fill, call)

    async def _with_call_state(
        self, values: dict[str, Any], run: Callable[[dict[str, Any]], Awaitable[Any]]
    ) -> Any:
        from manydoor._runtime.call_state import with_call_state

        return await self._in_task(partial(with_call_state, values, run, self._threads))

    async def drain(self) -> None:
        """Wait while calls keep finishing; after a grace period in which none does, end the rest."""
        loop = asyncio.get_running_loop()
        grace_seconds = self._limits.grace_seconds
        give_up_at = loop.time() + grace_seconds
        while self._deadlines and not self.aborted and loop.time() < give_up_at:
            finished_before = self._finished
            await asyncio.sleep(_POLL_SECONDS)
            if self._finished > finished_before:
                give_up_at = loop.time() + grace_seconds
        if self._deadlines:
            self.abort()
            await asyncio.sleep(_SECONDS_TO_SEND_REPLIES)

    def abort(self) -> None:
        """End every call in flight as `cancelled`."""
        self.aborted = True
        for deadline in self._deadlines:
            deadline.move(0)

    async def close(self) -> None:
        """Give cancelled functions a moment to notice, before their state closes under them."""
        for _ in range(round(_SECONDS_TO_NOTICE_CANCELLATION / _POLL_SECONDS)):
            if not (self._tasks or self._threads.busy):
                break
            await asyncio.sleep(_POLL_SECONDS)
        self._threads.close()

    def reopen(self) -> bool:
        """Admit calls again after `close`. Returns False, and does not, if a function is still running."""
        if self._tasks or self._threads.busy:
            return False
        self.aborted = self.abandoned = False
        return True

    async def _in_task(self, call: Callable[[], Awaitable[Any]]) -> Any:
        """Await `call()` in a task of its own, so that it cannot hold up the reply once it is cancelled."""
        outcome: Outcome = asyncio.get_running_loop().create_future()

        async def perform() -> None:
            try:
                settle(outcome, await await_as_request(call), None)
            except BaseException as error:
                settle(outcome, None, error)

        task = asyncio.create_task(perform())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            return unwrap(*await outcome)
        finally:
            task.cancel()

    def _call_sync(
        self,
        call: Callable[[], Any],
        capability: Capability,
        context: Context,
        encode: bool,
        meter: Meter | None,
    ) -> Any:
        """Do all that may block: make the call, exhaust an iterator that it returns, and encode."""
        if meter and meter.must_wait():
            return NOT_STARTED
        result = call()
        if type(result) not in _PLAIN_TYPES and isinstance(result, Iterator):
            with closing_generator(result):
                result = gather(takewhile(lambda _: not context.cancelled, result), self._limits)
        if meter:  # Before encoding, for which many large results may be waiting their turn.
            result = meter.count(result)
        if encode and result is not DROPPED and type(result) is not CoroutineType:
            results = [result]
            del result
            return encode_here(capability, results)
        return result


def _bound(capability: Capability, values: dict[str, Any], context: Context) -> Callable[[], Any]:
    """A function with its arguments."""
    if not capability.declaration.typed:
        return partial(capability.function, values, context)
    if not capability.positional:
        return partial(capability.function, **values)
    keywords = dict(values)
    positional = [keywords.pop(name) for name in capability.positional]
    return partial(capability.function, *positional, **keywords)
