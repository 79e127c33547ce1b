"""What a door offers one call: who is calling, and the ways to reach them before the reply."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from manydoor._model.spec import Schema, Spec

if TYPE_CHECKING:
    from manydoor._model.credentials import CredentialSource
    from manydoor._model.form import Form
    from manydoor._model.reply import Reply

Level = Literal["debug", "info", "warning", "error"]
"""How much a log line matters."""


class Caller(NamedTuple):
    """Who is calling."""

    name: str = "local"
    """A named token's own name, a JWT's `sub:SUBJECT`, `cert:NAME`, `key:DIGEST`, `token` or `local`."""
    allow: tuple[str, ...] | None = None
    """Patterns that narrow the door's own rules; None narrows nothing."""
    scopes: tuple[str, ...] = ()
    """A JWT's `scope` or `scp`, or a named token's `scopes`."""
    claims: Mapping[str, Any] = {}
    """All the claims of a verified JWT. Other callers have none. Do not change them."""
    unchecked_keys: tuple[str, ...] = ()
    """For a caller with no token, the headers in lower case that it sent in place of one."""

    def __hash__(self) -> int:
        """Leave out the claims, which cannot be hashed, so that a caller can be a key."""
        return hash((self.name, self.allow, self.scopes))


LOCAL = Caller()
"""The caller of a door that asks for no credentials."""

APPROVE = "manydoor.approve"
"""The key of the question that asks for approval."""


class Question(NamedTuple):
    """Something to ask the person before a function runs: a parameter's value, or approval."""

    key: str
    """The parameter's name, or `APPROVE`."""
    message: str
    """The question, for the person to read."""
    schema: Schema
    """The JSON Schema of the answer. Text answers are converted by it."""


class Deferred(Exception):
    """Raised by a door's `ask` when the answers will come with a retry. It passes back to the door."""


class Channel(NamedTuple):
    """What a door offers one call.

    `progress` and `log` are called on the event loop, in order, and never after the reply. They may be
    async functions; the reply then waits for them. If a caller falls 10,000 events behind, further progress
    is dropped and log lines go to the `manydoor` logger.
    """

    caller: Caller = LOCAL
    """Who is calling."""
    progress: Callable[[float, float | None, str | None], Awaitable[None] | None] | None = None
    """Takes (done, total, message). `done` strictly increases."""
    log: Callable[[Level, str], Awaitable[None] | None] | None = None
    """Takes (level, message)."""
    ask: Callable[[Sequence[Question]], Awaitable[Mapping[str, Any]]] | None = None
    """Returns the answers by key, leaving out what the person declined. None: nobody can be asked."""
    timeout: float | None = None
    """Seconds until the caller gives up."""
    trace: Mapping[str, Any] | None = None
    """The request's headers or metadata, in lower case. Only those of W3C trace context are read."""
    span_attributes: Callable[[Spec | None, str | None], Mapping[str, str]] | None = None
    """Gives the attributes that OpenTelemetry's conventions ask of this door's protocol.

    It is called only while an SDK is loaded: with (None, None) as the span starts, and as it ends with the
    spec, if the name was resolved, and the outcome, which is `ok`, `deferred`, `accepted` or an error code.
    """
    items: "Callable[[Reply], Awaitable[None]] | None" = None
    """Takes a generator's items as they come, each time as a reply whose value is a list of some of them.

    The generator waits while this falls behind. The call's own reply is then an empty list, whose marks are
    those of the whole stream. None: the reply holds all the items.
    """
    elicit: "Callable[[Form], Awaitable[Mapping[str, Any] | None]] | None" = None
    """Returns the fields of a form, or None if the person declines. The function waits meanwhile.

    Several forms may be open at once. None: nobody can be asked in mid-call.
    """
    detach: bool = False
    """Reply as soon as the call is accepted as a task. A tool that is no task is then refused."""
    credentials: "CredentialSource | None" = None
    """Where the caller's own secrets are. It is asked only for those that the capability names."""
    check: Callable[[Spec], None] | None = None
    """Takes the spec once the policy allows it, and raises `Failure` if this request may not run that."""


SILENT = Channel()
"""The channel of a local caller who wants no events and cannot be asked."""
