"""What a function is given rather than asked for: the context, its settings, and shared state."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from manydoor._context import Context
from manydoor._needs import Needs, provided_by, unwrap
from manydoor._plugin import DefinitionError, Plugin


class States:
    """Opens each piece of state once, on first use, and closes them in reverse order."""

    def __init__(self, settings: Callable[[Plugin], Any], in_thread: Callable[..., Awaitable[Any]]) -> None:
        self._settings = settings
        self._in_thread = in_thread
        self._opening: dict[tuple[Plugin, type], asyncio.Task[Any]] = {}
        self._closers: list[tuple[str, Callable[[], Awaitable[Any]]]] = []

    async def supply(self, plugin: Plugin, needs: Needs, context: Context) -> dict[str, Any]:
        return {name: await self._one(plugin, kind, context) for name, kind in needs.items()}

    async def close(self) -> None:
        self._opening.clear()
        while self._closers:
            name, close = self._closers.pop()
            try:
                await close()
            except Exception:
                logging.getLogger("manydoor").exception("Closing the state of %s failed", name)

    async def _one(self, plugin: Plugin, kind: type, context: Context) -> Any:
        if kind is Context:
            return context
        if kind is plugin.settings:
            return self._settings(plugin)
        task = self._opening.get((plugin, kind))
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._opening[plugin, kind] = asyncio.create_task(self._open(plugin, kind, context))
        # Shielded: other calls wait for the same opening when this one is cancelled.
        return task.result() if task.done() else await asyncio.shield(task)

    async def _open(self, plugin: Plugin, kind: type, context: Context) -> Any:
        provided = provided_by(plugin)
        opener: Any = provided[kind]
        hints = get_type_hints(opener)
        needs = {name: unwrap(hints.get(name)) for name in inspect.signature(opener).parameters}
        earlier = list(provided)[: list(provided).index(kind)]
        for name in (name for name, need in needs.items() if need not in earlier):
            raise DefinitionError(
                f"Plugin {plugin.name!r}, {opener.__name__}: type {name} as Context, the settings, "
                "or state that is declared above it."
            )
        given = await self.supply(plugin, needs, context)
        inner = inspect.unwrap(opener)  # Looks through a @contextmanager that the author added.
        if inspect.isasyncgenfunction(inner):
            manager = (contextlib.asynccontextmanager(opener) if inner is opener else opener)(**given)
            value = await manager.__aenter__()
            self._closers.append((plugin.name, lambda: manager.__aexit__(None, None, None)))
        elif inspect.isgeneratorfunction(inner):
            manager = (contextlib.contextmanager(opener) if inner is opener else opener)(**given)
            value = await self._in_thread(manager.__enter__)
            self._closers.append((plugin.name, lambda: self._in_thread(manager.__exit__, None, None, None)))
        elif inspect.iscoroutinefunction(inner):
            value = await opener(**given)
        else:
            value = await self._in_thread(lambda: opener(**given))
        return value
