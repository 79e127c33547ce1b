"""The shapes of replies, and the caps that keep them small."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from manydoor.toolkit import json_size

# Characters of a long message that are kept: at its start, on each side of the match, and at its end.
_HEAD = 500
_AROUND_MATCH = 150
_TAIL = 1300
_FIELD_BYTES = 1000


class Entry(TypedDict):
    """One log entry."""

    time: str | None
    level: str | None
    logger: str | None
    message: str
    fields: NotRequired[dict[str, Any]]
    file: str
    place: int
    capped: NotRequired[bool]


class Entries(TypedDict):
    """A page of entries, newest first."""

    entries: list[Entry]
    next_cursor: str | None
    notes: NotRequired[list[str]]


class Followed(TypedDict):
    """A new entry, or at the end why there are no more."""

    entry: NotRequired[Entry]
    ended: NotRequired[Literal["match", "limit", "time"]]
    notes: NotRequired[list[str]]


class Text(TypedDict):
    """A part of one entry's text."""

    text: str
    length: int
    next_start: int | None


class Group(TypedDict):
    """The entries that report one fault."""

    fingerprint: str
    title: str
    count: int
    first: str | None
    last: str | None
    example: Entry
    request: NotRequired[str]


class Summary(TypedDict):
    """A page of faults, commonest first."""

    total: int
    groups: list[Group]
    next_cursor: NotRequired[str]
    notes: NotRequired[list[str]]


class File(TypedDict):
    """One log file."""

    file: str
    bytes: int
    modified: str
    loggers: list[str]
    sampled: NotRequired[bool]


class Files(TypedDict):
    """A page of log files."""

    files: list[File]
    notes: NotRequired[list[str]]


def capped_message(text: str, match: int | None) -> str:
    """Shorten a long message to its start, the text around `match`, and its end, which names a cause."""
    # Text that is mostly escapes or wide characters gets fewer of them.
    is_wide = json_size(text[:_HEAD] + text[-_TAIL:]) > 2 * (_HEAD + _TAIL)
    divisor = 3 if is_wide else 1
    around = _AROUND_MATCH // divisor
    ranges = [(match - around, match + around)] if match else []
    ranges.append((len(text) - _TAIL // divisor, len(text)))
    end = _HEAD // divisor
    kept = text[:end]
    for start, stop in ranges:
        if start > end + around:  # A shorter gap is not worth the note.
            kept += f" [... {start - end} characters left out ...] "
            end = start
        kept += text[end:stop]
        end = max(end, stop)
    return kept


def capped_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Return as many whole fields as fit in an entry."""
    kept = {}
    room = _FIELD_BYTES
    for key, value in fields.items():
        size = json_size({key: value})
        if size <= room:
            kept[key] = value
            room -= size
    return kept
