"""One line of a log: cleaned, out of its envelope, and judged as to whether it begins an entry."""

import re
from collections.abc import Sequence
from typing import NamedTuple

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
_PEM_LINE = re.compile(r"[A-Za-z0-9+/]{64,76}")


class Line(NamedTuple):
    """A line, and the offsets at which it begins and ends."""

    start: int
    end: int
    envelope: Envelope | None
    text: str
    #: The kind of entry that the line begins: "text", a group of `ENTRY_START`, or None.
    kind: str | None
    #: Whether the line surely belongs to the one before.
    is_continuation: bool

    @property
    def is_partial(self) -> bool:
        """Whether the line goes on in its writer's next one."""
        return self.envelope is not None and self.envelope.is_partial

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
        envelope, text = (None, text) if self._configured and self._is_configured(text) else unwrap(text)
        kind = self._kind(text[:_MAX_PREFIX])
        is_continuation = kind == "detail" or (not kind and bool(_CONTINUATION.match(text)))
        return Line(
            start, start + len(raw), envelope, text, None if is_continuation else kind, is_continuation
        )

    def _is_configured(self, text: str) -> bool:
        return any(layout.pattern.match(text, 0, _MAX_PREFIX) for layout in self._configured)

    def _kind(self, text: str) -> str | None:
        if self._configured and self._is_configured(text):
            return "text"
        if text.startswith("    "):
            return None
        marked = mark_time(text)[0]
        if found := ENTRY_START.match(marked):
            return found.lastgroup or "text"
        is_indented = text.startswith(("\t", " "))
        is_learned = not is_indented and any(layout.pattern.match(marked) for layout in self._learned)
        return "text" if is_learned else None
