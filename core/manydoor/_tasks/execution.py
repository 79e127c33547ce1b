"""`Execution`: one attempt at a task, from its stored call to its recorded outcome."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from manydoor._calls.call import RunningCall
from manydoor._calls.services import Services
from manydoor._calls.view import DoorView
from manydoor._model.channel import Channel, Level
from manydoor._model.config import DoorConfig
from manydoor._model.errors import Failure, Unanswered
from manydoor._model.form import Form
from manydoor._model.limits import parse_json
from manydoor._model.reply import Reply
from manydoor._tasks import payloads
from manydoor._tasks.launching import LOG_FILE
from manydoor._tasks.queue import TaskQueue, cancellation
from manydoor._tasks.records import Claim, Outcome, Report, Ticket
from manydoor._tasks.store import answer_key
from manydoor._tasks.turns import Turns

_LINES_KEPT = 100
_LONGEST_LINE = 2000

_log = logging.getLogger("manydoor")


class Execution:
    """Runs a claimed task through the call path. Use it on the event loop, apart from `sealed_result`.

    Args:
        services: The worker's own.
        queue: Holds the task.
        ticket: The task.
        claim: This attempt.
        turns: The worker's.
        has_news: Called when the report should be published at once.
    """

    def __init__(
        self,
        services: Services,
        queue: TaskQueue,
        ticket: Ticket,
        claim: Claim,
        turns: Turns,
        has_news: Callable[[], None],
    ) -> None:
        self.ticket = ticket
        """The task."""
        self._services = services
        self._queue = queue
        self._claim = claim
        self._turns = turns
        self._has_news = has_news
        self._call: RunningCall | None = None
        self._running: asyncio.Task[Reply] | None = None
        self._is_cancelled = False
        self._progress: dict[str, Any] | None = None
        self._lines: deque[list[str]] = deque(maxlen=_LINES_KEPT)
        self._lines_logged = 0
        self._forms: dict[str, tuple[Form, asyncio.Future[bytes]]] = {}
        self._has_changed = False

    async def run(self, sealed_call: bytes) -> tuple[Outcome, Reply | None] | None:
        """Make the call, and return how it ended. None means that the worker's shutdown cut it short."""
        self._running = asyncio.create_task(self._make_call(sealed_call))
        await asyncio.wait([self._running])
        if self._running.cancelled():
            return self._queue.outcome("cancelled", cancellation(self.ticket)), None
        try:
            reply = self._running.result()
        except Failure as failure:
            if self._services.runtime.runner.aborted and failure.code in ("cancelled", "unavailable"):
                return None
            return self._queue.outcome("failed", self._with_place_of_traceback(failure)), None
        outcome = self._queue.outcome("completed")
        return outcome._replace(untrusted=reply.untrusted, is_sealed=reply.spec.reveals_secrets), reply

    def cancel(self) -> None:
        """Cancel the call, as a caller that gives up does."""
        if self._running and not self._is_cancelled:
            self._is_cancelled = True
            self._running.cancel()

    def take_report(self) -> Report | None:
        """What the function has said so far, if that has changed since it was last taken."""
        if not self._has_changed:
            return None
        self._has_changed = False
        forms = [list(form) for form, _ in self._forms.values()]
        untrusted = bool(self._call and self._call.is_untrusted)
        lines = list(self._lines)
        return Report(
            self._claim.attempt, time.time(), self._progress, lines, self._lines_logged, forms, untrusted
        )

    def keep_report(self) -> None:
        """Say that the report that was taken has not been published."""
        self._has_changed = True

    def awaited_answers(self) -> dict[str, "asyncio.Future[bytes]"]:
        """The key of each answer that it waits for, with the future that takes its sealed fields."""
        return {key: answer for key, (_, answer) in self._forms.items() if not answer.done()}

    async def _make_call(self, sealed_call: bytes) -> Reply:
        services = self._services
        stored = await services.runtime.in_thread(self._open_call, sealed_call)
        channel = Channel(
            stored.caller,
            progress=self._note_progress,
            log=self._note_line,
            trace=stored.trace,
            elicit=self._elicit if stored.can_ask else None,
            credentials=stored.credentials,
        )
        view = DoorView(services, stored.door, services.config.doors.get(stored.door, DoorConfig()))
        self._call = RunningCall(view, "tool", stored.tool, stored.arguments, channel)
        self._call.continue_task(self.ticket.id, stored.approved_by)
        async with await self._turns.for_tool(view, stored.tool, stored.caller):
            return await self._call.run()

    def _with_place_of_traceback(self, failure: Failure) -> Failure:
        """A crash's message points to stderr, which for a local worker is a file."""
        if failure.code != "internal" or not self.ticket.launch:
            return failure
        return Failure(f"{failure.message} The worker's stderr is .manydoor/tasks/{LOG_FILE}.", "internal")

    def _open_call(self, sealed_call: bytes) -> payloads.StoredCall:
        with self._queue.storage.reaching():
            data = self._queue.seal.open(sealed_call, self.ticket.id)
        return payloads.read_call(data, self._services.config.limits)

    def _note_progress(self, done: float, total: float | None, message: str | None) -> None:
        total = None if total is None else float(total)  # A tool may report in any type of number.
        self._progress = {"done": float(done), "total": total, "message": message and _shortened(message)}
        self._has_changed = True

    def _note_line(self, level: Level, message: str) -> None:
        _log.log(getattr(logging, level.upper()), "Task %s: %s", self.ticket.id, message)
        self._lines.append([level, _shortened(message)])
        self._lines_logged += 1
        self._has_changed = True

    async def _elicit(self, form: Form) -> Mapping[str, Any] | None:
        """Publish a form, and wait for its fields.

        Raises:
            Unanswered: None came in time.
        """
        config = self._services.config
        key = answer_key(self.ticket.id, form.key)
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._forms[key] = form, answer
        self._has_changed = True
        self._has_news()
        try:
            sealed = await asyncio.wait_for(answer, config.tasks.keep_hours * 3600)
        except TimeoutError:
            raise Unanswered(f"None came within {config.tasks.keep_hours:g} hours.") from None
        finally:
            del self._forms[key]
            self._has_changed = True
        fields: Mapping[str, Any] | None = parse_json(self._queue.seal.open(sealed, key), config.limits)
        return fields


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_LINE:
        return text
    return f"{text[:_LONGEST_LINE]}… ({len(text) - _LONGEST_LINE} more characters)"
