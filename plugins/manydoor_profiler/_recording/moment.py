"""What each recording is doing at one moment, read from threads' stacks and from event loops."""

import os
import sys
from collections.abc import Iterable
from operator import attrgetter
from threading import get_ident
from types import FrameType
from typing import Any

from manydoor_profiler._recording.recording import Recording, active
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._sampling import calls, switching
from manydoor_profiler._sampling.frames import (
    Task,
    awaits_of,
    context_of,
    lineage,
    running_task,
    stack,
    suspended_stack,
)
from manydoor_profiler._sampling.garbage import is_after_garbage_collection
from manydoor_profiler._sampling.stacks import WATCHING, Activity, Stack
from manydoor_profiler._sampling.steps import step_of
from manydoor_profiler._sampling.tally import Sample
from manydoor_profiler._sampling.workers import Worker

_MAX_PLACES = 24
_MAX_PARALLEL = 8
_IDLE_CPU_SHARE = 0.1
_BUSY_SHARE = 0.5
_FULL_CPU_SHARE = 0.98
_PROFILER = os.path.dirname(os.path.dirname(__file__))
_WATCHES = os.path.join(_PROFILER, "_watching", "")
_RUNNERS = os.path.normpath("/asyncio/runners.py")
_BASE_EVENTS = os.path.normpath("/asyncio/base_events.py")
#: The functions that import a module, start Django, run its checks, and load a Flask app.
_STARTUP = {"_find_and_load", "Apps.populate", "CheckRegistry.run_checks", "ScriptInfo.load_app"}
_ORMS = ("django.db.", "sqlalchemy.", "sqlmodel.", "peewee", "tortoise.", "pony.orm.")

# A stack may have 200 frames, and with these no Python code runs for each.
_file_of = attrgetter("f_code.co_filename")
_function_of = attrgetter("f_code.co_qualname")


class Moment:
    """The process at one moment.

    Args:
        now: The `perf_counter`.
        since_last: The seconds since the previous moment.
        busy_share: The share of that time in which the process ran.
        is_late: Whether something held the GIL for long, as a C function may.
    """

    def __init__(self, now: float, since_last: float, busy_share: float, is_late: bool) -> None:
        self._now = now
        self._since_last = since_last
        self._busy_share = busy_share
        self._is_late = is_late
        self._frames = sys._current_frames()
        # Or else this object and the sampler's frame would keep each other, and every other frame, alive.
        del self._frames[get_ident()]
        #: The largest share of the time that one of the sampled threads ran.
        self.largest_cpu_share = 0.0
        self._cpu_shares: dict[int, float | None] = {}
        self._running: dict[int, Sample] = {}
        self._threads: dict[tuple[object, ...], list[Sample]] = {}
        self._descendants: dict[Any, dict[Task, list[Task]]] = {}

    def samples(self, recording: Recording) -> list[Sample]:
        """Return what a recording's own code is doing, and each thread that works beside it."""
        workers = [worker for worker in recording.workers[:] if worker.thread in self._frames]
        own = [worker for worker in workers if not worker.name]
        own_threads = {worker.thread for worker in own}
        beside = {worker.thread: worker for worker in workers if worker.thread not in own_threads}
        samples = self._own_samples(recording, own) if own else []
        for worker in beside.values():
            samples += self._thread_samples(recording, worker)[:1]
        return samples

    def _own_samples(self, recording: Recording, workers: list[Worker]) -> list[Sample]:
        # Work is handed from thread to task and back, and each waits for the one that came after it.
        tasks = [worker for worker in workers if worker.task]
        if tasks:
            newest = tasks[-1]
            task = running_task(newest.loop)
            if task and (task is newest.task or _works_for(task, recording)):
                return [self._task_sample(recording.sites, newest, newest.loop, task)]
            threads = workers[workers.index(newest) + 1 :]
            if not threads:
                return self._awaiting(recording.sites, newest, newest.loop, newest.task)
        else:
            threads = workers[-1:]
        return [sample for worker in threads for sample in self._thread_samples(recording, worker)]

    def _thread_samples(self, recording: Recording, worker: Worker) -> list[Sample]:
        """Sample a thread once, although it may work for a request and for the test or command round it."""
        key = (
            recording.sites,
            worker.thread,
            worker.greenlet,
            worker.name,
            worker.called_from,
            worker.called_by,
        )
        if key not in self._threads:
            self._threads[key] = self._look_at_thread(recording, worker)
        # A tally changes the samples that it is given.
        return [Sample(seen.stack, seen.runner, seen.cpu_share, seen.step) for seen in self._threads[key]]

    def _look_at_thread(self, recording: Recording, worker: Worker) -> list[Sample]:
        """Sample a thread, whose sync code may have started an event loop."""
        frame = self._frames[worker.thread]
        if loop := _loop_under(frame):
            if task := running_task(loop):
                return [self._task_sample(recording.sites, worker, loop, task)]
            if awaiting := self._awaiting(recording.sites, worker, loop, None):
                return awaiting
        return [self._running_sample(recording.sites, worker, None)]

    def _running_sample(self, sites: Sites, worker: Worker, task: Task | None) -> Sample:
        frames = _held_still(list(stack(self._frames[worker.thread], task, iter([worker.greenlet]))), sites)
        frame = frames[0]
        cpu_share = self._cpu_share(worker)
        activity: Activity = "computing"
        c_function = ""
        if is_after_garbage_collection(frame):
            c_function = "gc.collect"
        elif calls.has_just_begun(frame) and not task:
            del frames[0]
        elif calls.is_at_call(frame):
            activity = "waiting" if self._is_waiting(frame, worker, cpu_share) else "computing"
            is_long_call = activity == "waiting" or self._is_late
            filename = frame.f_code.co_filename
            if (is_long_call and not filename.startswith(_PROFILER)) or sites.app_file(filename):
                c_function = calls.c_function(frame)
        seen = _describe(sites, frames, activity, worker)
        if c_function and seen.event != WATCHING:
            seen = seen._replace(beneath=c_function)
        return Sample(seen, id(task) if task else worker.thread, cpu_share)

    def _cpu_share(self, worker: Worker) -> float | None:
        if worker.thread not in self._cpu_shares:
            share = self._cpu_shares[worker.thread] = worker.cpu_share(self._now)
            # With no clock for a thread, it is taken to be the one that keeps the process busy.
            self.largest_cpu_share = max(self.largest_cpu_share, self._busy_share if share is None else share)
        return self._cpu_shares[worker.thread]

    def _is_waiting(self, frame: FrameType, worker: Worker, cpu_share: float | None) -> bool:
        # A thread that computes is also off the CPU while others have the GIL, but it wakes to ask for it.
        is_idle = cpu_share is not None and cpu_share < _IDLE_CPU_SHARE
        if worker.idle_rounds > 1 or (is_idle and self._busy_share < _BUSY_SHARE):
            return True
        has_paused = cpu_share is None or cpu_share < _FULL_CPU_SHARE
        return has_paused and calls.calls_blocking_function(frame)

    def _task_sample(self, sites: Sites, worker: Worker, loop: Any, task: Task) -> Sample:
        """Sample the task that a loop is running, and note whether it blocks the loop."""
        seen = self._running.get(worker.thread)
        if seen is None:
            seen = self._running[worker.thread] = self._running_sample(sites, worker, task)
            # The step is known to have begun earlier only if it kept the sampler from running.
            earlier = self._since_last * (seen.cpu_share or 0) if self._is_late else 0.0
            seen.step = step_of(worker.thread, loop, task, self._now - earlier)
            seen.step.note(seen.stack._replace(places=seen.stack.places[:2]), self._now)
        return Sample(seen.stack, seen.runner, seen.cpu_share, seen.step)

    def _awaiting(self, sites: Sites, worker: Worker, loop: Any, root: Task | None) -> list[Sample]:
        """Sample the suspended tasks that `root` is waiting for in the end, or else all those of the loop."""
        # A busy loop is often seen between two tasks, and the sampler must learn that it is busy.
        self._cpu_share(worker)
        leaves = self._leaves(loop).get(root, [root] if root else [])
        if len(leaves) > _MAX_PARALLEL:
            from random import Random

            # A new generator, so that an app that seeds `random` gets the numbers that it expects.
            leaves = Random().sample(leaves, _MAX_PARALLEL)
        # A framework's own tasks, such as one that waits for the client to leave, hold nothing up.
        leaves = [task for task in leaves if _has_project_code(sites, task)] or leaves
        step = blocker = None
        if other := running_task(loop):
            step = self._task_sample(sites, worker, loop, other).step
            blocker = step.stack if step else None
        samples = []
        for task in leaves:
            seen = _describe(sites, suspended_stack(task), "awaiting", worker)
            samples.append(Sample(seen._replace(blocked_by=blocker), id(task), step=step))
        return samples

    def _leaves(self, loop: Any) -> dict[Task, list[Task]]:
        """Return, for each task and for None, the tasks under it that wait for no other task."""
        if loop not in self._descendants:
            lineages = [list(lineage(task)) for task in sys.modules["asyncio"].all_tasks(loop)]
            waiters = {waiter for _, *waiters in lineages for waiter in waiters}
            leaves = self._descendants[loop] = {}
            for task, *ancestors in lineages:
                if task not in waiters:
                    for ancestor in (*ancestors, None):
                        leaves.setdefault(ancestor, []).append(task)
        return self._descendants[loop]


class _StillFrame:
    """A frame as it was, although its thread has moved on."""

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame
        self.f_code = frame.f_code
        self.f_globals = frame.f_globals
        self.f_lineno = calls.line_of(frame)
        self.f_lasti = frame.f_lasti

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frame, name)


def _held_still(frames: list[FrameType], sites: Sites) -> list[Any]:
    """Fix the lines that a sample names, since the app may run on. If a file is new, it surely will."""
    files = list(map(_file_of, frames))
    if sites.sampled_files.issuperset(files):
        held: list[Any] = [_StillFrame(frames[0]), *frames[1:]]
        for depth, file in enumerate(files):
            if file not in sites.library_files and depth:
                held[depth] = _StillFrame(frames[depth])
        return held
    still = [_StillFrame(frame) for frame in frames]
    sites.sampled_files.update(files)
    switching.shorten()
    return still


def _works_for(task: Task, recording: Recording) -> bool:
    context = context_of(task)
    owner = context.get(active) if context else None
    return recording.holds(owner)


def _has_project_code(sites: Sites, task: Task) -> bool:
    return any(sites.app_file(frame.f_code.co_filename) for frame in awaits_of(task))


def _loop_under(innermost: FrameType) -> Any:
    """Return the event loop that a thread is running, if any."""
    if "asyncio" not in sys.modules:
        return None
    frame: FrameType | None = innermost
    while frame is not None:
        if frame.f_code.co_name in ("run_forever", "run"):
            function, file = frame.f_code.co_name, frame.f_code.co_filename
            if function == "run_forever" and file.endswith(_BASE_EVENTS):
                return frame.f_locals.get("self")
            if function == "run" and file.endswith(_RUNNERS):  # uvloop has no frame of its own.
                return getattr(frame.f_locals.get("self"), "_loop", None)
        frame = frame.f_back
    return None


def _describe(sites: Sites, frames: Iterable[FrameType], activity: Activity, worker: Worker) -> Stack:
    """Describe frames by the project's lines among them, and the library function beneath those."""
    frames = list(frames)
    awaiting = sites.among(suspended_stack(worker.called_by), _MAX_PLACES) if worker.called_by else ()
    places = (*sites.among(frames, _MAX_PLACES), *awaiting, *worker.called_from)
    function = ""
    library = []
    for frame in frames:
        filename = frame.f_code.co_filename
        if sites.app_file(filename):
            function = frame.f_code.co_qualname if places else ""
            break
        if filename.startswith(_PROFILER):
            if filename.startswith(_WATCHES):
                return Stack("computing", event=WATCHING, thread=worker.name)
        elif "<locals>" not in frame.f_code.co_qualname:  # A decorator's inner function tells nothing.
            library.append(frame)
    beneath = ""
    if library:
        # The function that the project called sums up a library's work. Without one, the innermost must do.
        beneath = calls.python_function(library[-1] if function else library[0])
    return Stack(
        activity,
        places[:_MAX_PLACES],
        function,
        beneath,
        thread=worker.name,
        startup=not _STARTUP.isdisjoint(map(_function_of, frames)),
        in_orm=any(str(frame.f_globals.get("__name__")).startswith(_ORMS) for frame in library),
    )
