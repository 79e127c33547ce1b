"""A pool of daemon threads. Unlike `ThreadPoolExecutor`, a hung job cannot hold up the exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from manydoor._model.errors import Failure
from manydoor._runtime.django import close_connections, close_old_connections

T = TypeVar("T")
Outcome = asyncio.Future[tuple[Any, BaseException | None]]
"""A value or an error. A future's own exception cannot carry `StopIteration` or `SystemExit` safely."""


class Crash(Exception):
    """Carries, as its cause, something like `SystemExit` that must end only the call that raised it."""


def settle(outcome: Outcome, value: Any, error: BaseException | None) -> None:
    """Fill in `outcome`, unless its caller has stopped waiting."""
    if not outcome.done():
        outcome.set_result((value, error))


def unwrap(value: Any, error: BaseException | None) -> Any:
    """Return an outcome's value, or raise its error.

    Raises:
        Crash: The error is one that would break the awaiting task, such as `SystemExit` or `StopIteration`.
    """
    if error is None:
        return value
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        raise error
    raise Crash from error


_Wakeups = SimpleQueue[bool]
"""What an idle thread waits on. It gets `_WAKE` or `_END`."""
_WAKE = True
_END = False


@dataclass(eq=False, slots=True)
class _Job:
    context: contextvars.Context
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    outcome: Outcome


class Threads:
    """Runs blocking jobs on at most `size` threads, which start as they are needed.

    One job must not spoil the next. Each has its own context variables, Django's connections are checked
    round it, and a thread whose job raised is replaced, so that a broken thread-local session goes with it.

    Args:
        size: How many jobs may run at once.
        queue_seconds: How long a job waits for a thread; None for no limit.
        keep_connections: Leave Django's connections alone, because what a job returns goes on using them.
    """

    def __init__(self, size: int, queue_seconds: float | None, *, keep_connections: bool = False) -> None:
        self._size = size
        self._queue_seconds = queue_seconds
        self._keep_connections = keep_connections
        self._lock = threading.Lock()
        self.busy = 0
        """How many jobs are running."""
        # The idle threads are a stack, so that a steady trickle of calls stays on one warm thread.
        self._idle: list[_Wakeups] = []
        self._waking = False  # Whether a thread is on its way to take a job.
        self._waiting: dict[_Job, None] = {}  # A queue from which any job can be withdrawn cheaply.

    async def run(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run `function` on a thread, and return its result.

        Raises:
            Exception: Whatever `function` raised. A `SystemExit` or the like is the cause of a `Crash`.
            Failure: `unavailable`, if no thread comes free in time.
        """
        loop = asyncio.get_running_loop()
        job = _Job(contextvars.copy_context(), function, arguments, loop.create_future())
        with self._lock:
            must_wait = self.busy + len(self._waiting) >= self._size
            self._wake()
            self._waiting[job] = None
        timer = None
        if must_wait and self._queue_seconds is not None:
            timer = loop.call_later(self._queue_seconds, self._withdraw, job)
        try:
            result: T = unwrap(*await job.outcome)
            return result
        finally:
            if timer:
                timer.cancel()
                self._withdraw(job)

    def close(self) -> None:
        """End the idle threads. A later job starts a new one."""
        with self._lock:
            while self._idle:
                self._idle.pop().put(_END)

    def _wake(self) -> None:
        """Wake one thread, which wakes the next if need be, so that a burst of short jobs takes few threads.

        This, `_hand_over` and `_take` are called with the lock held.
        """
        if not self._waking and self.busy < self._size:
            if self._idle:
                self._idle.pop().put(_WAKE)
            else:
                threading.Thread(target=self._work, name="manydoor", daemon=True).start()
            self._waking = True

    def _hand_over(self) -> bool:
        """Leave the waiting jobs to another thread. False if the system has no more threads."""
        try:
            if self._waiting:
                self._wake()
        except RuntimeError:
            return False
        return True

    def _withdraw(self, job: _Job) -> None:
        """Fail a job that is still waiting for a thread."""
        with self._lock:
            if job not in self._waiting:
                return
            del self._waiting[job]
        message = f"All {self._size} threads stayed busy. Try again later, or raise limits.threads."
        settle(job.outcome, None, Failure(message, "unavailable"))

    def _work(self) -> None:
        """The life of one thread."""
        wakeups: _Wakeups = SimpleQueue()
        wakeups.put(_WAKE)
        while wakeups.get() is _WAKE:
            with self._lock:
                self._waking = False
                job = self._take(wakeups)
            while job:
                job = self._perform(job, wakeups)
        if not self._keep_connections:
            close_connections()

    def _take(self, wakeups: _Wakeups) -> _Job | None:
        """Return the oldest waiting job, or else join the idle threads."""
        if not self._waiting:
            self._idle.append(wakeups)
            return None
        job = next(iter(self._waiting))
        del self._waiting[job]
        self.busy += 1
        if self._waiting:
            self._hand_over()  # This job may hang, and must not hold up the rest.
        return job

    def _perform(self, job: _Job, wakeups: _Wakeups) -> _Job | None:
        """Run `job`, and return the next one for this thread."""
        value = error = next_job = None
        try:
            if not job.outcome.cancelled():
                value = self._call(job)
        except BaseException as raised:
            error = raised
        with self._lock:
            self.busy -= 1
            if error is not None and self._hand_over():
                wakeups.put(_END)  # The job may have left this thread's locals broken.
            else:
                next_job = self._take(wakeups)
        try:  # noqa: SIM105, since `suppress` would run three more functions before every reply.
            job.outcome.get_loop().call_soon_threadsafe(settle, job.outcome, value, error)
        except RuntimeError:
            pass  # The loop closed while the job hung.
        return next_job

    def _call(self, job: _Job) -> Any:
        if self._keep_connections:
            return job.context.run(job.function, *job.arguments)
        close_old_connections()
        try:
            return job.context.run(job.function, *job.arguments)
        finally:
            close_old_connections()
