"""Undoes one layer of escaping, so that the rules for plain text apply, and maps what they find back."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from io import StringIO

from manydoor._redaction.spans import Span, in_order, joined
from manydoor._redaction.stretches import matches, matches_from

MOST_LAYERS = 4

# Only an escape of ASCII can hide a name, since the triggers are ASCII.
_PERCENT = r"%(?:[2-7][\dA-Fa-f]|0[9ADad])"
_ENTITY = r"&(?:\#\d{1,3}|\#[xX][\dA-Fa-f]{1,2}|quot|apos|amp|lt|gt|equals|colon|commat|sol|lowbar|nbsp);"
_CODE_POINT = r"\\(?:(?:u00|x)(?:[0-7][\dA-Fa-f])|/|033)"
_BACKSLASHED = r"""\\(?:[nrt"'\\]|u[\dA-Fa-f]{4})"""
_COLOUR = r"\x1b\[[\d;]{0,20}[mK]"
# In a form, a plus is a space. Elsewhere it is a plus, so only its neighbours can tell.
_PLUS = r"\+(?:(?=%[2-7])|(?<=%[2-7][\dA-F]\+)|(?<=[bB]earer\+)|(?<=Basic\+)|(?<=Token\+))"
_ANY_ESCAPE = f"{_PERCENT}|{_ENTITY}|{_CODE_POINT}|{_BACKSLASHED}|{_COLOUR}|{_PLUS}"
_LONGEST_ESCAPE = 32
# These can hide a trigger. Colour codes and other backslashes can only stand beside one.
_HIDING = {"%": _PERCENT, "&": _ENTITY, "\\": _CODE_POINT}
# Keeps lines apart that were not neighbours.
_GAP = "\n\0\n"


def hiding_escapes(text: str) -> list[Iterator[int]]:
    """For each kind of escape that may hide a trigger, the positions where it stands."""
    return [matches_from(first, pattern, text) for first, pattern in _HIDING.items() if first in text]


def escaped_lines(text: str, triggers: Sequence[int]) -> list[Span]:
    """The lines that are worth decoding, given where the triggers of the text are.

    Neighbours are joined, since a secret can be named on the line above it.
    """
    lines = [line for positions in hiding_escapes(text) for line in _lines_at(text, positions)]
    if triggers and "\x1b" in text:
        lines += _lines_at(text, matches_from("\x1b", _COLOUR, text))
    if triggers and "\\" in text:
        lines += [
            (start, end) for start, end in _lines_at(text, triggers) if text.find("\\", start, end) >= 0
        ]
    return list(joined(in_order(lines)))


class Decoded:
    """Some lines of a text, with one layer of escapes undone."""

    def __init__(self, source: str, lines: list[Span]) -> None:
        self._lines = lines
        escaped = _GAP.join([source[start:end] for start, end in lines])
        # Where each escape ends after decoding, and where before. Both begin with a zero.
        self._decoded_ends, self._joined_ends = array("q", [0]), array("q", [0])
        self._is_colour = bytearray(1)
        decoded, length, position = StringIO(), 0, 0
        for escape in matches(_ANY_ESCAPE, escaped, _LONGEST_ESCAPE):
            character = _unescaped(escape[0])
            length += decoded.write(escaped[position : escape.start()] + character)
            position = escape.end()
            self._decoded_ends.append(length)
            self._joined_ends.append(position)
            self._is_colour.append(not character)
        decoded.write(escaped[position:])
        self.text = decoded.getvalue()
        self.escape_count = len(self._joined_ends) - 1

    def in_source(self, spans: list[Span]) -> list[Span]:
        """Where spans of the decoded text are in the source."""
        if not spans:
            return []
        decoded_ends, joined_ends = self._decoded_ends, self._joined_ends
        line_starts = [0]
        for start, end in self._lines:
            line_starts.append(line_starts[-1] + end - start + len(_GAP))
        found = []
        for start, end in spans:
            # A colour code decodes to nothing, and stays outside a span at either end.
            before_start = bisect_right(decoded_ends, start) - 1
            start += joined_ends[before_start] - decoded_ends[before_start]
            before_end = bisect_left(decoded_ends, end)
            if (
                before_end == len(decoded_ends)
                or decoded_ends[before_end] > end
                or self._is_colour[before_end]
            ):
                before_end -= 1
            end += joined_ends[before_end] - decoded_ends[before_end]
            line = bisect_right(line_starts, start) - 1
            source_start, source_end = self._lines[line]
            shift = source_start - line_starts[line]
            if start + shift < source_end:
                found.append((start + shift, min(end + shift, source_end)))
        return found


def _lines_at(text: str, positions: Iterable[int]) -> Iterator[Span]:
    end = 0
    for position in positions:
        if position >= end:
            end = text.find("\n", position) + 1 or len(text)
            yield text.rfind("\n", 0, position) + 1, end


@lru_cache(1024)
def _unescaped(escape: str) -> str:
    if escape[0] == "\x1b":
        return ""
    if escape[0] == "+":
        return " "
    if escape[0] == "&":
        from html import unescape

        return unescape(escape).replace("\xa0", " ") or "?"
    if escape[0] == "%" or escape[1] in "ux":
        return chr(int(escape.lstrip("%\\ux"), 16))
    return {"n": "\n", "r": "\r", "t": "\t", "033": "\x1b"}.get(escape[1:], escape[1])
