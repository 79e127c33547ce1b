"""`TaskService`: an app's way to its tasks, which also sees that each local one has a worker."""

import asyncio
import os
import threading
import time
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._calls.call import Accepted
from manydoor._calls.services import Services
from manydoor._model.errors import Failure
from manydoor._model.task import Task
from manydoor._tasks.launching import LOG_FILE, Launcher
from manydoor._tasks.queue import SHARED_QUEUE, TaskQueue
from manydoor._tasks.records import Record, Ticket
from manydoor._tasks.seats import Seat
from manydoor._tasks.storage import local_database
from manydoor._tasks.worker import TaskWorker

_MOST_STARTS = 4
_SECONDS_BEFORE_DOUBT = 2
_NO_WORKER = "No worker is running. Start one with `manydoor tasks work`."


class _OwnWorker(NamedTuple):
    worker: TaskWorker
    queue: TaskQueue
    descriptor: int
    """Holds its seat."""


class TaskService:
    """Who runs a task depends on the store and on the app.

    With `tasks.url`, the operator's workers do. Otherwise an app that owns its process starts a worker
    process. An app inside another program may have plugins that no other process can load, so it runs them.

    Args:
        services: The app's.
        files: Its plugin files.
        owns_process: As for `App`.
    """

    def __init__(self, services: Services, files: Sequence[Path], owns_process: bool) -> None:
        self._services = services
        self._is_shared = bool(services.config.tasks.url)
        self._launcher = Launcher(services.config, files) if owns_process else None
        self._queue: TaskQueue | None = None
        self._database = local_database(services.config.root)
        self._opened_inode: int | None = None
        self._opening = threading.Lock()
        self._own_queue = os.urandom(8).hex()
        self._own_workers: list[_OwnWorker] = []
        self._seating = asyncio.Lock()
        self._starts: Counter[str] = Counter()
        self._shielded: set[asyncio.Task[Any]] = set()

    @property
    def queue(self) -> TaskQueue:
        """The tasks. The first use opens the store, and so blocks. Raises `Failure` if that fails."""
        with self._opening:
            if self._queue is None:
                self._queue = self._open()
                self._services.runtime.on_close(self._close)
            elif self._inode_of_database() != self._opened_inode:
                # `.manydoor/` was deleted, and no worker would see what is written to the file that is open.
                deleted, self._queue = self._queue, self._open()
                deleted.storage.close()
            return self._queue

    @property
    def has_store(self) -> bool:
        """Whether there can be any tasks. Asking this makes no file."""
        return self._is_shared or self._database.exists()

    async def submit(self, accepted: Accepted, door: str) -> Task | None:
        """Store a call for a worker. None says to run it at once, since it could not outlive its caller.

        Raises:
            Failure: There is no room for it, or the store failed.
        """
        if not (self._is_shared or self._launcher):
            if not accepted.channel.detach:
                return None
            await self.shielded(self._seat_own_worker())
        return await self._services.runtime.in_thread(self._accept, accepted, door)

    def attend(self, record: Record) -> Task:
        """See that a task which is waiting will be run, and return it as its caller is shown it. It blocks.

        Raises:
            Failure: No worker stays up for it.
        """
        task, ticket = record.as_task(), record.ticket
        if not record.may_start:
            self._starts.pop(ticket.id, None)
            return task
        with self.queue.storage.reaching():
            if heartbeats := self.queue.heartbeats:
                is_late = ticket.created + _SECONDS_BEFORE_DOUBT < time.time()
                return task._replace(note=_NO_WORKER) if is_late and not heartbeats.has_any() else task
            if problem := self._seat_a_worker(ticket):
                failure = Failure(f"The task {ticket.id} was interrupted: {problem}.", "unavailable")
                self.queue.end_unrun(ticket, "interrupted", failure)
                return (self.queue.read(ticket.id) or record).as_task()
        return task

    async def start_worker(self, queue_name: str, name: str) -> TaskWorker:
        """Run a queue's tasks on this event loop. Raises `Failure` if the store cannot be opened."""
        runtime = self._services.runtime
        worker = TaskWorker(self._services, await runtime.in_thread(lambda: self.queue), queue_name, name)
        worker.start()
        runtime.before_close(worker.stop_taking)
        return worker

    def shielded(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Future[Any]":
        """Start something that must finish even if its caller is cancelled. The app waits for it to close."""
        task = asyncio.create_task(work)
        self._shielded.add(task)
        task.add_done_callback(self._shielded.discard)
        return asyncio.shield(task)

    def _open(self) -> TaskQueue:
        queue = TaskQueue(self._services)
        self._opened_inode = self._inode_of_database()
        return queue

    def _inode_of_database(self) -> int | None:
        with suppress(OSError):
            return None if self._is_shared else self._database.stat().st_ino
        return None

    def _accept(self, accepted: Accepted, door: str) -> Task:
        if self._is_shared:
            return self.queue.accept(accepted, door, SHARED_QUEUE, None).as_task()
        if self._launcher is None:
            return self.queue.accept(accepted, door, self._own_queue, None).as_task()
        queue_name, launch = self._launcher.placement(self._services.catalog)
        Seat(Path(), queue_name)  # Where the system has no seats, this refuses before anything is stored.
        task = self.attend(self.queue.accept(accepted, door, queue_name, launch))
        self._starts.pop(task.id, None)
        return task

    def _seat_a_worker(self, ticket: Ticket) -> str | None:
        """Start a worker for a local task's queue, if that has none. Returns why there can be none."""
        seat = Seat(self.queue.folder, ticket.queue)
        if seat.holder() is not None:
            return None
        if ticket.launch is None:
            return "the program that was to run it has ended"
        if self._starts[ticket.id] >= _MOST_STARTS:
            return f"its worker does not stay up. See {seat.file.with_name(LOG_FILE)}"
        launcher = self._launcher or Launcher(self._services.config, ())
        variables = self.queue.variables_of(ticket)
        if variables is None:
            return "the environment of its command cannot be read"
        try:
            self._starts[ticket.id] += launcher.start_worker(seat, ticket.launch, variables)
        except OSError as error:
            return f"its worker cannot be started ({error})"
        return None

    async def _seat_own_worker(self) -> None:
        """See that a worker inside this program takes from the store that is open now."""
        async with self._seating:
            queue = await self._services.runtime.in_thread(lambda: self.queue)
            if self._own_workers:
                if self._own_workers[-1].queue is queue:
                    return
                self._own_workers[-1].worker.stop_taking()
                self._own_queue = os.urandom(8).hex()
            with queue.storage.reaching():
                seat = Seat(queue.folder, self._own_queue)
                descriptor = seat.take()
            assert descriptor is not None
            worker = await self.start_worker(seat.queue, seat.file.read_text())
            self._own_workers.append(_OwnWorker(worker, queue, descriptor))

    async def _close(self) -> None:
        if self._shielded:
            await asyncio.wait(self._shielded)
        while self._own_workers:
            worker, _, descriptor = self._own_workers.pop()
            with suppress(Failure):
                await worker.close()
            os.close(descriptor)
        self._seating = asyncio.Lock()  # The app may be opened again, on another event loop.
        queue, self._queue = self._queue, None
        if queue:
            queue.storage.close()
