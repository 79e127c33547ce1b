"""What a function is given rather than asked for: the context, credentials, settings and shared state."""

import asyncio
import contextlib
import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from manydoor._catalog.credential_parameters import CredentialParameter
from manydoor._catalog.needs import Needs, Opener, provided_by
from manydoor._catalog.openers import CallState, needs_of_opener
from manydoor._model.context import Context
from manydoor._model.plugin import Plugin
from manydoor._runtime.closing import Closer, Closing
from manydoor._runtime.threads import Threads


class Unopened(NamedTuple):
    """What is supplied for state that belongs to one call. `with_call_state` opens it."""

    opener: Opener
    given: dict[str, Any]


class _OpenState(NamedTuple):
    label: str
    close: Closer


class States:
    """Opens each piece of state once, on first use, and closes each plugin's in reverse order."""

    def __init__(self, settings: Callable[[Plugin], Any], closing: Closing) -> None:
        self._settings = settings
        self._closing = closing
        self._openings: dict[tuple[Plugin, type], asyncio.Task[Any]] = {}
        self._to_close: dict[str, list[_OpenState]] = {}
        self._closing_tasks: dict[asyncio.Task[None], str] = {}

    def unclosed(self) -> list[str]:
        """The names of the plugins whose state has yet to close. Any thread may ask."""
        # Each `list` copies in one step, so the event loop cannot change a dict while it is being read.
        still_open = list(self._to_close)
        closing = list(self._closing_tasks.values())
        return sorted({*still_open, *closing})

    def owners(self) -> set[str]:
        """The names of the plugins that have opened state, whether or not it will need closing."""
        return {plugin.name for (plugin, _), opening in self._openings.items() if not _has_failed(opening)}

    def count(self) -> int:
        """How many pieces of state are open and will need closing."""
        return sum(map(len, self._to_close.values()))

    async def supply(self, plugin: Plugin, needs: Needs, context: Context) -> dict[str, Any]:
        """Return a value for each of `needs`. Raises whatever opening a piece of state raises."""
        return {name: await self._provide(plugin, kind, context) for name, kind in needs.items()}

    async def close(self) -> None:
        """Close all plugins side by side. What fails to close is noted as a loss, and not raised.

        If this is cancelled the closing goes on, and the next call waits for it.
        """
        self._openings.clear()
        while self._to_close:
            name, states = self._to_close.popitem()
            task = asyncio.create_task(self._close_in_reverse(states))
            self._closing_tasks[task] = name
            task.add_done_callback(self._closing_tasks.pop)
        if self._closing_tasks:
            await asyncio.wait(self._closing_tasks)

    async def _close_in_reverse(self, states: list[_OpenState]) -> None:
        for state in reversed(states):
            await self._closing.close(state.label, state.close)

    async def _provide(
        self, plugin: Plugin, kind: type | CredentialParameter | CallState, context: Context
    ) -> Any:
        if kind is Context:
            return context
        if isinstance(kind, CredentialParameter):
            return kind.value_in(context)
        if isinstance(kind, CallState):
            return Unopened(kind.opener, await self.supply(plugin, kind.needs, context))
        if kind is plugin.settings:
            return self._settings(plugin)
        opening = self._openings.get((plugin, kind))
        if opening is None or _has_failed(opening):
            opening = asyncio.create_task(self._open(plugin, kind, context))
            self._openings[plugin, kind] = opening
        if opening.done():
            return opening.result()
        # Shielded, because other calls go on waiting for the same opening if this one is cancelled.
        return await asyncio.shield(opening)

    async def _open(self, plugin: Plugin, kind: type, context: Context) -> Any:
        # After a reload, the old state may still hold a lock or a port that the new one needs.
        still_closing = [task for task, name in self._closing_tasks.items() if name == plugin.name]
        if still_closing:
            await asyncio.wait(still_closing)
        opener: Any = provided_by(plugin)[kind]
        given = await self.supply(plugin, needs_of_opener(plugin, kind), _without_credentials(context))
        inner = inspect.unwrap(opener)
        if inspect.iscoroutinefunction(inner):
            return await opener(**given)
        if inspect.isasyncgenfunction(inner):
            value, close = await _enter_in_task(
                manager_of(opener, given), partial(self._forget, plugin, kind)
            )
        elif inspect.isgeneratorfunction(inner):
            value, close = await _enter_on_thread(manager_of(opener, given))
        else:
            with contextlib.closing(own_thread()) as thread:
                return await thread.run(partial(opener, **given))
        label = f"the state `{opener.__name__}` of plugin {plugin.name}"
        self._to_close.setdefault(plugin.name, []).append(_OpenState(label, close))
        return value

    def _forget(self, plugin: Plugin, kind: type) -> None:
        self._openings.pop((plugin, kind), None)


def _has_failed(task: "asyncio.Task[Any]") -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)


def _without_credentials(context: Context) -> Context:
    """The context for state that outlives the call, and so must not be built on its caller's secrets."""
    if context.sent_credentials is None:
        return context
    stripped = copy.copy(context)
    stripped.credentials, stripped.sent_credentials = {}, None
    return stripped


def manager_of(opener: Opener, given: dict[str, Any]) -> Any:
    """The context manager of an opener that yields. It is async if the opener is."""
    if inspect.isasyncgenfunction(opener):
        return contextlib.asynccontextmanager(opener)(**given)
    if inspect.isgeneratorfunction(opener):
        return contextlib.contextmanager(opener)(**given)
    return opener(**given)  # Its author has added @contextmanager.


def own_thread() -> Threads:
    """A thread for one piece of state. What it opens there, such as a connection, stays open."""
    return Threads(1, queue_seconds=None, keep_connections=True)


async def _enter_on_thread(manager: contextlib.AbstractContextManager[Any]) -> tuple[Any, Closer]:
    """Enter and leave on one thread, as SQLite connections and re-entrant locks require."""
    thread = own_thread()

    async def close() -> None:
        with contextlib.closing(thread):
            await thread.run(manager.__exit__, None, None, None)

    try:
        return await thread.run(manager.__enter__), close
    except BaseException:
        thread.close()
        raise


async def _enter_in_task(
    manager: contextlib.AbstractAsyncContextManager[Any], on_early_exit: Callable[[], None]
) -> tuple[Any, Closer]:
    """Enter and leave in one task, as task groups and context variables require.

    `on_early_exit` is called if that task is cancelled first, as when its task group fails.
    """
    opened: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
    released = asyncio.Event()

    async def hold() -> None:
        opened.set_result(await manager.__aenter__())
        try:
            await released.wait()
        finally:
            if not released.is_set():
                on_early_exit()
            await manager.__aexit__(None, None, None)

    holder = asyncio.create_task(hold())

    async def close() -> None:
        if holder.cancelled():
            return  # It has closed already.
        if holder.done() or holder.get_loop() is asyncio.get_running_loop():
            released.set()
            await holder
        else:  # A program that mixes `app.call` with its own event loop.
            await manager.__aexit__(None, None, None)

    await asyncio.wait([opened, holder], return_when=asyncio.FIRST_COMPLETED)
    if not opened.done():
        holder.result()  # Raises what the opener raised.
    return opened.result(), close
