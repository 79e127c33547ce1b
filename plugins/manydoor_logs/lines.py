"""One line of a log: cleaned, out of its envelope, and judged as to whether it begins an entry."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from manydoor_logs.cleaning import clean
from manydoor_logs.envelopes import Envelope, unwrap
from manydoor_logs.layouts import ENTRY_START, Layout, mark_time
from manydoor_logs.tracebacks import TRACEBACK

_MAX_PREFIX = 4096  # Characters of a line that decide whether it begins an entry.
_CONTINUATION = re.compile(
    r"[\s}\])]|$"  # An indented or blank line, or a closing bracket.
    r"|Traceback \(|During handling of|The above exception|Stack \(most|Caused by: "
    r'|> File "'  # The frame at which loguru caught the exception.
    r"|[\u2500-\u257f]"  # The boxes that Rich draws.
    r"|-----END "
)
_PEM_LINE = re.compile(r"[A-Za-z0-9+/]{64}")


class Line:
    """A line, and the offsets at which it begins and ends."""

    def __init__(
        self, start: int, end: int, envelope: Envelope | None, text: str, judge: Callable[[str], str | None]
    ) -> None:
        self.start = start
        self.end = end
        self.envelope = envelope
        self.text = text
        self.is_partial = bool(envelope and envelope.is_partial)
        self._judge = judge

    @cached_property
    def _role(self) -> str | None:
        return self._judge(self.text[:_MAX_PREFIX])

    @property
    def kind(self) -> str | None:
        """The kind of entry that the line begins: "text", a group of `ENTRY_START`, or None."""
        return None if self._role == "detail" else self._role

    @property
    def is_continuation(self) -> bool:
        """Whether a line that begins no entry surely belongs to the one before."""
        return self._role == "detail" or bool(_CONTINUATION.match(self.text))

    @property
    def is_loose(self) -> bool:
        """Whether nothing in the line ties it to its neighbours."""
        is_tied = self.is_partial or self.is_continuation or TRACEBACK in self.text
        return not (is_tied or _PEM_LINE.fullmatch(self.text))


class LineReader:
    """Reads lines, knowing the layouts that were configured and those that were learned."""

    def __init__(self, configured: Sequence[Layout], learned: Sequence[Layout] = ()) -> None:
        self._configured = configured
        self._learned = learned

    def line(self, raw: bytes, start: int = 0) -> Line:
        """Return the line that some bytes at an offset hold."""
        text = clean(raw.decode(errors="replace"))
        envelope, text = (None, text) if self._is_configured(text[:_MAX_PREFIX]) else unwrap(text)
        return Line(start, start + len(raw), envelope, text, self._role)

    def _is_configured(self, text: str) -> bool:
        return bool(self._configured) and any(layout.pattern.match(text) for layout in self._configured)

    def _role(self, text: str) -> str | None:
        if self._is_configured(text):
            return "text"
        if text.startswith("    "):
            return None
        marked = mark_time(text)[0]
        if found := ENTRY_START.match(marked):
            return found.lastgroup if found.lastgroup in ("access", "server", "detail", "record") else "text"
        is_learned = not text.startswith(("\t", " ")) and any(
            layout.pattern.match(marked) for layout in self._learned
        )
        return "text" if is_learned else None
