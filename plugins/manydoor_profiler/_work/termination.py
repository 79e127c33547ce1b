"""Saves a command's profile when SIGTERM comes, and then lets the signal end the process as it would have.

The app is shown the default handler all the while, and any handler that it sets replaces this one.
"""

import _thread
import faulthandler
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import FrameType
from typing import Any

from manydoor_profiler._recording.recording import Recording

# `signal` is a thin layer over this module, and takes a millisecond to import.
_signal: Any = import_module("_signal")
_set_handler, _get_handler = _signal.signal, _signal.getsignal

_MAX_SAVE_SECONDS = 3.0

#: Stores the profile. It gets the project's places at which the signal found the program.
Save = Callable[[tuple[str, ...]], None]


class LastSave:
    """Saves a profile just before the process dies, where a signal may have interrupted any code.

    That code may hold a lock that saving needs. So a thread saves, and is waited for only so long.
    """

    def __init__(self) -> None:
        self._begun = _thread.allocate_lock()
        self._done = _thread.allocate_lock()
        self._done.acquire()

    def run(self, save: Callable[[], None]) -> None:
        """Call `save`, unless a save has begun already, and wait for the end of whichever runs."""

        def save_and_tell() -> None:
            save()
            self._done.release()

        if self._begun.acquire(blocking=False):
            with suppress(RuntimeError):  # The interpreter is shutting down.
                _thread.start_new_thread(save_and_tell, ())
        self._done.acquire(timeout=_MAX_SAVE_SECONDS)


class _Handler:
    """The handler of SIGTERM while a command is recorded."""

    def __init__(self, recording: Recording, save: Save) -> None:
        self._recording = recording
        self._save = save
        self._last_save = LastSave()
        self.is_postponed = self.is_pending = False
        # The two ends of a pipe that gets bytes as soon as the signal comes.
        self.arrivals, self.announcer = os.pipe()
        os.set_blocking(self.arrivals, False)
        os.set_blocking(self.announcer, False)

    def __call__(self, _number: int, frame: FrameType | None) -> None:
        if self.is_postponed:
            self.is_pending = True
            return
        self._save_in_time(self._recording.sites.here(frame))
        _set_handler(_signal.SIGTERM, _signal.SIG_DFL)
        os.kill(os.getpid(), _signal.SIGTERM)

    def check(self) -> None:
        """End the process from the sampler's thread, if the signal came while the main one is in C code."""
        try:
            has_arrived = self is _handler and os.read(self.arrivals, 1)
        except OSError:
            return
        if has_arrived:
            import ctypes

            self._save_in_time(self._recording.doing.places[:2] if self._recording.doing else ())
            # Python lets only the main thread set a handler.
            ctypes.pythonapi.PyOS_setsig(_signal.SIGTERM, None)
            os.kill(os.getpid(), _signal.SIGTERM)

    def _save_in_time(self, places: tuple[str, ...]) -> None:
        self._last_save.run(lambda: self._save(places))


_handler: _Handler | None = None


def watch(recording: Recording, save: Save) -> None:
    """Call `save` on SIGTERM, if that signal would end the process at once."""
    global _handler
    # The first process of a container is not ended by a signal that it does not handle.
    can_watch = hasattr(faulthandler, "register") and os.getpid() != 1 and _is_main_thread()
    if can_watch and _get_handler(_signal.SIGTERM) == _signal.SIG_DFL:
        _hide_from_app()
        _handler = _Handler(recording, save)
        _set_handler(_signal.SIGTERM, _handler)
        # A handler in Python waits for a running C function, but faulthandler writes to its file at once.
        faulthandler.register(_signal.SIGTERM, _handler.announcer, all_threads=False, chain=True)
        recording.at_each_sample = _handler.check


def postpone() -> None:
    """Hold the signal back until `stop_watching`, because the profile is being saved anyway."""
    if _handler:
        _handler.is_postponed = True


def stop_watching() -> None:
    """Give SIGTERM its default effect again, unless the app has set a handler."""
    global _handler
    if _handler and _is_main_thread():
        handler, _handler = _handler, None
        in_force = _get_handler(_signal.SIGTERM)
        faulthandler.unregister(_signal.SIGTERM)
        _set_handler(_signal.SIGTERM, _as_app_sees(in_force))
        for descriptor in (handler.arrivals, handler.announcer):
            with suppress(OSError):
                os.close(descriptor)
        if handler.is_pending:
            os.kill(os.getpid(), _signal.SIGTERM)


@cache
def _hide_from_app() -> None:
    _signal.signal = lambda number, handler: _as_app_sees(_set_handler(number, handler))
    _signal.getsignal = lambda number: _as_app_sees(_get_handler(number))


def _as_app_sees(handler: object) -> object:
    return _signal.SIG_DFL if isinstance(handler, _Handler) else handler


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
