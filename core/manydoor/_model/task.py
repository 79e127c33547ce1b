"""A task as its caller sees it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

from manydoor._model.form import Form

TaskStatus = Literal["queued", "working", "input_required", "completed", "failed", "cancelled", "interrupted"]
"""Where a task stands. The last four are final, and `interrupted` means that its worker died."""

_UNFINISHED = ("queued", "working", "input_required")
_TIMES = ("created", "updated", "expires")


class Task(NamedTuple):
    """One accepted call of a tool, which runs in a worker."""

    id: str
    """What follows it."""
    tool: str
    """The tool's name."""
    status: TaskStatus
    """Where it stands."""
    created: float
    """When it was accepted, in seconds since the epoch."""
    updated: float
    """When it last changed."""
    expires: float | None = None
    """When it will be deleted. None until it has finished."""
    progress: Mapping[str, Any] | None = None
    """The latest `done`, `total` and `message` that it reported."""
    questions: tuple[Form, ...] = ()
    """What it waits to be told."""
    error: Mapping[str, str] | None = None
    """The `code` and `message` of its failure, unless it is unfinished or completed."""
    note: str | None = None
    """What holds it up, if that is known."""
    untrusted: bool = False
    """Whether its texts may come from outside."""

    @property
    def is_finished(self) -> bool:
        """Whether its status is final."""
        return self.status not in _UNFINISHED

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are set, with times in ISO 8601."""
        fields = {key: value for key, value in self._asdict().items() if value}
        for key in fields.keys() & _TIMES:
            fields[key] = datetime.fromtimestamp(fields[key], UTC).isoformat(timespec="milliseconds")
        if self.questions:
            fields["questions"] = [form._asdict() for form in self.questions]
        return fields

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        """The reverse of `to_json`. Fields that a later release adds are passed over."""
        fields = {key: value for key, value in document.items() if key in cls._fields}
        for key in fields.keys() & _TIMES:
            fields[key] = datetime.fromisoformat(fields[key]).timestamp()
        forms = fields.get("questions", ())
        fields["questions"] = tuple(Form(form["key"], form["message"], form["schema"]) for form in forms)
        return cls(**fields)
