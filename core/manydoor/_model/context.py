"""`Context`: a running call, as its function sees it."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, get_args

from manydoor._model.channel import Level
from manydoor._model.errors import Failure, Unanswered
from manydoor._model.events import Events
from manydoor._model.rendering import encodable
from manydoor._redaction import Redactor

if TYPE_CHECKING:
    from manydoor._model.credentials import GivenCredentials

_LEVELS: tuple[Level, ...] = get_args(Level)
# After this many reports, progress is passed on only every so many seconds.
_PROGRESS_BURST = 100
_PROGRESS_GAP_SECONDS = 0.02

NO_DEFAULT: Any = object()


class Asker(Protocol):
    """What puts a running function's questions."""

    def ask(self, question: str, answer_type: Any, default: Any) -> Any:
        """As `Context.ask`."""


class Context:
    """A running call. It is passed to any parameter of this type, which callers never see.

        @plugin.tool
        def reindex(paths: list[str], ctx: Context) -> None:
            for done, path in enumerate(paths):
                if ctx.cancelled:
                    return
                ctx.progress(done, len(paths), path)

    Manydoor makes one for each call. Only `ask` waits, and the rest work alike in sync and async code.
    """

    # These are class attributes so that a call pays nothing to set them.
    _done = -math.inf
    _reports = 0
    _next_report = 0.0
    asker: Asker | None = None
    """Not for authors: set while the function runs."""
    credentials: Mapping[str, str] = {}
    """What the caller sent for each of `Spec.credentials`, by that name. One that it left out is absent."""
    sent_credentials: "GivenCredentials | None" = None
    """Not for authors: `credentials`, with how to send those that are absent. Workers are given it."""

    def __init__(self, root: Path, redactor: Redactor, events: Events) -> None:
        self.root = root
        """The project's folder."""
        self.redactor = redactor
        """The project's redactor, for plugins that store or search data."""
        self.caller = events.channel.caller
        """Who is calling."""
        self.cancelled = False
        """Turns true when the call is cancelled or times out. Long sync loops should check it."""
        self.untrusted = False
        """Set it if this one result holds text from outside, though the function's others may not."""
        self._events = events

    def credential(self, header: str) -> str:
        """Return one of `credentials` that the call cannot do without.

        Raises:
            Failure: With `permission_denied`, if the caller sent none. It says how to send one on that door.
            KeyError: `header` is not among `Spec.credentials`, or this is the context of shared state.
        """
        if header in self.credentials:
            return self.credentials[header]
        advice = self.sent_credentials.advice if self.sent_credentials else {}
        if header not in advice:
            raise KeyError(f"{header} is not a credential of this function. Shared state is given none.")
        raise Failure(f"This call needs your credential {header}. {advice[header]}", "permission_denied")

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress. Reports that do not advance are dropped, and a flood is thinned.

        Args:
            done: How much is done, in any unit.
            total: How much there is in all, if that is known.
            message: What is going on. It is redacted.
        """
        callback = self._events.channel.progress
        has_advanced = self._done < done < math.inf  # False for NaN too.
        if callback is None or not has_advanced:
            return
        now = time.monotonic()
        self._reports += 1
        is_flood = self._reports > _PROGRESS_BURST and now < self._next_report
        if is_flood and done != total:
            return
        self._done = done
        self._next_report = now + _PROGRESS_GAP_SECONDS
        if total is not None and not math.isfinite(total):
            total = None
        self._events.send(callback, done, total, message and self._redacted(message))

    def log(self, message: str, level: Level = "info") -> None:
        """Send a redacted line to the caller, or to the `manydoor` logger where the door cannot carry it.

        Raises:
            KeyError: Python's `logging` does not know the level.
        """
        import logging

        number = logging.getLevelNamesMapping()[level.upper()]
        text = self._redacted(message)
        if not self._events.send(self._events.channel.log, _nearest_level(number), text):
            logging.getLogger("manydoor").log(number, "%s", text)

    def ask(self, question: str, answer_type: Any = str, *, default: Any = NO_DEFAULT) -> Any:
        """Ask the person, and return the answer. In async code, await it. The timeout pauses meanwhile.

            if not ctx.ask(f"Replace {count} rows?", bool):
                return

        Args:
            question: What the person reads. It is redacted.
            answer_type: Any hint that a parameter could have. A model becomes a form with a field for each of
                its own. A dict is the JSON Schema of such a form, whose answer is a dict too.
            default: Returned if nobody can be asked, or the person declines.

        Raises:
            Unanswered: There is no answer and no `default`. It is a `Failure`, so it may be left to pass.
        """
        if self.asker is None:
            raise Unanswered("Only a function that takes the Context can ask, and only while it runs.")
        return self.asker.ask(question, answer_type, default)

    def _redacted(self, message: str) -> str:
        return self.redactor.text(encodable(str(message)))[0]


def _nearest_level(number: int) -> Level:
    """Doors know four levels, which Python numbers 10, 20, 30 and 40. "critical" counts as "error"."""
    position = min(max(number // 10, 1), len(_LEVELS))
    return _LEVELS[position - 1]
