"""The text that `manydoor run` prints at its end. It needs only the standard library."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from manydoor import Redactor, load_config
from manydoor_profiler._analysis import startup
from manydoor_profiler._analysis.causes import QUICK_MS, causes
from manydoor_profiler._analysis.orientation import orientation
from manydoor_profiler._analysis.points import Point
from manydoor_profiler._analysis.profiles import Profile, Run, file_and_line, is_test_file
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.topic import is_about_value
from manydoor_profiler._analysis.verdict import (
    VERDICT_BYTES,
    blind_spots,
    other_time,
    points_of,
    told,
    verdict,
)
from manydoor_profiler._analysis.wording import byte_size, counted, short_name_of, title
from manydoor_profiler._store import COLUMNS, reading

_REPORT_BYTES = 2000
#: How many profiles are read of each: those that went wrong, the slowest, and those with most queries.
_MAX_READ = 60
_MAX_POINTS_OF_FIRST = 3
_MAX_NAMED = 2
_NOT_OWN_WORK = ("http ", "subprocess ", startup.SUBJECT)
_ENDINGS = ("SystemExit", "KeyboardInterrupt")
#: What is told first. All else follows by its time.
_RANKS = {"failure": 0, "unfinished": 1, "refusal": 2}


class _Finding(NamedTuple):
    """A profile with its points, of which the first stands for it."""

    profile: Profile
    points: list[Point]

    @property
    def cause(self) -> Point:
        """The point that it is grouped by. A test fails for what its request met."""
        is_test = self.profile.row["kind"] == "test"
        inner = [point for point in self.points[1:2] if is_test and point.topic in ("failure", "refusal")]
        return (inner or self.points)[0]

    @property
    def order(self) -> tuple[float, float]:
        lead = self.points[0]
        # A missing icon must not come before the slow page that asked for it.
        is_vague_refusal = lead.topic == "refusal" and not lead.place
        rank = len(_RANKS) if is_vague_refusal else _RANKS.get(lead.topic, len(_RANKS))
        return rank, -(QUICK_MS if lead.topic == "warning" else lead.ms)


def report(
    root: Path, since: float, command: str = "", symptom: str = "", redactor: Redactor | None = None
) -> str:
    """Describe the profiles that began at the Unix time `since` or later; "" if there are none.

    Code that has a word of the `command` or the `symptom` is quoted first. A caller that has the
    project's `redactor` saves the time to set one up.

    Raises:
        Failure: The store cannot be read.
    """
    with reading(root) as db:
        if db is None:
            return ""
        rows = db.execute(f"SELECT {COLUMNS} FROM profiles WHERE time >= ? ORDER BY id", (since,)).fetchall()
        profiles = list(_worth_reading(db, rows))
    if not profiles:
        return ""
    if any(row["kind"] != "command" for row in rows):
        has_tests = any(row["kind"] == "test" for row in rows)
        wrappers = {profile.row["id"] for profile in profiles if _is_wrapper(profile, has_tests)}
        rows = [row for row in rows if row["id"] not in wrappers]
        profiles = [profile for profile in profiles if profile.row["id"] not in wrappers]
    sources = Sources(root, redactor or Redactor.for_project(load_config(root)))
    run = Run(profiles, command, symptom)
    if len(rows) == 1:
        return verdict(profiles[0], sources, run=run)
    return "\n".join(_many(rows, run, sources))


def _worth_reading(db: sqlite3.Connection, rows: list[sqlite3.Row]) -> Iterator[Profile]:
    wrong = [row for row in rows if row["state"] in ("failed", "running") or (row["status"] or 0) >= 400]
    wrong.sort(key=lambda row: row["state"] == "ok")
    slowest = sorted(rows, key=lambda row: -row["ms"])
    busiest = sorted(rows, key=lambda row: -row["queries"])
    ids = {row["id"] for chosen in (wrong, slowest, busiest) for row in chosen[:_MAX_READ]}
    query = f"SELECT {COLUMNS}, body FROM profiles WHERE id IN ({', '.join('?' * len(ids))}) ORDER BY id"
    return map(Profile.of, db.execute(query, list(ids)))


def _is_wrapper(profile: Profile, has_tests: bool) -> bool:
    """Whether a command did nothing but start the tests, requests or jobs that have their own profiles."""
    row = profile.row
    last_seen = profile.parts.get("running") or profile.parts.get("command", {})
    is_stuck_in_project = bool(last_seen.get("places"))
    if row["kind"] != "command" or row["exception"] not in (None, *_ENDINGS) or is_stuck_in_project:
        return False
    # Its waits for a server or a child are told better by their profiles.
    own = [cause for cause in causes(profile) if cause.place and not cause.subject.startswith(_NOT_OWN_WORK)]
    return has_tests or not any(cause.repeats or cause.ms >= QUICK_MS for cause in own)


def _many(rows: list[sqlite3.Row], run: Run, sources: Sources) -> list[str]:
    profiles = run.profiles
    test_states = {row["id"]: row["state"] for row in rows if row["kind"] == "test"}
    groups = _grouped_by_cause(run, test_states)
    lines = [_census(rows)]
    ending = list(dict.fromkeys(note for profile in profiles for note in blind_spots(profile.parts)))[:3]
    shown: set[str] = set()
    long_listing: list[str] = []
    for group in _worth_showing(groups):
        # The runner has listed each failed assertion, and the code that is quoted rests on them all.
        if shown and _is_assertion(group[0]) and _is_assertion(groups[0][0]):
            continue
        text = _about_group(group, sources, 1 if shown else _MAX_POINTS_OF_FIRST)
        if shown and byte_size(*lines, text, *ending) > _REPORT_BYTES:
            break
        lines.append(text)
        if not shown:
            code = orientation(group[0].profile, run, sources, VERDICT_BYTES - byte_size(*lines))
            if run.symptom:  # The other causes would be lost beneath so much code.
                long_listing = code
            else:
                lines += code
        shown |= {finding.profile.row["id"] for finding in group}
    lines += long_listing
    notable = {finding.profile.row["id"] for group in groups for finding in group}
    quiet = [profile for profile in profiles if profile.row["id"] not in notable]
    if quiet and not shown:
        # With nothing else to tell, the slowest is likely the one that the command was about.
        slowest = max(quiet, key=lambda profile: profile.row["ms"])
        lines.append(verdict(slowest, sources, run=run))
        shown.add(slowest.row["id"])
    if rest := [row for row in rows if row["id"] not in shown]:
        lines.append(_about_rest(rest, len(notable - shown), len(rows) - len(profiles)))
    return lines + [note for note in ending if not any(note in line for line in lines)]


def _is_assertion(finding: _Finding) -> bool:
    """Whether a test failed by an assertion of its own, with no other sign of the cause."""
    is_in_test = is_test_file(file_and_line(finding.cause.place or "")[0])
    return finding.profile.row["kind"] == "test" and finding.cause.subject == "AssertionError" and is_in_test


def _grouped_by_cause(run: Run, test_states: dict[str, str]) -> list[list[_Finding]]:
    """Return the profiles that show something, worst first, with those of one cause together."""
    findings = []
    wants_trifles = not is_about_value(run)
    for profile in run.profiles:
        problems, slow = points_of(profile)
        grave = [point for point in problems if point.is_grave]
        lesser = [point for point in problems if point.topic == "warning"]
        enclosing_state = test_states.get(profile.parts["request"].get("within"))
        if enclosing_state == "failed":
            # The test tells why its requests were refused.
            grave = [point for point in grave if point.topic != "refusal"]
        is_in_passed_test = enclosing_state in ("ok", "skipped")
        if is_in_passed_test or (profile.row["kind"] == "test" and profile.row["state"] != "failed"):
            # A test that passes has provoked its refusals and errors on purpose.
            grave, lesser = [point for point in grave if point.topic == "unfinished"], []
        long = [point for point in slow if point.ms >= QUICK_MS]
        short = [point for point in slow if point.ms < QUICK_MS and point.place and wants_trifles]
        if points := [*grave, *long, *lesser, *short]:
            findings.append(_Finding(profile, points))
    groups: dict[tuple[str, str], list[_Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.order):
        groups.setdefault(finding.cause.identity, []).append(finding)
    return sorted(groups.values(), key=_group_order)


def _group_order(group: list[_Finding]) -> tuple[float, float]:
    """Order groups as findings are, but by the time of all their profiles together."""
    rank, negated_ms = group[0].order
    if group[0].points[0].topic == "warning":
        return rank, negated_ms
    return rank, sum(finding.order[1] for finding in group)


def _worth_showing(groups: list[list[_Finding]]) -> list[list[_Finding]]:
    """Choose failures and real slowness, or else repetitions, or else the largest trifle."""
    major = [group for group in groups if _group_order(group) <= (len(_RANKS), -QUICK_MS)]
    repetitions = [group for group in groups if any(point.repeats for point in group[0].points)]
    return major or repetitions or groups[:1]


def _about_group(group: list[_Finding], sources: Sources, max_points: int) -> str:
    (profile, points), *others = group
    cause_index = points.index(group[0].cause)
    max_points = max(max_points, cause_index + 1)
    lines = [title(profile.row), *(told(point, profile, sources) for point in points[:max_points])]
    if others:
        names = list(dict.fromkeys(short_name_of(other.profile.row) for other in others))
        more = ", …" if len(names) > _MAX_NAMED else ""
        lines.insert(
            2 + cause_index, f"   The same in {len(others)} more: {', '.join(names[:_MAX_NAMED])}{more}"
        )
    if shown := [point for point in points[:max_points] if point.ms]:
        lines += other_time(profile, shown, points[max_points:])
    return "\n".join(lines)


def _census(rows: list[sqlite3.Row]) -> str:
    kinds = Counter(row["kind"] for row in rows)
    failed = sum(row["state"] == "failed" for row in rows)
    recorded = ", ".join(counted(count, kind) for kind, count in kinds.items())
    unfinished = sum(row["state"] == "running" for row in rows)
    ending = f", {unfinished} unfinished." if unfinished else "."
    return f"Recorded {recorded}; {failed or 'none'} failed{ending}"


def _about_rest(rest: list[sqlite3.Row], notable: int, unread: int) -> str:
    if len(rest) == 1:
        return f"Not shown: {title(rest[0])}."
    facts = {
        "failed": sum(row["state"] == "failed" for row in rest),
        "with findings": notable,
        "not examined": unread,
    }
    details = ", ".join(f"{count:,} {fact}" for fact, count in facts.items() if count)
    count = f"{len(rest):,} more ({details or 'nothing stands out'})"
    return f"Not shown: {count}. For one of them: manydoor tools call profiler_get --name TEXT"
