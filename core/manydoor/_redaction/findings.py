"""What one pass over a text found, and which parts of the text need another.

A marker changes what its neighbours look like, so passes repeat until one finds nothing. Most of a long text
need not be read again: it is far from any marker, or has only plain fields, which no neighbour can change.
"""

from bisect import bisect_left

from manydoor._redaction.spans import REDACTED, Span, compiled, in_order, joined, line_end, line_start

_REACH = 2000  # of the rules that read the text around a value
_WHOLE_WORD = r"""(?a)(?<=[ ="'])[\w!$#@.+/-]{6,256}+(?=[ \r\n"';&]|\Z)"""


class Findings:
    """The secrets of a text, and the places where a marker nearby could change a verdict."""

    __slots__ = ("_text", "close_doubts", "doubts", "secrets")

    def __init__(self, text: str) -> None:
        self._text = text
        self.secrets: list[Span] = []
        self.doubts: list[Span] = []
        self.close_doubts: list[Span] = []
        """Places where only a marker inside, or on the rest of the last line, could change a verdict."""

    def add(self, secrets: list[Span]) -> None:
        """Add secrets. The neighbours of one that is a whole word read the same once it is a marker."""
        self.secrets += secrets
        for start, end in secrets:
            word = compiled(_WHOLE_WORD).match(self._text, start, end + 1)
            if not word or word.end() != end:
                self.doubts.append((start, end))

    def unsettled(self, clean: str, replaced: list[Span]) -> list[Span]:
        """The lines of the `clean` text where another pass may find more.

        `replaced` is in order, and has places in the text as it was.
        """
        reaches = [(start - _REACH, end + _REACH) for start, end in self.doubts]
        reaches += [(start, line_end(self._text, end, _REACH)) for start, end in self.close_doubts]
        if not reaches:
            return []
        starts, ends, shifts = [], [], [0]
        for start, end in replaced:
            starts.append(start)
            ends.append(end)
            shifts.append(shifts[-1] + len(REDACTED) - (end - start))
        stretches = []
        for start, end in joined(in_order(reaches)):
            first, after_last = bisect_left(ends, start), bisect_left(starts, end)
            if first < after_last:
                start = max(0, min(start, starts[first]) + shifts[first])
                end = max(end, ends[after_last - 1]) + shifts[after_last]
                stretches.append((line_start(clean, start, _REACH), line_end(clean, end - 1, _REACH)))
        return stretches
