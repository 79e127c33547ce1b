"""Opens the state that is declared with `per_call=True`, and closes it when the function ends."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from manydoor._catalog.needs import Opener
from manydoor._runtime.state import Unopened, manager_of, own_thread
from manydoor._runtime.threads import Threads

Values = dict[str, Any]


async def with_call_state(values: Values, run: Callable[[Values], Awaitable[Any]], threads: Threads) -> Any:
    """Await `run`, with an open piece of state in the place of each `Unopened` among `values`.

    What `run` raises is raised at each opener's `yield`. An opener may raise something else in its place,
    but cannot swallow it, since the call would have no result.
    """
    async with contextlib.AsyncExitStack() as stack:
        try:
            return await run(await _Openings(stack, threads).open_all(values))
        except BaseException as error:
            swallowed = error
            raise
    raise swallowed


class _Openings:
    """Opens each piece once, however many parameters take it."""

    def __init__(self, stack: contextlib.AsyncExitStack, threads: Threads) -> None:
        self._stack = stack
        self._threads = threads
        self._opened: dict[Opener, Any] = {}

    async def open_all(self, values: Values) -> Values:
        ready = dict(values)
        for name, value in values.items():
            if type(value) is Unopened:
                if value.opener not in self._opened:
                    given = await self.open_all(value.given)
                    self._opened[value.opener] = await self._open(value.opener, given)
                ready[name] = self._opened[value.opener]
        return ready

    async def _open(self, opener: Opener, given: Values) -> Any:
        inner = inspect.unwrap(opener)
        if inspect.iscoroutinefunction(inner):
            return await opener(**given)
        if inspect.isasyncgenfunction(inner):
            return await self._stack.enter_async_context(manager_of(opener, given))
        if inspect.isgeneratorfunction(inner):
            return await self._stack.enter_async_context(_on_one_thread(manager_of(opener, given)))
        return await self._threads.run(partial(opener, **given))


@contextlib.asynccontextmanager
async def _on_one_thread(manager: contextlib.AbstractContextManager[Any]) -> AsyncIterator[Any]:
    """Leaving must not wait for a thread of the pool, all of which may be waiting for what it releases."""
    with contextlib.closing(own_thread()) as thread:
        entering = asyncio.create_task(thread.run(manager.__enter__))
        try:
            yield await asyncio.shield(entering)
        except BaseException as error:
            await entering  # If the call was cancelled meanwhile, what opens late must close all the same.
            await _to_the_end(thread.run(manager.__exit__, type(error), error, error.__traceback__))
            raise
        await _to_the_end(thread.run(manager.__exit__, None, None, None))


async def _to_the_end(step: Awaitable[Any]) -> None:
    """Await a step that a cancellation may not cut short. The reply does not wait for it then.

    Raises:
        asyncio.CancelledError: The call was cancelled, and the step has ended since.
    """
    running = asyncio.ensure_future(step)
    try:
        await asyncio.shield(running)
    except asyncio.CancelledError:
        await running
        raise
