"""`TaskWorker`: takes tasks from one queue, runs them, and keeps the store told."""

import asyncio
import contextvars
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from manydoor._calls.services import Services
from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.weight import has_neighbours
from manydoor._tasks import payloads
from manydoor._tasks.execution import Execution
from manydoor._tasks.queue import TaskQueue, cancellation
from manydoor._tasks.records import Claim, Outcome, Report, Ticket, to_bytes
from manydoor._tasks.turns import Turns

T = TypeVar("T")

_POLL_SECONDS = 0.1
_SHORTEST_IDLE_SECONDS = 0.002
_LONGEST_IDLE_SECONDS = 0.05
_RETRY_SECONDS = 1
_BEATS_IN_A_LEASE = 4

_log = logging.getLogger("manydoor")


class _Stopped(Exception):
    """The worker stopped while the store could not be reached."""


class TaskWorker:
    """Make it on the event loop on which its tasks are to run, and `start` it.

    Args:
        services: Those of the app whose tools it runs.
        queue: The project's tasks.
        queue_name: The queue that it takes from.
        name: What its claims say. No other worker ever has it.
    """

    def __init__(self, services: Services, queue: TaskQueue, queue_name: str, name: str) -> None:
        self._services = services
        self._settings = services.config.tasks
        self._queue = queue
        self._queue_name = queue_name
        self._name = name
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.Context()  # No task inherits from the request that started the worker.
        self._context.run(has_neighbours.set, True)
        self._slots = threading.Semaphore(self._settings.concurrency)
        self._turns = Turns(services.config.limits)
        self._claimed: set[str] = set()
        self._executions: dict[str, Execution] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._used_answers: dict[str, list[str]] = {}
        self._publishing = asyncio.Lock()
        self._has_news = asyncio.Event()
        self._stopping = threading.Event()
        self._closed = threading.Event()
        self._last_busy = time.monotonic()
        self._last_beat = float("-inf")
        self._last_problem = ""

    @property
    def idle_seconds(self) -> float:
        """For how long it has had nothing to do."""
        return 0 if self._claimed else time.monotonic() - self._last_busy

    def start(self) -> None:
        """Begin to take tasks. It has threads, since the store blocks and a tool may block the loop."""
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._take, self._sweep, self._beat)
        ]
        for thread in self._threads:
            thread.start()
        self._watching = asyncio.create_task(self._watch(), context=self._context.copy())

    def stop_taking(self) -> None:
        """Take no more tasks. Those that are running go on."""
        self._stopping.set()

    async def close(self) -> None:
        """Wait for its tasks to be recorded, and leave. End their calls first, as closing the app does."""
        self._stopping.set()
        in_thread = self._services.runtime.in_thread
        await in_thread(self._threads[0].join)
        self._closed.set()
        await asyncio.sleep(0)  # For a task that was taken last.
        if self._tasks:
            await asyncio.wait(self._tasks)
        self._watching.cancel()
        await in_thread(self._leave)

    # On threads of their own

    def _take(self) -> None:
        with suppress(_Stopped):
            pause = _SHORTEST_IDLE_SECONDS
            while not self._stopping.is_set():
                if not self._slots.acquire(timeout=_POLL_SECONDS):
                    continue
                id = self._retrying(partial(self._queue.store.dequeue, self._queue_name))
                if not (id and self._claim(id)):
                    self._slots.release()
                if id:
                    pause = _SHORTEST_IDLE_SECONDS
                elif not self._queue.storage.space(self._queue_name).blocking:
                    self._stopping.wait(pause)
                    pause = min(pause * 1.5, _LONGEST_IDLE_SECONDS)

    def _claim(self, id: str) -> bool:
        """Claim a task and start it, if that is this worker's to do."""
        queue = self._queue
        self._last_busy = time.monotonic()
        record = self._retrying(partial(queue.read, id))
        if record is None or not record.may_start or id in self._claimed:
            return False
        if self._stopping.is_set():
            self._retrying(partial(queue.store.enqueue, record.ticket))
            return False
        claim = Claim(self._name, record.claim.attempt + 1 if record.claim else 1, time.time())
        found = self._retrying(partial(queue.try_claim, id, claim))
        if found is None or "call" not in found:
            return False
        if "cancel" in found:
            self._retrying(partial(queue.end_unrun, record.ticket, "cancelled", cancellation(record.ticket)))
            return False
        self._claimed.add(id)
        self._loop.call_soon_threadsafe(
            self._begin, record.ticket, claim, found["call"], context=self._context
        )
        return True

    def _sweep(self) -> None:
        while not self._stopping.is_set():
            with suppress(_Stopped):
                self._retrying(partial(self._queue.sweep, self._queue_name))
            self._stopping.wait(self._settings.lease_seconds / _BEATS_IN_A_LEASE)

    def _beat(self) -> None:
        interval = self._settings.lease_seconds / _BEATS_IN_A_LEASE
        while self._queue.heartbeats and not self._closed.wait(interval):
            with suppress(Failure), self._queue.storage.reaching():  # The other threads report it.
                self._renew_lease()

    def _renew_lease(self) -> None:
        if heartbeats := self._queue.heartbeats:
            now = time.time()
            heartbeats.beat(self._name, self._settings.lease_seconds)
            self._last_beat = now

    def _leave(self) -> None:
        for thread in self._threads:
            thread.join()
        if heartbeats := self._queue.heartbeats:
            with suppress(Failure), self._queue.storage.reaching():  # Its lease will end instead.
                heartbeats.leave(self._name)

    def _retrying(self, step: Callable[[], T]) -> T:
        """Take a step that is safe to repeat, until the store answers.

        Raises:
            _Stopped: The worker is stopping, and the store does not answer.
        """
        while True:
            try:
                with self._queue.storage.reaching():
                    # After an outage it would otherwise claim tasks, and sweep its own, as one that is dead.
                    if self._last_beat + self._settings.lease_seconds / 2 < time.time():
                        self._renew_lease()
                    result = step()
            except Failure as failure:
                self._report_problem(failure)
                if self._stopping.wait(_RETRY_SECONDS):
                    raise _Stopped from None
            else:
                self._last_problem = ""
                return result

    def _report_problem(self, failure: Failure) -> None:
        if failure.message != self._last_problem:
            self._last_problem = failure.message
            _log.error("%s The worker keeps trying.", failure.message)

    # On the event loop

    def _begin(self, ticket: Ticket, claim: Claim, sealed_call: bytes) -> None:
        execution = Execution(self._services, self._queue, ticket, claim, self._turns, self._has_news.set)
        task = asyncio.create_task(self._execute(execution, sealed_call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _execute(self, execution: Execution, sealed_call: bytes) -> None:
        id = execution.ticket.id
        self._executions[id] = execution
        try:
            ending = await execution.run(sealed_call)
            del self._executions[id]
            report = execution.take_report()
            if report:
                async with self._publishing:  # An earlier report must not land after this one.
                    pass
            if ending:
                await self._services.runtime.in_thread(self._record, execution.ticket, report, *ending)
        except _Stopped:
            _log.error("The outcome of the task %s could not be stored, so it counts as interrupted.", id)
        finally:
            self._last_busy = time.monotonic()
            self._claimed.discard(id)
            self._slots.release()

    def _record(self, ticket: Ticket, report: Report | None, outcome: Outcome, reply: Reply | None) -> None:
        """Store the last report and the outcome. It blocks, and raises as `_retrying` does."""
        queue, store = self._queue, self._queue.store
        if report:
            self._retrying(partial(self._publish, ticket.id, report))
        result = payloads.reply_bytes(reply) if reply else b""
        if outcome.is_sealed:
            result = queue.seal.close(result, ticket.id)
        if not self._retrying(partial(store.has_room_for_result, len(result))):
            problem = f"{ticket.tool} ran, but there was no room for its result. Raise tasks.store_bytes."
            outcome, result = queue.outcome("failed", Failure(problem, "too_large")), b""
        if not self._retrying(partial(store.end, ticket, outcome._replace(size=len(result)), result)):
            _log.warning("The task %s had been given up, so its outcome is dropped.", ticket.id)

    async def _watch(self) -> None:
        """Publish the running tasks' reports, and bring them their answers and cancellations."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), _POLL_SECONDS)
            self._has_news.clear()
            if self._executions:
                async with self._publishing:
                    await self._exchange(dict(self._executions))

    async def _exchange(self, executions: dict[str, Execution]) -> None:
        reports = {id: report for id, running in executions.items() if (report := running.take_report())}
        answers = {id: running.awaited_answers() for id, running in executions.items()}
        # A task has an outcome while it runs only if this worker was taken for dead.
        wanted = [key for id in executions for key in (f"{id}.cancel", f"{id}.outcome", *answers[id])]
        try:
            found = await self._services.runtime.in_thread(self._publish_and_peek, reports, wanted)
        except Failure as failure:
            self._report_problem(failure)
            for id in reports:
                executions[id].keep_report()
            return
        for id, running in executions.items():
            if f"{id}.cancel" in found or f"{id}.outcome" in found:
                running.cancel()
            for key, answer in answers[id].items():
                if key in found and not answer.done():
                    answer.set_result(found[key])
                    self._used_answers.setdefault(id, []).append(key)

    def _publish_and_peek(self, reports: dict[str, Report], keys: list[str]) -> dict[str, bytes]:
        with self._queue.storage.reaching():
            for id, report in reports.items():
                self._publish(id, report)
            return self._queue.store.peek(keys)

    def _publish(self, id: str, report: Report) -> None:
        """An answer is deleted only after a report without its form, or that form would look open again."""
        self._queue.store.put(f"{id}.report", to_bytes(report))
        for key in self._used_answers.pop(id, ()):
            self._queue.store.delete(key)
