"""`TaskQueue`: a project's tasks, under no policy. A reader settles any whose worker has died."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from manydoor._calls.call import Accepted
from manydoor._calls.services import Services
from manydoor._model.errors import Failure
from manydoor._model.exact_json import exact_json
from manydoor._model.reply import Reply
from manydoor._model.task import TaskStatus
from manydoor._tasks import payloads
from manydoor._tasks.heartbeats import Heartbeats
from manydoor._tasks.records import MARKS, Claim, Outcome, Record, Ticket, to_bytes
from manydoor._tasks.sealing import Seal
from manydoor._tasks.seats import is_seated, remove_stale_seats
from manydoor._tasks.storage import Storage, tasks_folder
from manydoor._tasks.store import TaskStore, answer_key

SHARED_QUEUE = "queue"
"""The one queue of a store that `tasks.url` names."""


class TaskQueue:
    """Its methods block. Any thread may call them, and each raises `Failure` if the store cannot be used."""

    def __init__(self, services: Services) -> None:
        config = services.config
        self._services = services
        self.storage = Storage(config)
        """The connections."""
        self.seal = Seal(config)
        """Encrypts arguments and answers."""
        try:
            with self.storage.reaching():
                self.store = TaskStore(self.storage, config)
                """The keys of each task."""
                self.heartbeats = Heartbeats(self.storage) if config.tasks.url else None
                """Which workers are alive, if the store is shared."""
        except Failure:
            self.storage.close()
            raise

    @property
    def folder(self) -> Path:
        """Where the local workers have their seats."""
        return tasks_folder(self._services.config.root)

    def accept(self, accepted: Accepted, door: str, queue: str, launch: dict[str, Any] | None) -> Record:
        """Store a call. From here on it is never lost.

        Raises:
            Failure: There is no room for it, or the store failed.
        """
        spec = accepted.spec
        marks = [mark for mark in MARKS if getattr(spec, mark)]
        with self.storage.reaching():
            call = self.seal.close(payloads.call_bytes(accepted, door), accepted.id)
            self.store.make_room(len(call))
        caller = accepted.channel.caller.name
        ticket = Ticket(
            accepted.id,
            spec.name,
            marks,
            caller,
            door,
            time.time(),
            queue,
            launch,
            len(call),
            spec.tags,
            spec.credentials,
            accepted.withholds_id,
        )
        try:
            with self.storage.reaching():
                self.store.add(ticket, call, self._sealed_variables(ticket) if launch else None)
        except Failure as failure:
            doubt = f"The task {ticket.id} may have been accepted, so look for it before you try again."
            raise Failure(f"{failure.message} {doubt}", "unavailable") from None
        return Record(ticket)

    def read(self, id: str) -> Record | None:
        """A task as it stands. If nothing can finish it any more, it is ended first."""
        with self.storage.reaching():
            record = self.store.read(id)
            if record is None or record.outcome:
                return record
            if record.claim and self._is_alive(record.claim.worker):
                return record._replace(is_running=True)
            if record.may_start:
                return record
            if record.is_cancelled:
                self.end_unrun(record.ticket, "cancelled", cancellation(record.ticket))
            else:
                self.end_unrun(record.ticket, "interrupted", _interruption(record))
            return self.store.read(id)

    def read_all(self, caller: str) -> list[Record]:
        """The tasks of one caller, newest first, without their results."""
        with self.storage.reaching():
            self.store.expire()
            # In this order, a task that ends meanwhile is found twice and not missed.
            unfinished = [
                self.read(ticket.id) for ticket in self.store.unfinished() if ticket.caller == caller
            ]
            finished = [record for record in self.store.finished() if record.ticket.caller == caller]
        now = time.time()
        records = {
            record.ticket.id: record._replace(result=b"") for record in (*unfinished, *finished) if record
        }
        current = [
            record for record in records.values() if not record.outcome or record.outcome.expires > now
        ]
        return sorted(current, key=lambda record: record.ticket.created, reverse=True)

    def variables_of(self, ticket: Ticket) -> dict[str, str] | None:
        """The environment of the command that began a local task. None if it, or its key, is gone."""
        key = f"{ticket.id}.variables"
        with self.storage.reaching():
            sealed = self.store.peek([key]).get(key, b"")
            try:
                variables: dict[str, str] = json.loads(self.seal.open(sealed, key))
            except Failure:
                return None
        return variables

    def reply_of(self, record: Record) -> Reply:
        """What a finished task's call returned.

        Raises:
            Failure: What it raised.
        """
        outcome = record.outcome
        assert outcome
        if failure := outcome.failure:
            raise failure
        with self.storage.reaching():
            data = self.seal.open(record.result, record.ticket.id) if outcome.is_sealed else record.result
        return payloads.read_reply(data, record.ticket.spec._replace(untrusted=outcome.untrusted))

    def answer(self, id: str, form_key: str, fields: Mapping[str, Any] | None) -> bool:
        """Leave an answer for the worker. False if the form has one already."""
        key = answer_key(id, form_key)
        with self.storage.reaching():
            return self.store.set_once(key, self.seal.close(exact_json(fields), key))

    def cancel(self, id: str) -> None:
        """Ask a task to stop. A worker looks for this after its claim, so neither misses the other."""
        with self.storage.reaching():
            self.store.put(f"{id}.cancel", json.dumps(time.time()).encode())

    def try_claim(self, id: str, claim: Claim) -> dict[str, bytes] | None:
        """Make a claim. If no other worker was first, return those of `call` and `cancel` that are set."""
        with self.storage.reaching():
            if not self.store.set_once(f"{id}.claim.{claim.attempt}", to_bytes(claim)):
                return None
            found = self.store.peek([f"{id}.call", f"{id}.cancel"])
        return {key.removeprefix(f"{id}."): value for key, value in found.items()}

    def outcome(self, status: TaskStatus, failure: Failure | None = None) -> Outcome:
        """An outcome as of now."""
        now = time.time()
        outcome = Outcome(status, now, now + self._services.config.tasks.keep_hours * 3600)
        return outcome._replace(code=failure.code, message=failure.message) if failure else outcome

    def end_unrun(self, ticket: Ticket, status: TaskStatus, failure: Failure) -> None:
        """End a task that no call is running, and so write the audit entry that the call would have."""
        outcome = self.outcome(status, failure)
        with self.storage.reaching():
            is_first = self.store.end(ticket, outcome)
        if is_first and self._services.audit:
            self._services.audit.record(
                id=ticket.id,
                caller=ticket.caller,
                door=ticket.door,
                kind="tool",
                capability=ticket.tool,
                outcome=failure.code,
                duration_ms=round((outcome.finished - ticket.created) * 1000, 3),
                arguments=None,
            )

    def sweep(self, queue: str) -> None:
        """Finish what dead processes left half done with the tasks of one queue, and delete expired tasks."""
        with self.storage.reaching():
            tickets = [ticket for ticket in self.store.unfinished() if ticket.queue == queue]
            waiting = self.store.queued(queue) if tickets else set()
            for ticket in tickets:
                if ticket.id not in waiting:
                    self._recover(ticket)
            if not self.store.expire():
                return
            if self.heartbeats:
                self.heartbeats.forget_the_dead()
            else:
                remove_stale_seats(self.folder)

    def _sealed_variables(self, ticket: Ticket) -> bytes:
        return self.seal.close(json.dumps(dict(os.environ)).encode(), f"{ticket.id}.variables")

    def _recover(self, ticket: Ticket) -> None:
        record = self.read(ticket.id)
        if record is None:
            self.store.drop_if_abandoned(ticket)
        elif record.outcome:
            self.store.file_as_done(ticket, record.outcome)
        elif record.may_start:
            self.store.enqueue(ticket)

    def _is_alive(self, worker: str) -> bool:
        return self.heartbeats.is_alive(worker) if self.heartbeats else is_seated(self.folder, worker)


def cancellation(ticket: Ticket) -> Failure:
    """The failure of a task that its caller cancelled."""
    return Failure(f"The task {ticket.id} was cancelled.", "cancelled")


def _interruption(record: Record) -> Failure:
    ticket, claim = record.ticket, record.claim
    if claim and claim.attempt > 1:
        what = f"its worker stopped on each of {claim.attempt} attempts"
    else:
        what = f"its worker stopped. {ticket.tool} may have done some of its work, and was not run again"
    return Failure(f"The task {ticket.id} was interrupted: {what}.", "unavailable")
