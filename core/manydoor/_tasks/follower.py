"""`Follower`: passes what a task reports on to a caller who waits for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from inspect import isawaitable
from typing import Any, cast

from manydoor._model.channel import Channel, Level
from manydoor._model.errors import Failure, Unanswered
from manydoor._model.form import Form
from manydoor._model.task import Task
from manydoor._runtime.deadline import Deadline
from manydoor._tasks.records import Report

Answer = Callable[[str, str, Mapping[str, Any] | None], Awaitable[None]]


class GaveUp(Failure):
    """The wait has ended, and the task has not."""


class Follower:
    """Gives `channel` each report of progress, log line and form once.

    Args:
        id: The task's.
        channel: The caller's.
        deadline: That of the wait. It pauses while the caller is being asked.
        answer: Takes the id, a form's key and its fields.
        is_only_asker: Whether a form that this caller cannot show is declined. Otherwise it stays open.
    """

    def __init__(
        self, id: str, channel: Channel, deadline: Deadline, answer: Answer, is_only_asker: bool
    ) -> None:
        self._is_only_asker = is_only_asker
        self._id = id
        self._channel = channel
        self._deadline = deadline
        self._answer = answer
        self._done = float("-inf")
        self._attempt = 1
        self._lines_seen = 0
        self._told: set[str] = set()
        self._asking: dict[str, asyncio.Task[None]] = {}

    async def pass_on(self, task: Task, report: Report | None) -> None:
        """Pass on what is new since the last look."""
        if report:
            await self._pass_progress(report.progress)
            await self._pass_lines(report)
        if task.note:
            await self._tell_once(task.note, f"The task {self._id} is waiting. {task.note}")
        open_keys = {form.key for form in task.questions}
        for key in self._asking.keys() - open_keys:  # It has been answered, perhaps by somebody else.
            self._asking.pop(key).cancel()
        for form in task.questions:
            if self._channel.elicit is None:
                how = f"Answer with `manydoor tasks answer {self._id}`."
                await self._tell_once(form.key, f"The task asks: {form.message} {how}")
            elif form.key not in self._asking:
                self._asking[form.key] = asyncio.create_task(self._ask(form))

    def close(self) -> None:
        """Withdraw the forms that the caller has not answered."""
        for asking in self._asking.values():
            asking.cancel()

    async def _ask(self, form: Form) -> None:
        assert self._channel.elicit
        try:
            with self._deadline.paused():
                fields = await self._channel.elicit(form)
        except Failure as failure:  # Such as Ctrl-C at a prompt.
            if not (self._is_only_asker and isinstance(failure, Unanswered)):
                self._deadline.fail(GaveUp(f"{failure.message} The task {self._id} goes on.", failure.code))
                return
            fields = None
        except Exception as error:
            self._deadline.fail(error)
            return
        try:
            await self._answer(self._id, form.key, fields)
        except Exception as error:
            self._deadline.fail(error)

    async def _pass_progress(self, progress: dict[str, Any] | None) -> None:
        if progress and self._channel.progress and progress["done"] > self._done:
            self._done = progress["done"]
            await _finished(self._channel.progress(progress["done"], progress["total"], progress["message"]))

    async def _pass_lines(self, report: Report) -> None:
        if report.attempt != self._attempt:
            self._attempt, self._lines_seen = report.attempt, 0
            await self._log(
                "warning", f"The worker of the task stopped, and attempt {report.attempt} has begun."
            )
        unseen = report.lines_logged - self._lines_seen
        self._lines_seen = report.lines_logged
        if (missed := unseen - len(report.log)) > 0:
            await self._log("warning", f"{missed} lines are left out. They are in the worker's log.")
        for level, message in report.log[-unseen:] if unseen > 0 else ():
            await self._log(cast(Level, level), message)

    async def _tell_once(self, key: str, message: str) -> None:
        if key not in self._told:
            self._told.add(key)
            await self._log("warning", message)

    async def _log(self, level: Level, message: str) -> None:
        if self._channel.log:
            await _finished(self._channel.log(level, message))
        else:
            logging.getLogger("manydoor").log(getattr(logging, level.upper()), "%s", message)


async def _finished(result: Awaitable[None] | None) -> None:
    if isawaitable(result):
        await result
