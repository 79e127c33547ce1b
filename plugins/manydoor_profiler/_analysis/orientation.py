"""What a verdict says last: the code behind the outcome, and what it asked of databases and services."""

from collections.abc import Sequence

from manydoor_profiler._analysis import startup
from manydoor_profiler._analysis.causes import QUICK_MS, causes
from manydoor_profiler._analysis.earlier_work import earlier_work
from manydoor_profiler._analysis.failures import failures
from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import Point, Quote, written
from manydoor_profiler._analysis.profiles import (
    Entry,
    Profile,
    Run,
    call_collectors,
    file_and_line,
    handler_place,
    trail_entries,
    written_table,
)
from manydoor_profiler._analysis.repetition import by_shape, is_housekeeping, is_repeated
from manydoor_profiler._analysis.slicing.slices import code_behind
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.topic import is_about_value
from manydoor_profiler._analysis.wording import byte_size, short_event

_MAX_STATEMENTS = 4
_MAX_PROFILES_TOGETHER = 10
#: Lesser findings may not crowd out the code.
_LEAST_ROOM = 1100
#: Someone who names a symptom wants enough code to see its cause without opening a file.
_ROOM_FOR_SYMPTOM = 10_000
_ROOM_FOR_CALLS = 1000


def orientation(profile: Profile, run: Run, sources: Sources, room: int) -> list[str]:
    """Return the lines that end a verdict: the work's calls or what came before it, and then its code.

    They take about `room` bytes, unless the run has a symptom.
    """
    if "watches" in profile.parts and not run.symptom:
        return []
    room = _ROOM_FOR_SYMPTOM if run.symptom else max(room, _LEAST_ROOM)
    profiles = _story_of(profile, run)
    points = _telling_points(profiles, run)
    recorded = min(other.row["time"] for other in profiles)
    functions = Functions(sources, recorded, trail_entries(profiles, "settings"))
    has_failed = any(point.is_grave for point in points)
    is_slow = any(point.ms >= QUICK_MS for point in points)
    evidence = earlier_work(profile, run.profiles, functions) if has_failed else []
    if run.symptom and is_about_value(run):
        evidence += _calls(profile, sources, _ROOM_FOR_CALLS)
    elif not (run.symptom or has_failed or is_slow):
        evidence += _calls(profile, sources, room // 3)
    return [*evidence, *code_behind(profiles, points, run, functions, room - byte_size(*evidence))]


def _story_of(profile: Profile, run: Run) -> list[Profile]:
    """Return a profile, and after it the others of its run that may have had a part in its outcome."""
    others = [other for other in run.profiles if other is not profile]
    # A wrong reply is often made by an earlier request or job. Each test stands alone.
    if any(other.row["kind"] == "test" for other in run.profiles):
        others = [other for other in others if other.parts["request"].get("within") == profile.row["id"]]
    return [profile, *others[-_MAX_PROFILES_TOGETHER:]]


def _telling_points(profiles: Sequence[Profile], run: Run) -> list[Point]:
    """Return what went wrong in some profiles, and where their time went if that may be the question."""
    problems = [point for profile in profiles for point in failures(profile)]
    if is_about_value(run) or (any(point.is_grave for point in problems) and not run.symptom):
        return problems
    slow = [point for profile in profiles for point in causes(profile) if point.subject != startup.SUBJECT]
    return problems + [point for point in slow if point.ms >= QUICK_MS or point.repeats or run.symptom]


def _calls(profile: Profile, sources: Sources, room: int) -> list[str]:
    """Say what the work asked of its databases and services, if that fits in `room` bytes."""
    calls = _main_calls(profile, file_and_line(handler_place(profile) or "")[0])
    for number in range(min(len(calls), _MAX_STATEMENTS), 0, -1):
        proof: list[str | Quote] = []
        for collector, entry in sorted(calls[:number], key=lambda call: call[1]["at_ms"]):
            proof += [Quote(entry["site"]), f"  {short_event(collector, entry['text'], 240)}"]
        headline = "Its calls:" if number == len(calls) else f"{number} of its {len(calls)} calls:"
        text = written(Point("call", headline, proof=proof), sources, profile.row["time"])
        if byte_size(text) <= room:
            return [text]
    return []


def _main_calls(profile: Profile, handler_file: str) -> list[tuple[str, Entry]]:
    """Return the single calls from the project's lines, those that are likely to shape the reply first."""

    def order(call: tuple[str, Entry]) -> tuple[bool, bool, bool, float]:
        entry = call[1]
        site_file, via_file = (file_and_line(entry.get(key, "?"))[0] for key in ("site", "via"))
        # The first calls usually authenticate, and the later ones fetch what the reply shows.
        return (
            not written_table(entry["text"]),
            site_file != handler_file,
            via_file != handler_file,
            -entry["at_ms"],
        )

    calls = [
        (collector, entry)
        for collector in call_collectors(profile.parts)
        for entry in by_shape(profile.parts, collector)
        if "site" in entry and not is_repeated(collector, entry) and not is_housekeeping(collector, entry)
    ]
    return sorted(calls, key=order)
