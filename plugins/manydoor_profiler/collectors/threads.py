"""Work that is handed to another thread belongs to the recording that handed it over.

A pool's thread serves many recordings, so it is each task that is followed, and never the thread.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._recording import gaps
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import active

_PLUMBING = ("manydoor_profiler.", "asyncio.", "concurrent.futures.")
_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")
_entry_lock = threading.RLock()


class _Handover:
    """A function that runs for a recording, in whichever thread calls it."""

    def __init__(self, recording: Recording, function: Callable[..., Any], named_after: object) -> None:
        self.recording = recording
        self._function = function
        self._name = _name_of(named_after)
        self._site = recording.sites.here(sys._getframe(1))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recording = self.recording
        if recording.closed:
            return self._function(*args, **kwargs)
        failure = None
        at_ms = recording.elapsed_ms()
        try:
            with recording.in_this_thread(self._site):
                return self._function(*args, **kwargs)
        except Exception as error:
            failure = type(error).__name__
            raise
        finally:
            with guard("record a thread"):
                self._add(at_ms, failure)

    def expect(self) -> None:
        """Have the profile say that it lacks this work, until the work has ended."""
        origin = f", handed to a thread at {self._site[0]}," if self._site else " in a thread"
        note = f"{self._name}{origin} had not ended. What it did later is not recorded."
        gaps.of_recording(self.recording)[id(self)] = note

    def settle(self) -> None:
        """Take back what `expect` said."""
        if not self.recording.closed:
            gaps.of_recording(self.recording).pop(id(self), None)
            self.recording.changed = True

    def _add(self, at_ms: float, failure: str | None) -> None:
        recording = self.recording
        self.settle()
        if recording.closed:
            return
        # A thread runs beside the work, so its time is shown on its entry and taken from nothing else.
        entry = recording.add(
            "threads",
            self._name,
            since=recording.mark(),
            site=self._site,
            at_ms=at_ms,
            important=bool(failure),
            error=failure,
        )
        if entry:
            ms = recording.elapsed_ms() - at_ms
            with _entry_lock:
                entry.update(ms=entry["ms"] + ms, max_ms=max(entry["max_ms"], ms))


def _unwrapped(function: Any) -> Any:
    while isinstance(function, functools.partial):
        # `asyncio.to_thread` hands over `Context.run`, with the app's function as its first argument.
        runs_in_context = getattr(function.func, "__qualname__", "") == "Context.run" and function.args
        function = function.args[0] if runs_in_context else function.func
    return function.__func__ if isinstance(function, MethodType) else function


def _name_of(function: object) -> str:
    function = _unwrapped(function)
    is_named = isinstance(function, FunctionType | type(len) | type)
    return str((function if is_named else type(function)).__qualname__)


def _work_of(thread: threading.Thread) -> object:
    if isinstance(thread, threading.Timer):
        return thread.function
    return getattr(thread, "_target", None) or thread.run


def _is_projects(recording: Recording, code: CodeType | None) -> bool:
    return code is not None and bool(recording.sites.app_file(code.co_filename))


@contextmanager
def _outside_recording() -> Iterator[None]:
    """Keep a thread that starts in the block from inheriting the recording, as it may from Python 3.14."""
    previous = active.set(None)
    try:
        yield
    finally:
        active.reset(previous)


class Threads(Collector):
    """Follows each thread that the project starts, or that runs a function of the project's.

    A thread that a library starts for code of its own is as a rule a long-lived worker, and is left alone.
    """

    def install(self) -> None:
        """Wrap `Thread.start`."""
        original = threading.Thread.start

        @functools.wraps(original)
        def start(thread: threading.Thread) -> None:
            if (recording := current()) is None:
                return original(thread)
            handover = None
            with guard("follow a thread"):
                handover = _follow(recording, thread, sys._getframe(1))
            try:
                with _outside_recording():
                    return original(thread)
            except RuntimeError:
                if handover:
                    handover.settle()
                raise

        threading.Thread.start = start  # type: ignore[method-assign, assignment]


def _follow(recording: Recording, thread: threading.Thread, starter: FrameType) -> _Handover | None:
    work = _work_of(thread)
    codes = (starter.f_code, getattr(_unwrapped(work), "__code__", None))
    if thread.ident is not None or not any(_is_projects(recording, code) for code in codes):
        return None
    own_run = vars(thread).get("run")
    handover = _Handover(recording, thread.run, work)
    handover.expect()

    def run() -> None:
        # The thread's object may outlive its work, and must not hold the recording.
        del vars(thread)["run"]
        if own_run:
            vars(thread)["run"] = own_run
        handover()

    vars(thread)["run"] = run
    return handover


def _is_plumbing(function: object, frame: FrameType | None) -> bool:
    """Whether a task is asyncio's look-up of a host, or crosses asgiref's bridge, which has a collector."""
    while frame and str(frame.f_globals.get("__name__")).startswith(_PLUMBING):
        frame = frame.f_back
    is_bridge = frame is not None and frame.f_globals.get("__name__") == "asgiref.sync"
    return is_bridge or _name_of(function) == "getaddrinfo"


class Executors(Collector):
    """Follows each task of a `ThreadPoolExecutor`, and so `asyncio.to_thread` and `run_in_executor`."""

    def install(self) -> None:
        """Wrap `submit`."""
        executor_class = import_module("concurrent.futures.thread").ThreadPoolExecutor
        original = executor_class.submit

        @functools.wraps(original)
        def submit(executor: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            recording = current()
            handover = None
            # Its subclass for interpreters pickles each task.
            if recording and type(executor).__name__ != "InterpreterPoolExecutor":
                with guard("follow a task"):
                    if not _is_plumbing(function, sys._getframe(1)):
                        handover = _Handover(recording, function, function)
            if handover is None:
                return original(executor, function, *args, **kwargs)
            handover.expect()
            try:
                with _outside_recording():
                    future = original(executor, handover, *args, **kwargs)
            except RuntimeError:
                handover.settle()
                raise
            # By a key alone, because a future keeps its callbacks, and must not keep the function alive.
            unfinished, key = gaps.of_recording(handover.recording), id(handover)
            future.add_done_callback(lambda done: done.cancelled() and unfinished.pop(key, None))
            return future

        executor_class.submit = submit


class ThreadPools(Collector):
    """Follows each task of `multiprocessing.pool.ThreadPool`."""

    def install(self) -> None:
        """Wrap the methods that take a function."""
        pool_class = import_module("multiprocessing.pool").ThreadPool
        for method in _POOL_METHODS:
            setattr(pool_class, method, _handing_over(getattr(pool_class, method)))


def _handing_over(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(pool: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        if recording := current():
            with guard("follow a task"):
                func = _Handover(recording, func, func)
        return original(pool, func, *args, **kwargs)

    return method
