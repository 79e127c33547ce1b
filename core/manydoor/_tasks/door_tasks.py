"""`DoorTasks`: the tasks as one door's policy shows them to each caller. `Tasks` documents its methods."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from manydoor._calls.failures import as_failure
from manydoor._calls.view import DoorView
from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.errors import Failure, NoOpenForm
from manydoor._model.reply import Reply
from manydoor._model.task import Task
from manydoor._model.weight import has_neighbours
from manydoor._runtime.deadline import Deadline
from manydoor._tasks.follower import Follower, GaveUp
from manydoor._tasks.records import Record
from manydoor._tasks.service import TaskService
from manydoor._tasks.storage import StoreError

T = TypeVar("T")

_ID = re.compile(r"[0-9a-f]{24}")
_LONGEST_QUOTED = 100
_SECONDS_TO_STOP = 2
_FIRST_PAUSE_SECONDS = 0.001
_LONGEST_PAUSE_SECONDS = 0.2
_PAUSE_GROWTH = 1.25
_WITHHELD = (
    "It ran with one person's credential, under a name that several share, so only they were told its id. "
    "To give each their own list, set `identify_by` in [access]."
)


class _LostSight(GaveUp):
    """The store is down, so the task can be neither followed nor cancelled."""


class DoorTasks:
    """Its plain methods block. `within_budget` holds a result to the door's `reply_bytes`."""

    def __init__(
        self, view: DoorView, service: TaskService, within_budget: Callable[[Reply, Caller], Awaitable[Reply]]
    ) -> None:
        self._within_budget = within_budget
        self._view = view
        self._service = service
        self._runtime = view.services.runtime

    def list(self, caller: Caller = LOCAL) -> list[Task]:
        """The caller's tasks, of the tools that this door may use."""
        if not self._service.has_store:
            return []
        records = self._service.queue.read_all(caller.name)
        allowed = [
            record for record in records if not self._view.policy.refusal_of(record.ticket.spec, caller)
        ]
        return [self._as_listed(record) for record in allowed]

    def get(self, id: str, caller: Caller = LOCAL) -> Task:
        """One task, as it stands."""
        return self._service.attend(self._record(id, caller))

    async def wait(self, id: str, channel: Channel = SILENT) -> Reply:
        """Follow a task to its end."""
        return await self._wait(id, channel, is_own_call=False)

    async def see_through(self, task: Task, channel: Channel) -> Reply:
        """Wait for a caller who knows nothing of tasks. If it gives up, the task is cancelled as a call is.

        Raises:
            GaveUp: The server is stopping or the store is down, and the task goes on.
            Failure: The task failed, or the wait ended first.
            asyncio.CancelledError: The caller gave up.
        """
        try:
            return await self._wait(task.id, channel, is_own_call=True)
        except (GaveUp, asyncio.CancelledError) as error:
            is_server_stopping = self._runtime.runner.aborted and has_neighbours.get()
            if is_server_stopping or isinstance(error, _LostSight):
                raise
            is_cancelled = await self._service.shielded(self._try_cancel(task.id))
            if isinstance(error, asyncio.CancelledError) or not is_cancelled:
                raise
            why = f"did not finish within {channel.timeout:g} s" if error.code == "timeout" else "was stopped"
            raise Failure(f"{task.tool} {why}, and its task {task.id} is cancelled.", error.code) from None

    def answer(
        self, id: str, fields: Mapping[str, Any] | None, caller: Caller = LOCAL, key: str | None = None
    ) -> Task:
        """Fill in or decline one of the task's forms.

        Raises:
            NoOpenForm: There is no such form.
            Failure: The fields do not fit it.
        """
        task = self._record(id, caller).as_task()
        form = next((form for form in task.questions if key in (None, form.key)), None)
        if form and fields is not None:
            self._check_fields(fields, form.schema)
        if form is None or not self._service.queue.answer(id, form.key, fields):
            raise NoOpenForm(f"The task {id} is {task.status}, and has no such question open.")
        return self.get(id, caller)

    def cancel(self, id: str, caller: Caller = LOCAL) -> Task:
        """Stop a task."""
        record = self._record(id, caller)
        if not record.outcome:
            self._service.queue.cancel(id)
        give_up_at = time.monotonic() + _SECONDS_TO_STOP
        while not (record := self._record(id, caller)).outcome and time.monotonic() < give_up_at:
            time.sleep(_LONGEST_PAUSE_SECONDS / 10)
        return record.as_task()

    def _as_listed(self, record: Record) -> Task:
        task = self._service.attend(record)
        if not record.ticket.withholds_id:
            return task
        stand_in = f"withheld-{hashlib.sha256(task.id.encode()).hexdigest()[:15]}"
        return Task(
            stand_in, task.tool, task.status, task.created, task.updated, task.expires, note=_WITHHELD
        )

    def _record(self, id: str, caller: Caller) -> Record:
        """A task that is the caller's own.

        Raises:
            Failure: It has none of that id, or this door may not use its tool.
        """
        record = self._service.queue.read(id) if _ID.fullmatch(id) and self._service.has_store else None
        if record is None or record.ticket.caller != caller.name:
            message = f"The caller {caller.name} has no task {id[:_LONGEST_QUOTED]}. It may have expired."
            raise Failure(message, "not_found")
        self._view.authorise(record.ticket.spec, caller)
        return record

    async def _wait(self, id: str, channel: Channel, is_own_call: bool) -> Reply:
        """`is_own_call` says that the caller began the task just now, and takes it for a plain call."""
        runner = self._runtime.runner

        def lateness() -> Failure:
            if runner.aborted:
                return GaveUp(f"The wait was stopped, and the task {id} goes on.", "cancelled")
            return GaveUp(
                f"The task {id} goes on, and did not finish within {channel.timeout:g} s.", "timeout"
            )

        with Deadline(asyncio.get_running_loop(), channel.timeout, lateness) as deadline:
            runner.admit(deadline)
            follower = Follower(id, channel, deadline, self._answer_from_loop, is_own_call)
            try:
                reply = await self._follow(id, channel.caller, follower, is_own_call)
            finally:
                follower.close()
                runner.release(deadline)
        if not (channel.items and reply.spec.streams and isinstance(reply.value, list)):
            return await self._within_budget(reply, channel.caller)
        if reply.value:
            await channel.items(reply)
        return reply._replace(value=[], encoded="[]", is_content=False, content=())

    async def _try_cancel(self, id: str) -> bool:
        try:
            await self._runtime.in_thread(lambda: self._service.queue.cancel(id))
        except Failure:
            return False
        return True

    async def _follow(self, id: str, caller: Caller, follower: Follower, is_known: bool) -> Reply:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            if is_known:
                record, task, reply = await self._outlasting_outage(id, self._look, id, caller)
            else:
                record, task, reply = await self._runtime.in_thread(self._look, id, caller)
                is_known = True
            await follower.pass_on(task, record.report)
            if reply:
                return reply
            if record.outcome and (failure := record.outcome.failure):
                raise failure
            await asyncio.sleep(pause)
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)

    async def _outlasting_outage(self, id: str, step: Callable[..., T], *arguments: Any) -> T:
        """Take a step of a wait, and repeat it while the store is down, as in a restart.

        Raises:
            _LostSight: The store stays down for `lease_seconds`.
        """
        give_up_at = time.monotonic() + self._view.services.config.tasks.lease_seconds
        while True:
            try:
                return await self._runtime.in_thread(step, *arguments)
            except StoreError as error:
                if time.monotonic() > give_up_at:
                    advice = f"The task {id} may still run, so look for it before you try again."
                    raise _LostSight(f"{error.message} {advice}", "unavailable") from None
            await asyncio.sleep(_LONGEST_PAUSE_SECONDS)

    def _look(self, id: str, caller: Caller) -> tuple[Record, Task, Reply | None]:
        record = self._record(id, caller)
        task = self._service.attend(record)
        return record, task, self._service.queue.reply_of(record) if task.status == "completed" else None

    async def _answer_from_loop(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """The worker checks these fields, and asks again if they do not fit."""
        await self._outlasting_outage(id, lambda: self._service.queue.answer(id, key, fields))

    def _check_fields(self, fields: Mapping[str, Any], schema: dict[str, Any]) -> None:
        """Refuse at once what plainly does not fit. The worker applies the finer rules of the type.

        Raises:
            Failure: A field is unknown, missing or of the wrong type.
        """
        from manydoor._schema.fitting import Mismatch
        from manydoor._schema.parameters import DeclaredParameters

        try:
            DeclaredParameters(schema).validate(dict(fields), False, self._view.services.config.limits)
        except Mismatch as error:
            failure = Failure(f"The answer does not fit: {error}", "invalid_argument")
            raise as_failure(failure, "", self._view.services.redactions.redactor) from None
