"""For a program that owns its process: the event loop, signals, and leaving nothing behind."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from manydoor._model.errors import Failure
from manydoor._model.weight import has_neighbours
from manydoor._runtime.background import keep_running
from manydoor._runtime.children import end_children
from manydoor.doors._status import STATUS
from manydoor.hosting._exiting import Watchdog, exit_now

if TYPE_CHECKING:
    from manydoor._app import App

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_own_handlers: set[object] = set()
_log = logging.getLogger("manydoor")


def run(app: "App", main: Callable[[asyncio.Event], Awaitable[T]], *, server: bool = False) -> T:
    """Run `main` on a new event loop, close `app`, and return what `main` did. Call it on the main thread.

    `main` is given an event that the first Ctrl-C or SIGTERM sets; outside a server, that also cancels the
    calls in flight. A second signal exits at once. Child processes end with a server or an unfinished
    call, but a single call that finished may leave a daemon that it meant to start.

    Raises:
        Failure: Plugin state did not close. If `main` raised too, its error is raised and this one is logged.
    """
    return run_on(_fast_loop() if server else asyncio.new_event_loop(), app, main, server=server)


def run_on(
    loop: asyncio.AbstractEventLoop,
    app: "App",
    main: Callable[[asyncio.Event], Awaitable[T]],
    *,
    server: bool = False,
    may_stay_open: Callable[[bool], Awaitable[bool]] | None = None,
) -> T:
    """`run`, on a given loop. `may_stay_open` is told whether a signal came, and can spare the app."""
    stopping = asyncio.Event()
    signalled = False
    pid = os.getpid()

    def stop() -> None:
        stopping.set()
        if not server:
            app.runtime.runner.abort()

    def on_signal(number: int, frame: object) -> None:
        nonlocal signalled
        if signalled:
            exit_now(STATUS["cancelled"].exit)
        signalled = True
        loop.call_soon_threadsafe(stop)

    async def close() -> None:
        if may_stay_open and await may_stay_open(signalled):
            return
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
        has_neighbours.set(server)
        # Not `loop.add_signal_handler`, which needs POSIX and cannot run while a tool blocks the loop.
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

    previous_handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    _own_handlers.add(on_signal)
    asyncio.set_event_loop(loop)
    try:
        return keep_running(loop.create_task(run_and_close()))
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        _own_handlers.remove(on_signal)


def _restore_signals_in_fork() -> None:
    # A tool's fork, as in a `multiprocessing.Pool`, must die when told to.
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) in _own_handlers:
            signal.signal(number, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_signals_in_fork)


def _fast_loop() -> Any:
    try:
        import uvloop
    except ImportError:  # It has no wheel for Windows and some other platforms, and only adds speed.
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()
