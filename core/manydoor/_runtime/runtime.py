"""`Runtime`: everything that an app has running, and the order in which it closes."""

import threading
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._model.plugin import Plugin

if TYPE_CHECKING:
    from manydoor._runtime.background import Background
    from manydoor._runtime.closing import Closing
    from manydoor._runtime.isolation import Workers
    from manydoor._runtime.runner import Runner
    from manydoor._runtime.threads import Threads

T = TypeVar("T")

_HOUSEKEEPING_THREADS = 32


class Runtime:
    """Makes each part on first use, so that a listing imports neither asyncio nor pydantic.

    Args:
        config: The project's config.
        files: The plugin files, which an isolated plugin's worker loads again.
        in_memory: The names of the plugins that exist only in this process, and so cannot be isolated.
        settings: Returns a plugin's settings.
    """

    def __init__(
        self,
        config: Config,
        files: Sequence[Path],
        in_memory: Collection[str],
        settings: Callable[[Plugin], Any],
    ) -> None:
        self._config = config
        self._files = list(files)
        self._in_memory = in_memory
        self._settings = settings
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._stoppers: list[Callable[[], None]] = []
        self._workers: dict[str, Workers] = {}
        self._runner: Runner | None = None
        self._background: Background | None = None
        self._background_lock = threading.Lock()

    @property
    def runner(self) -> "Runner":
        """What runs the plugins' functions and holds their state."""
        if self._runner is None:
            from manydoor._runtime.runner import Runner
            from manydoor._runtime.state import States

            self._runner = Runner(self._config.limits, States(self._settings, self._closing))
        return self._runner

    def workers(self, plugin_name: str) -> "Workers | None":
        """The worker processes of a plugin that has `isolate = true`, or None for any other.

        Raises:
            Failure: The plugin is an object of the embedding program, which no other process can import.
        """
        if not self._config.plugins.get(plugin_name, {}).get("isolate"):
            return None
        if plugin_name in self._in_memory:
            raise Failure(f"To isolate {plugin_name}, install it or load it from a file.", "unavailable")
        if plugin_name not in self._workers:
            from manydoor._runtime.isolation import Workers

            self._workers[plugin_name] = Workers(plugin_name, self._config, self._files, self._closing)
        return self._workers[plugin_name]

    async def in_thread(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run blocking work on threads apart from the tools'. Fails as `Threads.run` does."""
        return await self._threads.run(function, *arguments)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the background event loop, and return its result or raise what it raises."""
        from manydoor._runtime.background import Background

        with self._background_lock:
            if self._background is None:
                self._background = Background()
            background = self._background
        return background.wait(work)

    def on_close(self, closer: Callable[[], Awaitable[None]]) -> None:
        """Await `closer` in `aclose`, after the plugins' state, and latest first."""
        self._closers.append(closer)

    def before_close(self, stopper: Callable[[], None]) -> None:
        """Call `stopper` as `aclose` begins, so that it starts no more calls."""
        self._stoppers.append(stopper)

    async def close_plugins(self) -> None:
        """Close the plugins' state and workers. What does not close is kept for `aclose` to raise."""
        import asyncio

        closings = [workers.close() for workers in self._workers.values()]
        if self._runner:
            closings.append(self._runner.states.close())
        await asyncio.gather(*closings)

    async def pause(self) -> bool:
        """End the threads and workers, but keep the state for later calls. False if any work goes on."""
        await self.runner.close()
        if self._threads.busy or not self.runner.reopen():
            return False
        while self._workers:
            await self._workers.popitem()[1].close()
        self._closing.raise_losses()
        return True

    async def aclose(self) -> None:
        """Wait for the calls in flight, then close everything.

        Raises:
            Unclosed: Something did not close. The rest has closed by then.
        """
        while self._stoppers:
            self._stoppers.pop()()
        if self._runner:
            await self._runner.drain()
            await self._runner.close()
        await self.close_plugins()
        while self._closers:
            await self._closing.close("a door or a mount", self._closers.pop())
        self._threads.close()
        self._closing.raise_losses()

    def close(self) -> None:
        """Like `aclose`, for sync code. It starts no event loop if nothing is open."""
        has_open_state = self._runner is not None and self._runner.states.unclosed()
        try:
            if self._background or self._closers or has_open_state:
                self.wait(self.aclose())
        finally:
            if self._background:
                self._background.stop()
                self._background = None

    @cached_property
    def _closing(self) -> "Closing":
        from manydoor._runtime.closing import Closing

        return Closing(self._config.limits.close_seconds)

    @cached_property
    def _threads(self) -> "Threads":
        from manydoor._runtime.threads import Threads

        return Threads(_HOUSEKEEPING_THREADS, self._config.limits.queue_seconds)
