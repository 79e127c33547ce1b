"""Makes sure that a process exits when a plugin blocks its event loop or leaves a thread running."""

import asyncio
import logging
import os
import threading
from typing import TYPE_CHECKING, NoReturn

from manydoor._runtime.children import end_children
from manydoor.doors._status import STATUS

if TYPE_CHECKING:
    from manydoor._app import App

WORKER_MARGIN_SECONDS = 2
"""What a worker's watchdog allows beyond the grace period, so that a live parent acts first."""

_POLL_SECONDS = 0.1
_log = logging.getLogger("manydoor")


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
            if self._stopped.wait(_POLL_SECONDS):
                return
        if self._stopped.is_set():
            return
        for plugin in self._app.runtime.runner.states.unclosed():
            _log.error("The state of plugin %s did not close, because the event loop is blocked.", plugin)
        exit_now(STATUS["internal"].exit)

    def _loop_answers(self, seconds: float) -> bool:
        answered = threading.Event()
        self._loop.call_soon_threadsafe(answered.set)
        if not answered.wait(seconds) and self._app.runtime.runner.states.unclosed():
            answered.wait(self._app.config.limits.close_seconds)  # An async closer may block as it works.
        return answered.is_set()


def exit_within(seconds: float, status: int) -> None:
    """End the process and its children with `status`, if it is still there after `seconds`.

    Call it just before you exit, since a plugin's stray thread or `atexit` handler can hold the exit up.
    """
    timer = threading.Timer(seconds, exit_now, (status,))
    timer.daemon = True
    timer.start()


def exit_now(status: int) -> NoReturn:
    """End the process and its children, without closing or flushing anything."""
    end_children(os.getpid())
    os._exit(status)
