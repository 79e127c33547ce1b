"""Stretches of text, and their replacement by the marker."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate

REDACTED = "[redacted]"
"""The marker that stands where a secret was."""

_STRETCH = 1_000_000
_BATCH = 100_000

Span = tuple[int, int]

# Compiling every pattern would take longer than a whole shell call, so each waits for its first use.
compiled = cache(re.compile)


def occurrences(text: str, literal: str) -> Iterator[Span]:
    """Each place where `literal` stands in the text."""
    position = 0
    while position < len(text):
        # A stretch at a time, since no other thread runs during a search.
        start = text.find(literal, position, position + _STRETCH + len(literal))
        if start < 0:
            position += _STRETCH
        else:
            position = start + len(literal)
            yield start, position


def joined(spans: Iterable[Span]) -> Iterator[Span]:
    """Spans that are in order, with those that touch or overlap made one."""
    current: Span | None = None
    for start, end in spans:
        if current and start <= current[1]:
            current = (current[0], max(current[1], end))
            continue
        if current:
            yield current
        current = (start, end)
    if current:
        yield current


def line_start(text: str, position: int, reach: int) -> int:
    """Where the line at `position` begins, looking back no further than `reach`."""
    earliest = max(0, position - reach)
    return text.rfind("\n", earliest, position) + 1 or earliest


def line_end(text: str, position: int, reach: int) -> int:
    """Where the line after the one at `position` begins, looking ahead no further than `reach`."""
    return text.find("\n", position, position + reach) + 1 or position + reach


def to_replace(text: str, spans: list[Span]) -> list[Span]:
    """The spans in order, with those that overlap made one, and without those that are a marker already."""
    # Markers already there join in, so that a span which overlaps one takes it whole or changes nothing.
    merged: list[Span] = []
    last_end = 0
    for span in in_order([*spans, *occurrences(text, REDACTED)]):
        start, end = span
        if start < last_end:
            if end > last_end:
                merged[-1], last_end = (merged[-1][0], end), end
        elif start < end:
            merged.append(span)
            last_end = end
    size = len(REDACTED)
    return [span for span in merged if span[1] - span[0] != size or not text.startswith(REDACTED, span[0])]


def in_order(spans: list[Span]) -> Iterable[Span]:
    """As `sorted`, but many spans are sorted in batches, since no other thread runs during a sort."""
    if len(spans) <= _BATCH:
        return sorted(spans)
    from heapq import merge

    return merge(*[sorted(spans[start : start + _BATCH]) for start in range(0, len(spans), _BATCH)])


def with_markers(text: str, spans: list[Span]) -> str:
    """The text with the marker in place of each of the spans that `to_replace` gives."""
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    kept.append(text[position:])
    return REDACTED.join(kept)


def pieces_with_markers(pieces: list[str], gap: int, spans: list[Span]) -> list[str]:
    """As `with_markers`, for a text that is `pieces` joined by `gap` characters.

    Each piece gets a marker for its own part of a span, and keeps its line end.
    """
    starts = list(accumulate((len(piece) + gap for piece in pieces), initial=0))
    parts: dict[int, list[Span]] = {}
    for start, end in spans:
        for index in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
            line_end = len(pieces[index].rstrip("\r\n"))
            part = max(start - starts[index], 0), min(end - starts[index], line_end)
            if part[0] < part[1]:
                parts.setdefault(index, []).append(part)
    marked = list(pieces)
    for index, own_spans in parts.items():
        marked[index] = with_markers(pieces[index], own_spans)
    return marked
