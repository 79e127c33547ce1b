"""Which calls are the same call made again: those of one shape, from one line, to one target."""

import re

from manydoor_profiler._analysis.profiles import Entry, Parts, entries

MIN_REPEATS = 3

_HOUSEKEEPING = r"(?i)(?:BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|PRAGMA|SET|CONNECT)\b"


def by_shape(parts: Parts, collector: str) -> list[Entry]:
    """Return a collector's entries with those of one shape merged, most frequent first.

    A merged entry has the text of its first, and `variants` counts the texts that it stands for.
    """
    groups: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries(parts, collector):
        key = entry.get("site"), entry.get("via"), entry.get("target"), shape(collector, entry)
        groups.setdefault((*key, entry.get("phase")), []).append(entry)
    return sorted(map(_merged, groups.values()), key=lambda entry: -entry["count"])


def repeated(parts: Parts, collector: str) -> list[Entry]:
    """Return the merged entries that one line issued again and again, most frequent first."""
    return [entry for entry in by_shape(parts, collector) if is_repeated(collector, entry)]


def is_repeated(collector: str, entry: Entry) -> bool:
    """Whether a merged entry was issued often enough to come from a loop. A test's fixtures do not count."""
    return entry["count"] >= MIN_REPEATS and "phase" not in entry and not is_housekeeping(collector, entry)


def is_housekeeping(collector: str, entry: Entry) -> bool:
    """Whether an entry only manages a connection or a transaction."""
    return collector == "sql" and bool(re.match(_HOUSEKEEPING, entry["text"]))


def shape(collector: str, entry: Entry) -> str:
    """Return what stays the same in an entry's text from one turn of a loop to the next."""
    text: str = entry["text"]
    verb, _, rest = text.partition(" ")
    # With no line to tell calls apart, only their numbers may differ.
    if collector == "sql" or "site" not in entry:
        return re.sub(r"\d+", "?", text)
    if collector == "http":
        segments = rest.split("/")
        origin = "/".join(segments[:3])
        return f"{verb} {origin} {len(segments)}"
    return "" if collector == "mail" else verb


def _merged(group: list[Entry]) -> Entry:
    if len(group) == 1:
        return group[0]
    return {
        **group[0],
        "count": sum(entry["count"] for entry in group),
        "ms": round(sum(entry.get("ms", 0) for entry in group), 2),
        "max_ms": max(entry.get("max_ms", 0) for entry in group),
        "variants": len({entry["text"] for entry in group}),
    }
