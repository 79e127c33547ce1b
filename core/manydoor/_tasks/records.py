"""What is stored of a task. Each record is JSON, and a reader passes over the keys that it does not know."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from manydoor._model.errors import Code, Failure
from manydoor._model.form import Form
from manydoor._model.spec import Spec
from manydoor._model.task import Task, TaskStatus

R = TypeVar("R", bound=tuple[Any, ...])

ATTEMPTS = 3
"""How often an idempotent task is started, at most."""
MARKS = ("read_only", "idempotent", "untrusted", "development", "privileged")
"""The fields of a tool's spec that are kept with its task."""


class Ticket(NamedTuple):
    """What is known of a task from the start."""

    id: str
    tool: str
    marks: list[str]
    """Those of `MARKS` that the tool has."""
    caller: str
    door: str
    created: float
    queue: str
    launch: dict[str, Any] | None = None
    """The `python`, `folder` and plugin `files` with which to start a local worker, if one can be started."""
    size: int = 0
    """The bytes of its arguments."""
    tags: Sequence[str] = ()
    """The tool's tags, by which a rule may allow or deny it."""
    credentials: Sequence[str] = ()
    """The names of the tool's credentials."""
    withholds_id: bool = False
    """Whether lists must not show its id, since `caller` stands for several people."""

    @property
    def spec(self) -> Spec:
        """As much of the tool's spec as a door's policy reads."""
        marks: dict[str, Any] = dict.fromkeys(self.marks, True)
        return Spec("tool", self.tool, tags=self.tags, credentials=self.credentials, **marks)


class Claim(NamedTuple):
    """One worker's start of a task."""

    worker: str
    attempt: int
    started: float


class Report(NamedTuple):
    """What the function has said so far, on one attempt."""

    attempt: int
    updated: float
    progress: dict[str, Any] | None
    log: list[list[str]]
    """The latest lines, each as its level and its message."""
    lines_logged: int
    forms: list[list[Any]]
    untrusted: bool


class Outcome(NamedTuple):
    """How a task ended."""

    status: TaskStatus
    finished: float
    expires: float
    code: Code | None = None
    message: str = ""
    untrusted: bool = False
    is_sealed: bool = False
    size: int = 0
    """The bytes of its result."""

    @property
    def failure(self) -> Failure | None:
        """What its call raised, if anything."""
        return Failure(self.message, self.code) if self.code else None


class Record(NamedTuple):
    """A task as it was at one reading."""

    ticket: Ticket
    outcome: Outcome | None = None
    result: bytes = b""
    claim: Claim | None = None
    """The latest one."""
    is_running: bool = False
    """Whether the worker that made `claim` is alive."""
    is_cancelled: bool = False
    """Whether its caller has asked for it to stop."""
    report: Report | None = None
    open_forms: tuple[Form, ...] = ()

    @property
    def may_start(self) -> bool:
        """Whether a worker may start it, or start it again."""
        if self.outcome or self.is_running or self.is_cancelled:
            return False
        return self.claim is None or ("idempotent" in self.ticket.marks and self.claim.attempt < ATTEMPTS)

    def as_task(self) -> Task:
        """What its caller is shown."""
        ticket, outcome, report = self.ticket, self.outcome, self.report
        untrusted = "untrusted" in ticket.marks or any(part.untrusted for part in (outcome, report) if part)
        task = Task(ticket.id, ticket.tool, "queued", ticket.created, ticket.created, untrusted=untrusted)
        if outcome:
            error = {"code": outcome.code, "message": outcome.message} if outcome.code else None
            return task._replace(
                status=outcome.status, updated=outcome.finished, expires=outcome.expires, error=error
            )
        if not (self.claim and self.is_running):
            return task
        return task._replace(
            status="input_required" if self.open_forms else "working",
            updated=report.updated if report else self.claim.started,
            progress=report.progress if report else None,
            questions=self.open_forms,
        )


def to_bytes(record: Any) -> bytes:
    """A record as one line of JSON."""
    return json.dumps(record._asdict()).encode()


def from_bytes(kind: type[R], data: bytes) -> R:
    """The reverse of `to_bytes`."""
    known: Any = kind
    return kind(**{key: value for key, value in json.loads(data).items() if key in known._fields})
