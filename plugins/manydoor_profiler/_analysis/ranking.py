"""The worst of many profiles. The figures of each route, test and job come from the store's index alone."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, cast

from manydoor_profiler._analysis.causes import MIN_MS, measured
from manydoor_profiler._analysis.points import Point, Quote, quoted
from manydoor_profiler._analysis.profiles import Profile
from manydoor_profiler._analysis.queries import Conditions, count, no_match, where_clause
from manydoor_profiler._analysis.reports import Cause, Ranking, Work
from manydoor_profiler._analysis.selection import NAME, SAME_WORK, selection
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.verdict import blind_spots, points_of
from manydoor_profiler._analysis.wording import counted, name_of, one_line
from manydoor_profiler._store import COLUMNS

_MAX_NOTES = 3
_SECTION_OF_KIND = {
    "request": "endpoints",
    "test": "tests",
    "job": "jobs",
    "command": "commands",
    "block": "blocks",
}
_SECTION_OF_TOPIC = {
    "failure": "errors",
    "unfinished": "errors",
    "refusal": "errors",
    "warning": "errors",
    "repetition": "repeated",
    "call": "hot_lines",
    "python": "hot_lines",
}


class _Sighting(NamedTuple):
    """A point in one profile."""

    point: Point
    profile: Profile
    weight: float
    """How many profiles that one stands for."""


#: One point as it appears in each profile that has it.
_Sightings = list[_Sighting]


def ranking(db: sqlite3.Connection, conditions: Conditions, sources: Sources, limit: int) -> Ranking:
    """Rank the profiles that meet the conditions, with at most `limit` entries in each section."""
    total = count(db, conditions)
    if not total:
        return {"note": no_match(db)}
    work = _work(db, conditions)
    weights = selection(db, conditions)
    profiles = _read(db, list(weights))
    is_sample = any(weight > 1 for weight in weights.values())
    sections: dict[str, list[Cause] | list[Work]] = {}
    lengths: dict[str, int] = {}
    for section, found in _common_points(profiles, weights, _passed_tests(db)).items():
        sections[section] = [_cause(sightings, sources, is_sample) for sightings in found[:limit]]
        lengths[section] = len(found)
    for kind, section in _SECTION_OF_KIND.items():
        rows = [row for row in work if row["kind"] == kind]
        sections[section] = [_work_entry(row) for row in rows[:limit]]
        lengths[section] = len(rows)
    left_out = {section: length - limit for section, length in lengths.items() if length > limit}
    note = " ".join(_notes(total, profiles, left_out, is_sample))
    return cast(Ranking, {**{name: found for name, found in sections.items() if found}, "note": note})


def _work(db: sqlite3.Connection, conditions: Conditions) -> list[sqlite3.Row]:
    """Return the figures of each route, test, job or command, slowest on average first."""
    where, values = where_clause(conditions)
    # SQLite takes a bare column from the row that has the maximum, if a query asks for only one.
    query = f"""
        SELECT kind, method, {NAME} AS name, count(*) AS count, avg(ms) AS mean_ms, max(ms) AS max_ms, id,
            avg(queries) AS mean_queries, sum(state = 'failed') AS failed
        FROM profiles {where} GROUP BY {SAME_WORK} ORDER BY mean_ms DESC
    """
    return db.execute(query, values).fetchall()


def _read(db: sqlite3.Connection, ids: list[str]) -> list[Profile]:
    query = f"SELECT {COLUMNS}, body FROM profiles WHERE id IN ({', '.join('?' * len(ids))}) ORDER BY id DESC"
    return [Profile.of(row) for row in db.execute(query, ids)]


def _passed_tests(db: sqlite3.Connection) -> set[str]:
    return {row["id"] for row in db.execute("SELECT id FROM profiles WHERE kind = 'test' AND state = 'ok'")}


def _common_points(
    profiles: list[Profile], weights: dict[str, float], passed_tests: set[str]
) -> dict[str, list[_Sightings]]:
    """Group the points of all profiles by section and identity, worst first."""
    groups: dict[tuple[str, str], _Sightings] = {}
    lesser: _Sightings = []
    for profile in profiles:
        weight = weights[profile.row["id"]]
        problems, slow = points_of(profile)
        lesser += [_Sighting(point, profile, weight) for point in _outweighed(profile, slow)]
        if profile.row["id"] in passed_tests or profile.parts["request"].get("within") in passed_tests:
            problems = []  # A test that passes has provoked them on purpose.
        for point in (*problems, *slow):
            if point.place or (point.subject and point.topic != "python"):
                groups.setdefault(point.identity, []).append(_Sighting(point, profile, weight))
    for sighting in lesser:
        if sighting.point.identity in groups:
            groups[sighting.point.identity].append(sighting)
    sections: dict[str, list[_Sightings]] = {section: [] for section in _SECTION_OF_TOPIC.values()}
    for (topic, _), sightings in sorted(groups.items(), key=lambda group: _order(group[1])):
        sections[_SECTION_OF_TOPIC[topic]].append(sightings)
    return sections


def _outweighed(profile: Profile, told: list[Point]) -> list[Point]:
    """Return the causes that a verdict leaves out because something else mattered more."""
    identities = {point.identity for point in told}
    # A function's time may be told at another of its lines.
    functions = {point.subject for point in told if point.topic == "python"}
    untold = [point for point in measured(profile) if point.identity not in identities]
    return [
        point for point in untold if point.subject not in functions and (point.repeats or point.ms >= MIN_MS)
    ]


def _order(sightings: _Sightings) -> tuple[float, ...]:
    topic = sightings[0].point.topic
    if _SECTION_OF_TOPIC[topic] == "errors":
        return list(_SECTION_OF_TOPIC).index(topic), -_profile_count(sightings)
    return 0, -_total_ms(sightings)


def _profile_count(sightings: _Sightings) -> float:
    weights = {sighting.profile.row["id"]: sighting.weight for sighting in sightings}
    return sum(weights.values())


def _total_ms(sightings: _Sightings) -> float:
    return sum(sighting.point.ms * sighting.weight for sighting in sightings)


def _cause(sightings: _Sightings, sources: Sources, is_sample: bool) -> Cause:
    point, profile, _ = max(sightings, key=lambda sighting: sighting.point.ms)
    cause = Cause(what=point.headline, worst=name_of(profile.row), id=profile.row["id"])
    if point.place:
        cause["at"] = quoted(Quote(point.place), sources, profile.row["time"])
    if is_sample:
        cause["estimated_profiles"] = round(_two_digits(_profile_count(sightings)))
        if point.ms:
            cause["estimated_total_ms"] = _two_digits(_total_ms(sightings))
    else:
        cause["profiles"] = round(_profile_count(sightings))
        if point.ms:
            cause["total_ms"] = round(_total_ms(sightings), 1)
    return cause


def _two_digits(estimate: float) -> float:
    return float(f"{estimate:.2g}")


def _work_entry(row: sqlite3.Row) -> Work:
    entry = Work(
        name=one_line(f"{row['method'] or ''} {row['name']}"),
        count=row["count"],
        mean_ms=round(row["mean_ms"], 1),
        max_ms=round(row["max_ms"], 1),
        mean_queries=round(row["mean_queries"], 1),
        id=row["id"],
    )
    if row["failed"]:
        entry["failed"] = row["failed"]
    return entry


def _notes(total: int, profiles: list[Profile], left_out: dict[str, int], is_sample: bool) -> Iterator[str]:
    if is_sample:
        yield (
            f"Counts and times of endpoints, tests and jobs cover all {total:,} profiles. Errors, repeated "
            f"and hot_lines are estimated from a sample of {len(profiles)}, which may miss a rare one. "
            f"The other {total - len(profiles):,} were not read; a filter narrows the choice."
        )
    else:
        yield f"Read {counted(len(profiles), 'profile')}."
    if left_out:
        yield f"Beyond the limit: {', '.join(f'{number} {name}' for name, number in left_out.items())}."
    notes = dict.fromkeys(note for profile in profiles for note in blind_spots(profile.parts))
    yield from list(notes)[:_MAX_NOTES]
