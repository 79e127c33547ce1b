"""What one pass over a text found, and which parts of the text need another.

A marker changes what its neighbours look like, so passes repeat until one finds nothing. Most of a long text
need not be read again: it is far from any marker, or has only plain fields, which no neighbour can change.
"""

from bisect import bisect_left

from manydoor._redaction.spans import REDACTED, Span, compiled, in_order, joined

_REACH = 2000  # of the rules that read the text around a value
_WHOLE_WORD = r"""(?<=[ ="'])[\w!$#@.+/-]{6,256}+(?=[ \r\n"';&]|\Z)"""


class Findings:
    """The secrets of a text, and the places where a marker nearby could change a verdict."""

    __slots__ = ("_text", "doubts", "secrets")

    def __init__(self, text: str) -> None:
        self._text = text
        self.secrets: list[Span] = []
        self.doubts: list[Span] = []

    def add(self, secrets: list[Span]) -> None:
        """Add secrets. The neighbours of one that is a whole word read the same once it is a marker."""
        self.secrets += secrets
        for start, end in secrets:
            word = compiled(_WHOLE_WORD).match(self._text, start, end + 1)
            if not word or word.end() != end:
                self.doubts.append((start, end))


def unsettled(doubts: list[Span], replaced: list[Span]) -> list[Span]:
    """The stretches of a clean text where another pass may find more.

    Both arguments are places in the text as it was. `replaced` is in order.
    """
    if not doubts:
        return []
    shifts = [0]
    for start, end in replaced:
        shifts.append(shifts[-1] + len(REDACTED) - (end - start))
    stretches = []
    for start, end in joined((start - _REACH, end + _REACH) for start, end in in_order(doubts)):
        first = bisect_left(replaced, start, key=lambda span: span[1])
        after_last = bisect_left(replaced, end, key=lambda span: span[0])
        if first < after_last:
            start, end = min(start, replaced[first][0]), max(end, replaced[after_last - 1][1])
            stretches.append((max(0, start + shifts[first]), end + shifts[after_last]))
    return stretches
