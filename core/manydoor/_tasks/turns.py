"""`Turns`: makes a worker's tasks wait for a thread or a plugin's process, for as long as that takes."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext

from manydoor._calls.view import DoorView
from manydoor._model.channel import Caller
from manydoor._model.config import Limits
from manydoor._model.errors import Failure


class Turns:
    """A call gives up that wait after `limits.queue_seconds`, but a task that was accepted must be run."""

    def __init__(self, limits: Limits) -> None:
        self._threads = asyncio.Semaphore(limits.threads)
        self._processes: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(limits.processes)
        )

    async def for_tool(self, view: DoorView, tool: str, caller: Caller) -> AbstractAsyncContextManager[None]:
        """What to hold while the tool is called."""
        catalog, runtime = view.services.catalog, view.services.runtime
        try:
            capability = catalog.ready("tool", tool, caller) or await runtime.in_thread(
                view.find, "tool", tool, caller
            )
            plugin = capability.call_spec.plugin
            if runtime.workers(plugin):
                return self._processes[plugin]
        except Failure:  # The call will meet it too, and put it on record.
            return nullcontext()
        return nullcontext() if capability.is_async else self._threads
