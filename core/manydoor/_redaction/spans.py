"""Stretches of text, and their replacement by the marker."""

import re
from collections.abc import Iterator
from functools import cache

REDACTED = "[redacted]"
"""The marker that stands where a secret was."""

_STRETCH = 2048
_LONGEST_MATCH = 32

Span = tuple[int, int]

# Compiling every pattern would take longer than a whole shell call, so each waits for its first use.
compiled = cache(re.compile)


def occurrences(text: str, literal: str) -> Iterator[Span]:
    """Each place where `literal` stands in the text."""
    end = 0
    while (start := text.find(literal, end)) >= 0:
        end = start + len(literal)
        yield start, end


def matches_from(first: str, pattern: str, text: str) -> Iterator[int]:
    """Where a short pattern matches, which begins with the character `first`.

    Finding a character is many times faster than searching with a pattern, so that skips the stretches
    without it.
    """
    position = 0
    while (position := text.find(first, position)) >= 0:
        end = position + _STRETCH
        for match in compiled(pattern).finditer(text, position, end + _LONGEST_MATCH):
            if match.start() < end:
                yield match.start()
        position = end


def line_start(text: str, position: int, reach: int) -> int:
    """Where the line at `position` begins, looking back no further than `reach`."""
    earliest = max(0, position - reach)
    return text.rfind("\n", earliest, position) + 1 or earliest


def replaced(text: str, spans: list[Span]) -> tuple[str, int]:
    """The text with the marker in place of each span, and how many markers are new."""
    # Markers already there join in, so that a span which overlaps one takes it whole or changes nothing.
    merged: list[list[int]] = []
    for start, end in sorted([*spans, *occurrences(text, REDACTED)]):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    kept, position = [], 0
    for start, end in merged:
        if start < end and text[start:end] != REDACTED:
            kept.append(text[position:start])
            position = end
    return REDACTED.join([*kept, text[position:]]), len(kept)
