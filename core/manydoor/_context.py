"""The two sides of a running call: `Channel` is the door's, `Context` the tool's."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from manydoor._rendering import encodable
from manydoor._spec import Schema

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from manydoor._redaction import Redactor

Level = Literal["debug", "info", "warning", "error"]

_LEVELS: tuple[Level, ...] = get_args(Level)
_PROGRESS_BURST = 100
_PROGRESS_GAP = 0.02
_LOG_BACKLOG = 10_000


class Caller(NamedTuple):
    """Who is calling: a token's name, a JWT's subject, a certificate's name, or `local`."""

    name: str = "local"
    allow: tuple[str, ...] | None = None
    """Name patterns that narrow the door's own rules; None narrows nothing."""


class Question(NamedTuple):
    """Something to ask the person before a function runs: a parameter's value, or approval."""

    key: str
    """The parameter's name, or `manydoor.approve`."""
    message: str
    schema: Schema
    """The JSON Schema of the answer. Text answers are converted by it."""


class Deferred(Exception):
    """Raised by a door's `ask` when the answers will come with a retry. It passes back to the door."""


class Channel(NamedTuple):
    """What a door offers one call. Callbacks run on the event loop, never after the reply."""

    caller: Caller = Caller()
    progress: Callable[[float, float | None, str | None], None] | None = None
    """Takes (done, total, message). `done` strictly increases."""
    log: Callable[[Level, str], None] | None = None
    ask: Callable[[Sequence[Question]], Awaitable[Mapping[str, Any]]] | None = None
    """Returns the answers by key, leaving out what the person declined. None: nobody can be asked."""
    timeout: float | None = None
    trace: Mapping[str, Any] | None = None
    """The request's headers or metadata, in lower case. Only those of W3C trace context are read."""


class Context:
    """Passed to any parameter of this type. Its methods work alike in sync and async code."""

    def __init__(self, root: Path, redactor: "Redactor", channel: Channel, loop: "AbstractEventLoop") -> None:
        self.root = root
        """The project's folder."""
        self.redactor = redactor
        """The project's redactor, for plugins that store or search data."""
        self.caller = channel.caller
        self.cancelled = False
        """Turns true when the call is cancelled or times out. Long sync loops should check it."""
        self.untrusted = False
        """Set it if this one result holds text from outside, though the function's others may not."""
        self._channel = channel
        self._loop = loop
        self._thread = get_ident()
        self._open = True
        self._done = -math.inf
        self._reports = self._sent = self._delivered = 0
        self._next_report = 0.0

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress. Reports that do not advance are dropped, and a flood is thinned."""
        if self._channel.progress is None or not self._done < done < math.inf:
            return
        now = time.monotonic()
        self._reports += 1
        if self._reports > _PROGRESS_BURST and now < self._next_report and done != total:
            return
        self._done, self._next_report = done, now + _PROGRESS_GAP
        total = total if total is not None and math.isfinite(total) else None
        self._send(self._channel.progress, done, total, message and self._clean(message))

    def log(self, message: str, level: Level = "info") -> None:
        """Send a line to the caller, or to the `manydoor` logger where the door cannot carry it."""
        import logging

        number = logging.getLevelNamesMapping()[level.upper()]
        level = _LEVELS[min(max(number // 10, 1), 4) - 1]  # Doors know no "WARN" or "critical".
        if self._channel.log and self._open and self._sent - self._delivered < _LOG_BACKLOG:
            self._send(self._channel.log, level, self._clean(message))
        else:
            logging.getLogger("manydoor").log(number, "%s", self._clean(message))

    def _clean(self, message: str) -> str:
        return self.redactor.text(encodable(str(message)))[0]

    def _send(self, callback: Callable[..., None], *values: Any) -> None:
        def deliver() -> None:
            self._delivered += 1
            if self._open:
                callback(*values)

        if self._open and get_ident() == self._thread:
            callback(*values)
        elif self._open:
            self._sent += 1
            self._loop.call_soon_threadsafe(deliver)
