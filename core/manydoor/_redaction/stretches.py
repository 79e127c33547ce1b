"""Runs patterns over a long text a stretch at a time.

No other thread runs during a call into `re`, so one call over megabytes would silence a server.
"""

import re
from collections.abc import Iterator

from manydoor._redaction.spans import compiled

STRETCH = 65536
_SHORT_STRETCH = 2048
_LONGEST_SHORT_MATCH = 32
_LONGEST_LOOK_AHEAD = 64
_LEADING_FLAGS = r"\A(?:\(\?[a-zA-Z]+\)\s*)+"


def matches(
    pattern: str, text: str, longest: int, start: int = 0, end: int | None = None
) -> Iterator[re.Match[str]]:
    """Each match of a pattern that reads at most `longest` characters."""
    end = len(text) if end is None else end
    while start < end:
        stretch_end = start + STRETCH
        for match in compiled(pattern).finditer(text, start, min(end, stretch_end + longest)):
            if match.start() >= stretch_end:
                break
            start = match.end()
            yield match
        start = max(start, stretch_end)


def matches_from(first: str, pattern: str, text: str) -> Iterator[int]:
    """Where a short pattern matches, which begins with the character `first`.

    Finding a character is many times faster than searching with a pattern, so that skips the stretches
    without it.
    """
    position = 0
    while (position := text.find(first, position)) >= 0:
        end = position + _SHORT_STRETCH
        for match in compiled(pattern).finditer(text, position, end + _LONGEST_SHORT_MATCH):
            if match.start() < end:
                yield match.start()
        position = end


def matches_of_any_length(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Each match of a pattern of which nothing is known, such as a project's own."""
    position = 0
    while len(text) - position > STRETCH:
        lead = _lead_to(pattern).match(text, position)
        if not lead:
            position += STRETCH
            continue
        match = pattern.match(text, lead.end())
        if not match or not match[0]:
            break  # Only `finditer` knows how to go on after an empty match.
        yield match
        position = match.end()
    yield from pattern.finditer(text, position)


def _lead_to(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """A pattern for the text before a match that begins within a stretch, wherever it ends."""
    source = compiled(_LEADING_FLAGS).sub("", pattern.pattern)
    end_of_comment = "\n" if pattern.flags & re.VERBOSE else ""
    try:
        return compiled(f"(?s:.{{0,{STRETCH}}}?)(?={source}{end_of_comment})", pattern.flags)
    except re.error:  # Its flags stand after a comment, and cannot be moved.
        return compiled("")


def end_of_run(pattern: str, text: str, start: int) -> int:
    """Where a pattern that repeats itself, as `[^"]*` does, stops matching."""
    while run := compiled(pattern).match(text, start, start + STRETCH):
        if run.end() - start < STRETCH - _LONGEST_LOOK_AHEAD:
            return run.end()
        start = run.end()
    return start


def stands_in(literal: str, text: str) -> bool:
    """As `literal in text`."""
    if len(text) <= STRETCH:
        return literal in text
    starts = range(0, len(text), STRETCH)
    return any(text.find(literal, start, start + STRETCH + len(literal)) >= 0 for start in starts)
