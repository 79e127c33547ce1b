"""For a program that owns its process: the event loop, signals, and leaving nothing behind."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from manydoor._model.errors import Failure
from manydoor._runtime.background import keep_running
from manydoor._runtime.children import end_children
from manydoor.doors._status import STATUS

if TYPE_CHECKING:
    from manydoor._app import App

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_log = logging.getLogger("manydoor")


def run(app: "App", main: Callable[[asyncio.Event], Awaitable[T]], *, server: bool = False) -> T:
    """Run `main` on the main thread, then close `app`.

    `main` is given an event that the first Ctrl-C or SIGTERM sets; outside a server, that also cancels the
    calls in flight. A second signal exits at once. Children end with a server or an unfinished call,
    but a single call that finished may leave a daemon that it meant to start.

    Raises:
        Failure: Plugin state did not close. If `main` raised too, its error is raised and this one is logged.
    """
    loop = _fast_loop() if server else asyncio.new_event_loop()
    stopping = asyncio.Event()
    signalled = False
    pid = os.getpid()

    def stop() -> None:
        stopping.set()
        if not server:
            app.runtime.runner.abort()

    def on_signal(number: int, frame: object) -> None:
        nonlocal signalled
        if os.getpid() != pid:  # A tool's fork, as in a `multiprocessing.Pool`, must die when told to.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        if signalled:
            _exit_now(STATUS["cancelled"].exit)
        signalled = True
        loop.call_soon_threadsafe(stop)

    async def close() -> None:
        watchdog = Watchdog(app, loop)
        if app.runtime.runner.states.unclosed():
            watchdog.start(app.config.limits.grace_seconds)
        try:
            await app.aclose()
        finally:
            watchdog.stop()
            if server or signalled or app.runtime.runner.abandoned:
                end_children(pid)

    async def run_and_close() -> T:
        # Plain handlers, since the loop's own cannot run while a tool blocks it, and need POSIX.
        for number in _STOP_SIGNALS:
            signal.signal(number, on_signal)
        try:
            result = await main(stopping)
        except BaseException:
            try:
                await close()
            except Failure as loss:
                _log.error("%s", loss.message)
            raise
        await close()
        return result

    handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    asyncio.set_event_loop(loop)
    try:
        return keep_running(loop.create_task(run_and_close()))
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class Watchdog:
    """Ends a process that should be stopping, if its event loop is blocked.

    Each step of stopping has a time limit, but those limits are timers on the loop.
    """

    def __init__(self, app: "App", loop: asyncio.AbstractEventLoop) -> None:
        self._app = app
        self._loop = loop
        self._stopped = threading.Event()

    def start(self, seconds: float) -> None:
        """Allow the loop to block for `seconds`, and for `close_seconds` more while state is unclosed."""
        threading.Thread(target=self._watch, args=(seconds,), daemon=True).start()

    def stop(self) -> None:
        """Let the process live, whatever the loop does."""
        self._stopped.set()

    def _watch(self, seconds: float) -> None:
        while self._loop_answers(seconds):
            if self._stopped.wait(0.1):
                return
        if self._stopped.is_set():
            return
        for plugin in self._app.runtime.runner.states.unclosed():
            _log.error("The state of plugin %s did not close, because the event loop is blocked.", plugin)
        _exit_now(STATUS["internal"].exit)

    def _loop_answers(self, seconds: float) -> bool:
        answered = threading.Event()
        self._loop.call_soon_threadsafe(answered.set)
        if not answered.wait(seconds) and self._app.runtime.runner.states.unclosed():
            answered.wait(self._app.config.limits.close_seconds)  # An async closer may block as it works.
        return answered.is_set()


def exit_within(seconds: float, status: int) -> None:
    """Make sure of an exit that a plugin's stray thread or `atexit` handler might hold up."""
    timer = threading.Timer(seconds, _exit_now, (status,))
    timer.daemon = True
    timer.start()


def _exit_now(status: int) -> NoReturn:
    end_children(os.getpid())
    os._exit(status)


def _fast_loop() -> Any:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
