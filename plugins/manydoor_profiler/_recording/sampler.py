"""The thread that samples every open recording, and stores those that run for long."""

import _thread
import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.moment import Moment
from manydoor_profiler._recording.recording import Recording
from manydoor_profiler._sampling import switching
from manydoor_profiler._sampling.garbage import postponing_garbage_collection, showing_garbage_collection
from manydoor_profiler._sampling.stacks import Stack
from manydoor_profiler._sampling.workers import has_green_threads

#: Stores a recording that is still running. It gets what the work is doing, and the seconds to the next call.
SaveRunning = Callable[[Recording, Stack, float], None]

_INTERVAL = 0.004
_LONGEST_INTERVAL = 0.02
#: The share of the process's time that sampling may take. With many recordings, samples become rarer.
_BUDGET = 0.018
_LEAST_COST = 0.00005
_COST_GROWTH = 1.3
#: How long the thread goes on after the last recording, since waking it for each request would cost more.
_LINGER = 0.1
_FIRST_SAVE = 1.0
_LONGEST_BETWEEN_SAVES = 30.0
#: With nothing to sample, the thread looks as seldom as it does at work of this age.
_AGE_WHEN_IDLE = 1.0
_LATE = 0.01
_COMPUTING_SHARE = 0.05
_CONTENDED_SHARE = 0.3
_CONTENTION_PAUSE = 0.25


class _Watched:
    def __init__(self, recording: Recording, save: SaveRunning) -> None:
        self.id = recording.id
        self.recording = weakref.ref(recording)
        self.save = save
        self.began = self.sampled_at = recording.began
        self.next_save = recording.began + _FIRST_SAVE


class Sampler:
    """Owns the sampling thread, which the app's `threading` module does not list and never waits for."""

    def __init__(self) -> None:
        self._watched: dict[str, _Watched] = {}
        self._has_fork_hooks = False
        self._contended_until = 0.0
        self._reset()

    def watch(self, recording: Recording, save: SaveRunning) -> None:
        """Sample a recording's workers until it is closed."""
        if has_green_threads():
            return
        self._watched[recording.id] = _Watched(recording, save)
        if self._is_asleep:
            self._wake()

    def forget(self, recording: Recording) -> None:
        """Stop sampling a recording."""
        self._watched.pop(recording.id, None)

    def recordings(self) -> list[Recording]:
        """Return the recordings that are being sampled."""
        found = (watched.recording() for watched in list(self._watched.values()))
        return [recording for recording in found if recording is not None and not recording.closed]

    def _reset(self) -> None:
        self._is_asleep = True
        self._must_stop = False
        self._native_id = 0
        #: Held for as long as the thread exists.
        self._alive = _thread.allocate_lock()
        #: The thread sleeps by waiting for this lock, so releasing it wakes the thread.
        self._alarm = _thread.allocate_lock()
        self._alarm.acquire()

    def _wake(self) -> None:
        self._is_asleep = False
        if not self._alive.acquire(blocking=False):
            self._ring()
            return
        if not self._has_fork_hooks and hasattr(os, "register_at_fork"):
            self._has_fork_hooks = True
            os.register_at_fork(before=self._stop, after_in_parent=self._resume, after_in_child=self._restart)
        try:
            _thread.start_new_thread(self._run, ())
        except RuntimeError:  # The interpreter is shutting down, or has no thread to spare.
            self._is_asleep = True
            self._alive.release()

    def _ring(self) -> None:
        with suppress(RuntimeError):  # It has been rung already.
            self._alarm.release()

    def _stop(self) -> None:
        """End the thread before a fork, so that it holds no lock and Python does not warn of threads."""
        self._must_stop = True
        self._ring()
        if self._alive.acquire(timeout=1):
            self._alive.release()
            deadline = time.monotonic() + 0.05
            while os.path.exists(f"/proc/self/task/{self._native_id}") and time.monotonic() < deadline:
                time.sleep(0)

    def _resume(self) -> None:
        self._must_stop = False
        self._is_asleep = True
        if self._watched and not has_green_threads():
            self._wake()

    def _restart(self) -> None:
        # The open recordings are the parent's. The thread starts again with the child's first.
        self._watched.clear()
        switching.restore()
        self._reset()

    def _run(self) -> None:
        self._native_id = _thread.get_native_id()
        try:
            while not self._must_stop:
                with guard("sample"), showing_garbage_collection():
                    self._sample_while_needed()
                switching.restore()
                self._is_asleep = True
                if not self._must_stop:
                    # A recording that began just now saw the thread awake, and so rang no alarm.
                    self._alarm.acquire(timeout=_LINGER if self._watched else -1)
                self._is_asleep = False
        finally:
            self._is_asleep = True
            self._alive.release()

    def _sample_while_needed(self) -> None:
        last_needed = last = due = time.perf_counter()
        last_cpu = time.process_time()
        own_cpu, usual_cost = time.thread_time(), _LEAST_COST
        while not self._must_stop and last - last_needed < _LINGER:
            # First of all, or the app would take the GIL back and move on while its frames are being read.
            switching.restore()
            now, cpu = time.perf_counter(), time.process_time()
            watched = list(self._watched.values())
            if watched:
                last_needed = now
            # Most requests are over before their first sample is due, and then cost nothing here.
            ripe = [entry for entry in watched if now - entry.sampled_at >= _INTERVAL / 2]
            age = _AGE_WHEN_IDLE
            if ripe:
                since_last = max(now - last, 1e-6)
                with postponing_garbage_collection():
                    self._sample(ripe, now, since_last, (cpu - last_cpu) / since_last, now - due)
                self._save_running(ripe, now)
                age = now - max(entry.began for entry in ripe)
            cost = time.thread_time() - own_cpu
            own_cpu += cost
            # The first look at a file is costly and some stacks are short, so only a lasting change counts.
            usual_cost = min(usual_cost * _COST_GROWTH, max(cost, usual_cost / _COST_GROWTH, _LEAST_COST))
            last, last_cpu = now, cpu
            due = now + max(_interval(age), usual_cost / _BUDGET)
            # If a C call has held this round up, the app is still on that line, and is sampled at once.
            if (pause := due - time.perf_counter()) > 0:
                self._alarm.acquire(timeout=pause)

    def _sample(
        self, ripe: list[_Watched], now: float, since_last: float, busy_share: float, delay: float
    ) -> None:
        """Sample each recording, and choose the switch interval until the next round."""
        is_late = delay > _LATE
        moment = Moment(now, since_last, busy_share, is_late)
        # The call that held the sampler up began, on average, halfway through the sampler's pause.
        earlier_ms = (since_last - delay) / 2 * 1000 if is_late else 0.0
        for entry in ripe:
            recording = entry.recording()
            if recording is None or recording.closed:
                self._watched.pop(entry.id, None)
                continue
            with guard("take a sample"):
                ms = (now - entry.sampled_at) * 1000
                recording.note_samples(moment.samples(recording), now, ms, earlier_ms)
            entry.sampled_at = now
        is_computing = moment.largest_cpu_share > _COMPUTING_SHARE
        # Threads that compute side by side would lose time by switching often.
        if is_computing and busy_share - moment.largest_cpu_share > _CONTENDED_SHARE:
            self._contended_until = now + _CONTENTION_PAUSE
        if is_computing and now >= self._contended_until:
            switching.shorten()
        else:
            switching.restore()

    def _save_running(self, ripe: list[_Watched], now: float) -> None:
        for entry in ripe:
            recording = entry.recording()
            if recording is not None and recording.doing and now >= entry.next_save:
                pause = min((now - recording.began) / 2, _LONGEST_BETWEEN_SAVES)
                entry.next_save = now + pause
                entry.save(recording, recording.doing, pause)


def _interval(age: float) -> float:
    """Return the time to the next sample. It varies, so that it cannot keep step with a loop of the app's."""
    interval = min(_INTERVAL * (1 + age), _LONGEST_INTERVAL)
    chance = time.perf_counter_ns() % 997 / 997  # Random enough, and `random` is slow to import.
    return interval * (0.75 + chance / 2)


sampler = Sampler()
