"""`Tasks`: what a gateway offers for following a task."""

from collections.abc import Mapping
from typing import Any, Protocol

from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.reply import Reply
from manydoor._model.task import Task


class Tasks(Protocol):
    """The tasks that a caller began, through any door. The plain methods block.

    Each raises `Failure`: `not_found` for another caller's task, an expired one or an unknown id,
    `permission_denied` if this door may not use the tool, and `unavailable` if the store cannot be reached.
    """

    def list(self, caller: Caller = LOCAL) -> list[Task]:
        """The caller's tasks, newest first."""

    def get(self, id: str, caller: Caller = LOCAL) -> Task:
        """One task, as it stands."""

    async def wait(self, id: str, channel: Channel = SILENT) -> Reply:
        """Follow a task to its end, and return or raise what its call would have.

        Its progress, log lines and questions go to `channel`. Giving up leaves the task running.
        """

    def answer(
        self, id: str, fields: Mapping[str, Any] | None, caller: Caller = LOCAL, key: str | None = None
    ) -> Task:
        """Fill in the task's oldest open form, or the one with `key`. None declines it.

        Fields that do not fit the form get `invalid_argument`, and so does a form that is not open.
        """

    def cancel(self, id: str, caller: Caller = LOCAL) -> Task:
        """Stop a task, and return it once it has stopped, or after two seconds. A finished one stays so."""
