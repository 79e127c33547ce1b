"""`TaskStore`: the keys that make up each task, and the order in which they are written.

Any process may die between two writes, so each step that must happen once is a key that only the first
writer can set. For a task `ID`:

    ID.ticket       Written last as it is accepted. Without it there is no such task.
    ID.call         The sealed arguments, caller and credentials. They are deleted when it ends.
    ID.claim.N      Set once, by the worker that makes attempt N.
    ID.variables    The sealed environment in which to start a local worker. Deleted when it ends.
    ID.report       Its progress, log lines and forms, which that worker keeps up to date.
    ID.answer.KEY   Set once: the sealed fields of a form.
    ID.cancel       Its caller wants it to stop.
    ID.outcome      Set once: how it ended, and then its result.

The spaces `open` and `done` list the tasks, so that none of this need be scanned.
"""

import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from huey.constants import EmptyData

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._model.form import Form
from manydoor._tasks.records import ATTEMPTS, Claim, Outcome, Record, Report, Ticket, from_bytes, to_bytes
from manydoor._tasks.storage import Storage

VERSION = 1
LEAST_BYTES = 16 * 1024
"""What a task counts as at least, so that the limit on size also bounds their number."""

_CLAIMS = tuple(f"claim.{attempt}" for attempt in range(1, ATTEMPTS + 1))
_STATE = ("ticket", "outcome", "cancel", "report", *_CLAIMS)
_KEYS_AT_ONCE = 500
_SECONDS_BETWEEN_EXPIRIES = 60
_SECONDS_TO_FINISH_ADDING = 600


class TaskStore:
    """Its methods block, and must be called within `storage.reaching`. Any thread may call them.

    Raises:
        Failure: The store is of a later version. It is left untouched.
    """

    def __init__(self, storage: Storage, config: Config) -> None:
        self._storage = storage
        self._settings = config.tasks
        self._data = storage.space("data")
        self._open = storage.space("open")
        self._done = storage.space("done")
        version = self._data.peek_data("version")
        if version is EmptyData:
            self._data.put_if_empty("version", b"%d" % VERSION)
        elif int(version) != VERSION:
            message = f"The store of tasks is of version {int(version)}, and this release reads {VERSION}."
            raise Failure(f"{message} Upgrade manydoor.", "unavailable")

    # Accepting

    def make_room(self, size: int) -> None:
        """Count a new task against the limits.

        Raises:
            Failure: `unavailable`, if the queue or the store is full.
        """
        most = self._settings.queue_size
        if self._open.result_store_size() >= most:
            message = f"{most} tasks are unfinished. Try again later, or raise tasks.queue_size."
            raise Failure(message, "unavailable")
        size = max(size, LEAST_BYTES)
        if self._take_bytes(size, self._settings.store_bytes):
            return
        if not (self.expire(at_most_every=1) and self._take_bytes(size, self._settings.store_bytes)):
            message = "The store of tasks is full. Try again once some expire, or raise tasks.store_bytes."
            raise Failure(message, "unavailable")

    def has_room_for_result(self, size: int) -> bool:
        """Count a result. One whose task has run gets twice the room, so that it is seldom lost."""
        return size <= LEAST_BYTES or self._take_bytes(_beyond_least(size), 2 * self._settings.store_bytes)

    def add(self, ticket: Ticket, call: bytes, variables: bytes | None) -> None:
        """Store a task, and put it in its queue."""
        self._open.put_data(ticket.id, to_bytes(ticket))
        self._data.put_data(f"{ticket.id}.call", call)
        if variables:
            self._data.put_data(f"{ticket.id}.variables", variables)
        self._data.put_data(f"{ticket.id}.ticket", to_bytes(ticket))
        self.enqueue(ticket)

    # Queues. A task may be in one twice, since only a claim lets a worker run it.

    def enqueue(self, ticket: Ticket) -> None:
        """Offer a task to the workers of its queue."""
        self._storage.space(ticket.queue).enqueue(ticket.id.encode())

    def dequeue(self, queue: str) -> str | None:
        """Take the next id, if there is one. Redis and PostgreSQL wait a second for it."""
        data = self._storage.space(queue).dequeue()
        return None if data is None else bytes(data).decode()

    def queued(self, queue: str) -> set[str]:
        """The ids in a queue."""
        return {bytes(data).decode() for data in self._storage.space(queue).enqueued_items()}

    # Reading

    def read(self, id: str) -> Record | None:
        """One task, with `is_running` still to be judged. None if it is unknown or has expired."""
        found = self._data.peek_many([f"{id}.{part}" for part in _STATE])
        parts = {key.removeprefix(f"{id}."): bytes(value) for key, value in found.items()}
        if "ticket" not in parts:
            return None
        claims = [from_bytes(Claim, parts[name]) for name in _CLAIMS if name in parts]
        record = Record(from_bytes(Ticket, parts["ticket"]), is_cancelled="cancel" in parts)
        if claims:
            report = from_bytes(Report, parts["report"]) if "report" in parts else None
            is_current = report and report.attempt == claims[-1].attempt
            record = record._replace(claim=claims[-1], report=report if is_current else None)
        if "outcome" in parts:
            summary, _, result = parts["outcome"].partition(b"\n")
            outcome = from_bytes(Outcome, summary)
            return record._replace(outcome=outcome, result=result) if outcome.expires > time.time() else None
        if record.report and record.report.forms:
            forms = [Form(*form) for form in record.report.forms]
            answered = self.peek(answer_key(id, form.key) for form in forms)
            open_forms = tuple(form for form in forms if answer_key(id, form.key) not in answered)
            return record._replace(open_forms=open_forms)
        return record

    def peek(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The values of those keys that are set."""
        found: dict[str, Any] = {}
        keys = iter(keys)
        while some := list(islice(keys, _KEYS_AT_ONCE)):
            found |= self._data.peek_many(some)
        return {key: bytes(value) for key, value in found.items()}

    def unfinished(self) -> list[Ticket]:
        """The tasks that have not ended, and any whose ending was cut short."""
        return [from_bytes(Ticket, bytes(data)) for data in self._open.result_items().values()]

    def finished(self) -> list[Record]:
        """The tasks that have ended, without their results. Some may have expired."""
        entries = (bytes(data).split(b"\n") for data in self._done.result_items().values())
        return [
            Record(from_bytes(Ticket, ticket), from_bytes(Outcome, outcome)) for ticket, outcome in entries
        ]

    # Running

    def set_once(self, key: str, value: bytes) -> bool:
        """Set a key unless another writer has. It is safe to repeat after an error."""
        return bool(self._data.put_if_empty(key, value)) or self.peek([key]).get(key) == value

    def put(self, key: str, value: bytes) -> None:
        """Set a key."""
        self._data.put_data(key, value)

    def delete(self, key: str) -> None:
        """Remove a key, if it is set."""
        self._data.delete_data(key)

    # Ending

    def end(self, ticket: Ticket, outcome: Outcome, result: bytes = b"") -> bool:
        """Record how a task ended, and say whether this was the first and so the only such record."""
        is_first = self.set_once(f"{ticket.id}.outcome", to_bytes(outcome) + b"\n" + result)
        if is_first:
            self.file_as_done(ticket, outcome)
        else:
            self._give_back(_beyond_least(outcome.size))
        return is_first

    def file_as_done(self, ticket: Ticket, outcome: Outcome) -> None:
        """The steps that follow an outcome. They are safe to repeat."""
        self._done.put_data(ticket.id, to_bytes(ticket._replace(launch=None)) + b"\n" + to_bytes(outcome))
        self.delete(f"{ticket.id}.call")
        if ticket.launch:
            self.delete(f"{ticket.id}.variables")
        if self._open.delete_data(ticket.id):
            self._give_back(_beyond_least(ticket.size))

    def drop_if_abandoned(self, ticket: Ticket) -> None:
        """Remove what is left of a task that `read` does not find, unless it may still be being added."""
        if ticket.created + _SECONDS_TO_FINISH_ADDING < time.time():
            self._remove(ticket.id)
            if self._open.delete_data(ticket.id):
                self._give_back(max(ticket.size, LEAST_BYTES))

    def expire(self, at_most_every: float = _SECONDS_BETWEEN_EXPIRIES) -> bool:
        """Delete the expired tasks. False if a process has done so too lately."""
        now = time.time()
        if 0 <= now - float(self.peek(["expired"]).get("expired", 0)) < at_most_every:
            return False
        self.put("expired", b"%f" % now)
        for ticket, outcome, *_ in self.finished():
            if outcome and outcome.expires <= now:
                self._remove(ticket.id)
                if self._done.delete_data(ticket.id):
                    self._give_back(max(outcome.size, LEAST_BYTES))
        return True

    def _remove(self, id: str) -> None:
        report = self.peek([f"{id}.report"]).get(f"{id}.report")
        for key, *_ in from_bytes(Report, report).forms if report else ():
            self.delete(answer_key(id, key))
        for part in (*_STATE, "call", "variables"):  # The ticket goes first, so no reader sees half a task.
            self.delete(f"{id}.{part}")

    def _take_bytes(self, size: int, most: int) -> bool:
        if self._data.incr("bytes", size) <= most:
            return True
        self._give_back(size)
        return False

    def _give_back(self, size: int) -> None:
        if size:
            self._data.incr("bytes", -size)


def _beyond_least(size: int) -> int:
    return max(size - LEAST_BYTES, 0)


def answer_key(id: str, form_key: str) -> str:
    """The key of the answer to one of a task's forms."""
    return f"{id}.answer.{form_key}"
