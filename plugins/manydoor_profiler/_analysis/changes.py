"""Say in sentences how two profiles differ."""

import sqlite3
from collections import Counter
from collections.abc import Iterator

from manydoor_profiler._analysis.causes import QUICK_MS, causes, measured
from manydoor_profiler._analysis.findings import crash
from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Entry, Parts, Profile, call_collectors, entries
from manydoor_profiler._analysis.queries import newest
from manydoor_profiler._analysis.repetition import repeated, shape
from manydoor_profiler._analysis.wording import counted, duration, name_of, short_event

_MAX_REPEATED = 10
_MAX_INNER = 10
#: Times vary from run to run, so a cause has changed only if its time has by this factor.
_NOTABLE_FACTOR = 2


def changes(db: sqlite3.Connection, before: Profile, after: Profile) -> list[str]:
    """Compare outcome, exception, repeated calls, other causes of slowness, inner profiles and time."""
    old, new = before.row, after.row
    sentences = []
    if (old["method"], old["url"]) != (new["method"], new["url"]):
        work = f"{new['kind']}s" if old["kind"] == new["kind"] else "kinds of work"
        sentences.append(f"These are different {work}, so the figures may not be comparable.")
    sentences += _changes_of_work(db, before, after)
    sentences.append(f"Queries: {old['queries']} -> {new['queries']}. Time: {old['ms']} -> {new['ms']} ms.")
    return sentences


def _changes_of_work(db: sqlite3.Connection, before: Profile, after: Profile) -> list[str]:
    old, new = before.row, after.row
    sentences = []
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
    sentences += _inner_changes(db, before, after)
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
        old_count, new_count = _count(before, collector, key), _count(after, collector, key)
        # The same calls may only have moved to other lines.
        has_changed = abs(new_count - old_count) * _NOTABLE_FACTOR >= entry["count"]
        if has_changed and key not in new and new_count < old_count:
            verdict = "Not reached" if stops_early else "No longer repeated"
        elif has_changed and key not in old and new_count > old_count:
            verdict = "Newly repeated"
        else:
            verdict = "Still repeated"
        counts = f"{old_count} -> {new_count}"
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
        if subject in old and subject in new:
            old_ms, new_ms = old[subject].ms, point.ms
        elif subject in old:
            old_ms, new_ms = _times(point, before, after)
        else:
            new_ms, old_ms = _times(point, after, before)
        verdict = _trend(old_ms, new_ms)
        times = f"{duration(old_ms)} -> {duration(new_ms)}"
        if verdict == "Quicker" and subject not in new and new_ms < QUICK_MS:
            verdict = "Not reached" if stops_early else "No longer slow"
            times = times if new_ms else f"was {duration(old_ms)}"
        elif verdict == "Slower" and subject not in old and old_ms < QUICK_MS:
            verdict = "Newly slow"
            times = times if old_ms else duration(new_ms)
        yield f"{verdict} ({times}, {point.place}): {point.headline}"


def _slow_lines(profile: Profile) -> dict[str, Point]:
    """Return the causes that are no repetition, by subject. The largest stands for its subject."""
    points: dict[str, Point] = {}
    for point in causes(profile):
        if point.place and not point.repeats:
            points.setdefault(point.subject, point)
    return points


def _times(cause: Point, home: Profile, other: Profile) -> tuple[float, float]:
    """Return a cause's time in the profile where it stands out, and in one where it does not."""
    is_spread_over_callees = _own_ms(cause, home) * _NOTABLE_FACTOR < cause.ms
    if is_spread_over_callees:
        return _ms_beneath(cause, home), _ms_beneath(cause, other)
    return cause.ms, _own_ms(cause, other)


def _own_ms(cause: Point, profile: Profile) -> float:
    times = [point.ms for point in measured(profile) if point.subject == cause.subject]
    # A call that is routine, or the lesser one of its line, has no point of its own.
    collector, _, key = cause.subject.partition(" ")
    if cause.topic == "call" and not times:
        times = [
            entry.get("ms", 0)
            for entry in entries(profile.parts, collector)
            if shape(collector, entry) == key
        ]
    return max(times, default=0)


def _ms_beneath(cause: Point, profile: Profile) -> float:
    return float(sum(stack["ms"] for stack in profile.stacks if cause.place in stack["places"]))


def _trend(old_ms: float, new_ms: float) -> str:
    if new_ms * _NOTABLE_FACTOR <= old_ms:
        return "Quicker"
    return "Slower" if new_ms >= old_ms * _NOTABLE_FACTOR else "Still slow"


def _inner_changes(db: sqlite3.Connection, before: Profile, after: Profile) -> Iterator[str]:
    """Compare the profiles that were made inside two others, such as the requests of a test."""
    old, new = _inner_profiles(db, before), _inner_profiles(db, after)
    made = sum(profile.parts.get("inner", {}).get("count", 0) for profile in (before, after))
    missing = made - len(old) - len(new)
    changed: list[str] = []
    unchanged: list[str] = []
    for key, profile in (old | new).items():
        name = name_of(profile.row)
        if key in old and key in new:
            for sentence in _changes_of_work(db, old[key], profile):
                sentences = unchanged if sentence.startswith("Still") else changed
                sentences.append(f"In its {name}: {sentence}")
    if not missing:
        changed += [f"Made less often: {name_of(old[key].row)}." for key in old if key not in new]
        changed += [f"Made more often: {name_of(new[key].row)}." for key in new if key not in old]
    distinct = list(dict.fromkeys(changed + unchanged))
    yield from distinct[:_MAX_INNER]
    if (rest := len(distinct) - _MAX_INNER) > 0:
        yield f"{rest} more findings are in the profiles that collector inner lists; compare those by id."
    if missing:
        yield f"Not compared: {counted(missing, 'inner profile')}, no longer listed or stored."


def _inner_profiles(db: sqlite3.Connection, outer: Profile) -> dict[tuple[object, ...], Profile]:
    """Return the stored inner profiles, by their work and by which run of that work each is."""
    runs: Counter[tuple[object, ...]] = Counter()
    profiles: dict[tuple[object, ...], Profile] = {}
    for listed in outer.parts.get("inner", {}).get("profiles", ()):
        if profile := newest(db, {"id = ?": listed["id"]}):
            row = profile.row
            # The ids and values in a URL may differ from run to run.
            work = row["kind"], row["method"], row["route"] or row["url"].partition("?")[0]
            runs[work] += 1
            profiles[work, runs[work]] = profile
    return profiles
