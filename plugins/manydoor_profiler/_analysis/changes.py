"""Say in sentences how two profiles differ."""

from collections.abc import Iterator

from manydoor_profiler._analysis.findings import Entry, Parts, clip, crash, entries, repeated
from manydoor_profiler._analysis.queries import Profile

_MAX_REPEATED = 10


def changes(before: Profile, after: Profile) -> list[str]:
    """Compare status, exception, repeated queries and calls, and time."""
    old, new = before.summary, after.summary
    sentences = []
    if (old.get("method"), old["url"]) != (new.get("method"), new["url"]):
        sentences.append("These are different requests, so the figures may not be comparable.")
    has_new_status = old.get("status") != new.get("status")
    if has_new_status:
        sentences.append(f"Status went from {old.get('status')} to {new.get('status')}.")
    sentences += _exception_changes(before.parts, after.parts)
    # A request that stops early also runs fewer queries, and that is no fix.
    stops_early = has_new_status and new.get("status", 500) >= 300
    for collector in ("sql", "http"):
        sentences += _repetition_changes(before.parts, after.parts, collector, stops_early)
    sentences.append(f"Queries: {old['queries']} -> {new['queries']}. Time: {old['ms']} -> {new['ms']} ms.")
    return sentences


def _exception_changes(before: Parts, after: Parts) -> Iterator[str]:
    old = crash(before["exception"]) if "exception" in before else None
    new = crash(after["exception"]) if "exception" in after else None
    is_same_type = old and new and old["type"] == new["type"]
    if old and not is_same_type:
        yield f"Gone: {old['type']} at {old.get('at', 'no app line')}."
    if new:
        verdict = "Still there" if is_same_type else "New"
        yield f"{verdict}: {new['type']} at {new.get('at', 'no app line')}."


def _repetition_changes(before: Parts, after: Parts, collector: str, stops_early: bool) -> Iterator[str]:
    # Statements are matched by their text, since a fix moves lines.
    old, new = _repeated_by_text(before, collector), _repeated_by_text(after, collector)
    most_frequent_first = sorted((old | new).values(), key=lambda entry: -entry["count"])
    for entry in most_frequent_first[:_MAX_REPEATED]:
        text = entry["text"]
        if text in new:
            verdict = "Still repeated" if text in old else "Newly repeated"
        else:
            verdict = "Not reached" if stops_early else "No longer repeated"
        counts = f"{_count(before, collector, text)} -> {_count(after, collector, text)}"
        yield f"{verdict} ({counts} times, {entry.get('site', 'no app line')}): {clip(text, 200)}"
    if (rest := len(most_frequent_first) - _MAX_REPEATED) > 0:
        yield f"{rest} more repeated entries are in collector {collector}."


def _repeated_by_text(parts: Parts, collector: str) -> dict[str, Entry]:
    """Where several places repeat one text, the most frequent stands for it."""
    return {entry["text"]: entry for entry in reversed(repeated(parts, collector))}


def _count(parts: Parts, collector: str, text: str) -> int:
    return sum(entry["count"] for entry in entries(parts, collector) if entry["text"] == text)
