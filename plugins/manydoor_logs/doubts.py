"""Tell when a level filter may have left out an entry only because its level was not understood."""

import re

from manydoor_logs.entries import MAX_LOOSE_LINES
from manydoor_logs.levels import RANKS
from manydoor_logs.needles import Needle
from manydoor_logs.records import Record
from manydoor_logs.tracebacks import TRACEBACK

_UNINDENTED_LATER_LINE = re.compile(r"\n(\S.*)")
_MAX_EXAMPLE = 60

_NOT_UNDERSTOOD = "whose level was not understood"
_NO_LEVEL = f"has entries {_NOT_UNDERSTOOD}, which were left out"
_NO_LEVEL_BUT_WORDS = f"has entries {_NOT_UNDERSTOOD} and that may be failures, which were left out"
_SWALLOWED_LINES = f"has lines {_NOT_UNDERSTOOD}, which were taken for part of the entry before"
_LOW_TRACEBACK = "has tracebacks under a lower level, which were left out; logs_summary counts them"
_ADVICE = (
    "Where levels were not understood, failures may be missing: search with `term` or `regex`, or set "
    "`format` under [plugins.logs]."
)


def level_doubt(record: Record, level_needle: Needle) -> str | None:
    """Return a phrase that says why a record's level may be higher than it was read, or None."""
    if record.level not in RANKS:
        return _NO_LEVEL_BUT_WORDS if _names_a_level(record.source, level_needle) else _NO_LEVEL
    if TRACEBACK in record.message:
        return _LOW_TRACEBACK if RANKS[record.level] < RANKS["WARNING"] else None
    if record.has_default_level and _names_a_level(record.message, level_needle):
        return _NO_LEVEL_BUT_WORDS
    later_lines = _UNINDENTED_LATER_LINE.findall(record.message)
    if len(later_lines) > MAX_LOOSE_LINES or _names_a_level("\n".join(later_lines), level_needle):
        return _SWALLOWED_LINES
    return None


def with_example(doubt: str, record: Record, place: int, level_needle: Needle) -> str:
    """Return a doubt with the place of an entry that raised it, and the start of its most telling line."""
    lines = (record.message or record.source).strip().split("\n")
    telling = next((line for line in reversed(lines) if _names_a_level(line, level_needle)), lines[0])
    return f"{doubt}. One is at place {place}: {telling[:_MAX_EXAMPLE]!r}"


def _names_a_level(text: str, level_needle: Needle) -> bool:
    return bool(text) and level_needle.is_in(text.encode(errors="replace"))


def advice(notes: list[str]) -> str | None:
    """Return what to do if any note says that levels were not understood."""
    return _ADVICE if any(_NOT_UNDERSTOOD in note for note in notes) else None
