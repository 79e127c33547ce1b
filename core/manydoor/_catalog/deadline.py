"""Bounds an import that runs in this process.

On the main thread, where a plugin may need to be, an alarm interrupts it. Any other thread hands it to a
thread of its own, and stops waiting. Neither helps against C code that keeps the interpreter's lock.
"""

import contextvars
import faulthandler
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import TypeVar

from manydoor._catalog.places import Place, places_of_frame, where

T = TypeVar("T")

LONGEST_SECONDS = 1_000_000
"""Timers overflow on much more than this."""

_STDERR = 2
# The alarm repeats, since a retry loop may swallow it. The odd period also tells it from a plugin's timer.
_ALARM_PERIOD = 0.3125
_SECONDS_TO_UNWIND = 3


class Overdue(BaseException):
    """An import ran out of time. It is no `Exception`, so that the plugin's own handlers let it through."""

    def __init__(self, seconds: float, places: list[Place], thread: threading.Thread | None = None) -> None:
        super().__init__(overdue_cause(seconds, places))
        self.places = places
        """Where the import was, innermost first."""
        self.thread = thread
        """The thread on which the import goes on, unless it was interrupted."""


def overdue_cause(seconds: float, places: list[Place]) -> str:
    """One sentence on an import that ran out of time."""
    return f"its import was still running after {seconds:g} s{where(places)}."


def within(seconds: float | None, load: Callable[[], T], *, owns_process: bool) -> T:
    """Return what `load` returns, or raise what it raises.

    Args:
        seconds: How long it may take; None for no limit.
        load: Imports something.
        owns_process: Whether to end the process, with a trace on stderr, if the import cannot be stopped.

    Raises:
        Overdue: The time ran out.
    """
    if seconds is None:
        return _without_exiting(load)
    seconds = min(seconds, LONGEST_SECONDS)
    with _last_resort(seconds + _SECONDS_TO_UNWIND) if owns_process else nullcontext():
        if threading.current_thread() is not threading.main_thread():
            return _on_own_thread(seconds, load)
        with _alarm(seconds):
            return _without_exiting(load)


@contextmanager
def _last_resort(seconds: float) -> Iterator[None]:
    """Have a crash show its line. The timer is a thread in C, which needs no interpreter lock."""
    pid = os.getpid()
    if not faulthandler.is_enabled():
        faulthandler.enable(_STDERR)
    faulthandler.dump_traceback_later(seconds, file=_STDERR, exit=True)
    try:
        yield
    finally:
        if os.getpid() == pid:  # A fork lacks the timer's thread, and would wait for it for ever.
            faulthandler.cancel_dump_traceback_later()


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """Raise `Overdue` in the block after `seconds`, unless other code has a use for the alarm."""
    if sys.platform == "win32" or signal.getsignal(signal.SIGALRM) is not signal.SIG_DFL:
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        raise Overdue(seconds, places_of_frame(frame))

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, _ALARM_PERIOD)
    try:
        yield
    finally:
        _, period = signal.getitimer(signal.ITIMER_REAL)
        if period == _ALARM_PERIOD:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if signal.getsignal(signal.SIGALRM) is interrupt:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _on_own_thread(seconds: float, load: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(_without_exiting(load))
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        raise errors[0]
    if not results:
        raise Overdue(seconds, places_of_frame(_frame_of(thread)), thread)
    return results[0]


def _frame_of(thread: threading.Thread) -> FrameType | None:
    # Python 3.11 can crash or hang if the garbage collector runs while it lists the threads.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return sys._current_frames().get(thread.ident or 0)
    finally:
        if was_collecting:
            gc.enable()


def _without_exiting(load: Callable[[], T]) -> T:
    """Run `load`, in which `os._exit` acts as `sys.exit`. It would leave no trace, and perhaps status 0."""
    real_exit = os._exit
    importer: tuple[int, int] | None = (os.getpid(), threading.get_ident())

    def exit_import(status: int) -> None:
        if (os.getpid(), threading.get_ident()) == importer:
            raise SystemExit(f"os._exit({status})")
        real_exit(status)

    vars(os)["_exit"] = exit_import
    try:
        return load()
    finally:
        importer = None  # The plugin may have kept the stand-in, by `from os import _exit`.
        if vars(os)["_exit"] is exit_import:
            vars(os)["_exit"] = real_exit
