"""The worst of many profiles. The figures of each route, test and job come from the store's index alone."""

import sqlite3
from collections.abc import Iterator
from typing import cast

from manydoor_profiler._analysis.points import Point, Quote, quoted
from manydoor_profiler._analysis.profiles import Profile
from manydoor_profiler._analysis.queries import Conditions, count, no_match, where_clause
from manydoor_profiler._analysis.reports import Cause, Ranking, Work
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.verdict import blind_spots, points_of
from manydoor_profiler._analysis.wording import counted, name_of, one_line
from manydoor_profiler._store import COLUMNS

#: How many profiles are read for each reason to read one.
_MAX_READ = 100
_MAX_NOTES = 3
_NAME = "coalesce(route, iif(kind = 'request', substr(url, 1, instr(url || '?', '?') - 1), url))"
_SAME_WORK = f"app, kind, method, {_NAME}"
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

#: One point as it appears in each profile that has it.
_Sightings = list[tuple[Point, Profile]]


def ranking(db: sqlite3.Connection, conditions: Conditions, sources: Sources, limit: int) -> Ranking:
    """Rank the profiles that meet the conditions, with at most `limit` entries in each section."""
    total = count(db, conditions)
    if not total:
        return {"note": no_match(db)}
    work = _work(db, conditions)
    profiles = _worth_reading(db, conditions, work)
    sections: dict[str, list[Cause] | list[Work]] = {}
    lengths: dict[str, int] = {}
    for section, found in _common_points(profiles, _passed_tests(db)).items():
        sections[section] = [_cause(sightings, sources) for sightings in found[:limit]]
        lengths[section] = len(found)
    for kind, section in _SECTION_OF_KIND.items():
        rows = [row for row in work if row["kind"] == kind]
        sections[section] = [_work_entry(row) for row in rows[:limit]]
        lengths[section] = len(rows)
    left_out = {section: length - limit for section, length in lengths.items() if length > limit}
    note = " ".join(_notes(total, profiles, left_out))
    return cast(Ranking, {**{name: found for name, found in sections.items() if found}, "note": note})


def _work(db: sqlite3.Connection, conditions: Conditions) -> list[sqlite3.Row]:
    """Return the figures of each route, test, job or command, slowest on average first."""
    where, values = where_clause(conditions)
    # SQLite takes a bare column from the row that has the maximum, if a query asks for only one.
    query = f"""
        SELECT kind, method, {_NAME} AS name, count(*) AS count, avg(ms) AS mean_ms, max(ms) AS max_ms, id,
            avg(queries) AS mean_queries, sum(state = 'failed') AS failed
        FROM profiles {where} GROUP BY {_SAME_WORK} ORDER BY mean_ms DESC
    """
    return db.execute(query, values).fetchall()


def _worth_reading(db: sqlite3.Connection, conditions: Conditions, work: list[sqlite3.Row]) -> list[Profile]:
    """Read the newest profiles, the slowest of each work, and the latest of each way to fail."""
    where, values = where_clause(conditions)
    newest = f"SELECT id FROM profiles {where} ORDER BY id DESC LIMIT {_MAX_READ}"
    wrong = f"""
        SELECT max(id) AS id FROM profiles {where} AND (state IN ('failed', 'running') OR status >= 400)
        GROUP BY {_SAME_WORK}, status, exception ORDER BY state = 'ok', count(*) DESC LIMIT {_MAX_READ}
    """
    busiest = sorted(work, key=lambda row: -row["mean_queries"])
    chosen = [
        *db.execute(newest, values),
        *db.execute(wrong, values),
        *work[:_MAX_READ],
        *busiest[:_MAX_READ],
    ]
    ids = {row["id"] for row in chosen}
    query = f"SELECT {COLUMNS}, body FROM profiles WHERE id IN ({', '.join('?' * len(ids))}) ORDER BY id DESC"
    return [Profile.of(row) for row in db.execute(query, list(ids))]


def _passed_tests(db: sqlite3.Connection) -> set[str]:
    return {row["id"] for row in db.execute("SELECT id FROM profiles WHERE kind = 'test' AND state = 'ok'")}


def _common_points(profiles: list[Profile], passed_tests: set[str]) -> dict[str, list[_Sightings]]:
    """Group the points of all profiles by section and identity, worst first."""
    groups: dict[tuple[str, str], _Sightings] = {}
    for profile in profiles:
        problems, slow = points_of(profile)
        if profile.row["id"] in passed_tests or profile.parts["request"].get("within") in passed_tests:
            problems = []  # A test that passes has provoked them on purpose.
        for point in (*problems, *slow):
            if point.place or (point.subject and point.topic != "python"):
                groups.setdefault(point.identity, []).append((point, profile))
    sections: dict[str, list[_Sightings]] = {section: [] for section in _SECTION_OF_TOPIC.values()}
    for (topic, _), sightings in sorted(groups.items(), key=lambda group: _order(group[1])):
        sections[_SECTION_OF_TOPIC[topic]].append(sightings)
    return sections


def _order(sightings: _Sightings) -> tuple[float, ...]:
    topic = sightings[0][0].topic
    if _SECTION_OF_TOPIC[topic] == "errors":
        return list(_SECTION_OF_TOPIC).index(topic), -len(sightings)
    return 0, -sum(point.ms for point, _ in sightings)


def _cause(sightings: _Sightings, sources: Sources) -> Cause:
    point, profile = max(sightings, key=lambda sighting: sighting[0].ms)
    cause = Cause(
        what=point.headline,
        profiles=len({seen.row["id"] for _, seen in sightings}),
        worst=name_of(profile.row),
        id=profile.row["id"],
    )
    if point.place:
        cause["at"] = quoted(Quote(point.place), sources, profile.row["time"])
    if point.ms:
        cause["total_ms"] = round(sum(seen.ms for seen, _ in sightings), 1)
    return cause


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


def _notes(total: int, profiles: list[Profile], left_out: dict[str, int]) -> Iterator[str]:
    if len(profiles) == total:
        yield f"Read {counted(total, 'profile')}."
    else:
        yield (
            f"Counts and times of endpoints, tests and jobs cover all {total:,} profiles. Errors, repeated "
            f"and hot_lines come from {len(profiles)} of them: the newest, the slowest and failed ones. "
            f"The other {total - len(profiles):,} were not read; a filter narrows the choice."
        )
    if left_out:
        yield f"Beyond the limit: {', '.join(f'{number} {name}' for name, number in left_out.items())}."
    notes = dict.fromkeys(note for profile in profiles for note in blind_spots(profile.parts))
    yield from list(notes)[:_MAX_NOTES]
