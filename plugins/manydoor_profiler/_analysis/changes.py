"""Say in sentences how two profiles differ."""

from collections.abc import Iterator

from manydoor_profiler._analysis.causes import causes
from manydoor_profiler._analysis.findings import crash
from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Entry, Parts, Profile, call_collectors, entries
from manydoor_profiler._analysis.repetition import repeated, shape
from manydoor_profiler._analysis.wording import duration, short_event

_MAX_REPEATED = 10
#: Times vary from run to run, so a cause has changed only if its time has by this factor.
_NOTABLE_FACTOR = 2


def changes(before: Profile, after: Profile) -> list[str]:
    """Compare outcome, exception, repeated calls, other causes of slowness, and time."""
    old, new = before.row, after.row
    sentences = []
    if (old["method"], old["url"]) != (new["method"], new["url"]):
        work = f"{new['kind']}s" if old["kind"] == new["kind"] else "kinds of work"
        sentences.append(f"These are different {work}, so the figures may not be comparable.")
    was, now = old["status"] or old["state"], new["status"] or new["state"]
    if was != now:
        sentences.append(f"Status went from {was} to {now}.")
    sentences += _exception_changes(before.parts, after.parts)
    # Work that stops early also does less, and that is no fix.
    has_succeeded = new["state"] == "ok" and (new["status"] or 0) < 300
    stops_early = was != now and not has_succeeded
    for collector in dict.fromkeys(call_collectors(before.parts) + call_collectors(after.parts)):
        sentences += _repetition_changes(before.parts, after.parts, collector, stops_early)
    sentences += _cause_changes(before, after, stops_early)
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
    # Calls are matched by their shape, since a fix moves lines.
    old, new = _repeated_by_shape(before, collector), _repeated_by_shape(after, collector)
    most_frequent_first = sorted((old | new).items(), key=lambda item: -item[1]["count"])
    for key, entry in most_frequent_first[:_MAX_REPEATED]:
        if key in new:
            verdict = "Still repeated" if key in old else "Newly repeated"
        else:
            verdict = "Not reached" if stops_early else "No longer repeated"
        counts = f"{_count(before, collector, key)} -> {_count(after, collector, key)}"
        text = short_event(collector, entry["text"])
        yield f"{verdict} ({counts} times, {entry.get('site', 'no app line')}): {text}"
    if (rest := len(most_frequent_first) - _MAX_REPEATED) > 0:
        yield f"{rest} more repeated entries are in collector {collector}."


def _repeated_by_shape(parts: Parts, collector: str) -> dict[str, Entry]:
    """Where several places repeat one shape, the most frequent stands for it."""
    return {shape(collector, entry): entry for entry in reversed(repeated(parts, collector))}


def _count(parts: Parts, collector: str, key: str) -> int:
    return sum(entry["count"] for entry in entries(parts, collector) if shape(collector, entry) == key)


def _cause_changes(before: Profile, after: Profile, stops_early: bool) -> Iterator[str]:
    old, new = _slow_lines(before), _slow_lines(after)
    for subject, point in (old | new).items():
        if subject not in new:
            verdict = "Not reached" if stops_early else "No longer slow"
            times = f"was {duration(point.ms)}"
        elif subject not in old:
            verdict, times = "Newly slow", duration(point.ms)
        else:
            verdict = _trend(old[subject].ms, point.ms)
            times = f"{duration(old[subject].ms)} -> {duration(point.ms)}"
        yield f"{verdict} ({times}, {point.place}): {point.headline}"


def _slow_lines(profile: Profile) -> dict[str, Point]:
    """Return the causes that are no repetition, by subject. The largest stands for its subject."""
    points: dict[str, Point] = {}
    for point in causes(profile):
        if point.place and not point.repeats:
            points.setdefault(point.subject, point)
    return points


def _trend(old_ms: float, new_ms: float) -> str:
    if new_ms * _NOTABLE_FACTOR <= old_ms:
        return "Quicker"
    return "Slower" if new_ms >= old_ms * _NOTABLE_FACTOR else "Still slow"
