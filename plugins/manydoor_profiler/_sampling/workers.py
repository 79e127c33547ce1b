"""A thread or task, for as long as it works for one recording."""

import threading
import time
from typing import Any

from manydoor_profiler import _watch_state as watching
from manydoor_profiler._sampling.frames import Task, running_greenlet, running_loop, running_task


class Worker:
    """The calling thread or task. Inside a `with` block it is among a recording's workers, and is sampled.

    Args:
        workers: The recording's workers.
        name: The name of a thread that works beside the recording's own code, which does not wait for it.
        called_from: The project's places that handed the work over.
        called_by: The task that handed the work over and awaits it.
    """

    def __init__(
        self,
        workers: list["Worker"],
        name: str = "",
        called_from: tuple[str, ...] = (),
        called_by: Task | None = None,
    ) -> None:
        self._workers = workers
        self.name = name
        self.called_from = called_from
        self.called_by = called_by
        self.thread = threading.get_ident()
        self.loop: Any = running_loop()
        self.task = running_task(self.loop)
        self.greenlet = running_greenlet()
        # Asked for here, because asking about a thread that has ended can crash the process.
        has_clocks = hasattr(time, "pthread_getcpuclockid") and not has_green_threads()
        self._clock = time.pthread_getcpuclockid(self.thread) if has_clocks else None
        self._read_at = time.perf_counter()
        self._cpu = time.thread_time()
        if watching.trail_this_thread:
            watching.trail_this_thread()
        if watching.trace_this_thread:
            watching.trace_this_thread()
        #: For how many calls of `cpu_share` in a row the thread has not run at all.
        self.idle_rounds = 0

    def __enter__(self) -> None:
        self._workers.append(self)

    def __exit__(self, *_: object) -> None:
        self._workers.remove(self)

    def cpu_share(self, now: float) -> float | None:
        """Return the share of the time since the last call that the thread ran, if the system tells."""
        if self._clock is None:
            return None
        try:
            cpu = time.clock_gettime(self._clock)
        except OSError:  # The thread has ended.
            return None
        share = (cpu - self._cpu) / max(now - self._read_at, 1e-6)
        self._cpu, self._read_at = cpu, now
        self.idle_rounds = 0 if share else self.idle_rounds + 1
        return min(share, 1.0)


def has_green_threads() -> bool:
    """Whether gevent or eventlet has replaced threads by greenlets, whose stacks cannot be sampled."""
    return threading.get_ident.__module__ != "_thread"


def running_now() -> int:
    """Return a number for the calling task, or else the calling thread."""
    task = running_task(running_loop())
    return id(task) if task else threading.get_ident()
