"""What a verdict says last: which code to read for a failure or a wrong value."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis import startup
from manydoor_profiler._analysis.causes import QUICK_MS
from manydoor_profiler._analysis.failures import CAUGHT
from manydoor_profiler._analysis.points import Point, Quote, written
from manydoor_profiler._analysis.profiles import Entry, Profile, Run, call_collectors, file_and_line
from manydoor_profiler._analysis.repetition import by_shape, is_housekeeping, is_repeated
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.surroundings import surroundings
from manydoor_profiler._analysis.suspects import behind, built_at, code_that_ran, handler_place
from manydoor_profiler._analysis.template_lines import template_lines
from manydoor_profiler._analysis.topic import searched_words
from manydoor_profiler._analysis.wording import byte_size, short_event

_WRITE = "INSERT|UPDATE|DELETE"
_MAX_STATEMENTS = 4
_MAX_STATEMENTS_BESIDE_CODE = 2
_MAX_PROFILES_TOGETHER = 10
#: Lesser findings may not crowd out the code that ran.
_LEAST_ROOM = 1000
_LEAST_ROOM_FOR_CODE = 600
#: Work that is quicker than this may well have been run for its result, whatever else was found.
_SLOW_MS, _SLOW_REPETITION_MS = 700, 250


def orientation(
    profile: Profile, points: Sequence[Point], run: Run, sources: Sources, room: int
) -> list[str]:
    """Point to the code behind a profile's outcome, in about `room` bytes."""
    if "watches" in profile.parts:
        return []
    grave = [point for point in points if point.place and point.topic in ("failure", "refusal", "unfinished")]
    if grave and grave[0].topic == "unfinished":
        return surroundings(grave[0], sources, profile.row["time"], max(room, _LEAST_ROOM_FOR_CODE))
    if grave:
        # In a test, the second is the request or job that its assertion is about.
        related = grave[:2] if profile.row["kind"] == "test" else grave[:1]
        return behind(related, profile, run, sources, max(room, _LEAST_ROOM))
    caught = [point for point in points if point.place and point.headline.startswith(CAUGHT)]
    if caught and (code := behind(caught[-1:], profile, run, sources, max(room, _LEAST_ROOM))):
        return code
    searched = searched_words(run.command)
    causes = [point for point in points if point.place and point.ms and point.subject != startup.SUBJECT]
    if searched:  # The question is about a value, however slowly it came.
        causes = []
    if answer := next(filter(_is_the_answer, causes), None):
        return surroundings(answer, sources, profile.row["time"], max(room, _LEAST_ROOM_FOR_CODE))
    slowest_ms = max((point.ms for point in causes), default=0)
    # A wrong reply is often made by an earlier request or job. Each test stands alone.
    has_tests = any(other.row["kind"] == "test" for other in run.profiles)
    is_one_story = 0 < len(run.profiles) <= _MAX_PROFILES_TOGETHER and not has_tests
    together = run if is_one_story else run._replace(profiles=[profile])
    is_slow = slowest_ms >= QUICK_MS
    calls = [] if is_slow else _calls(profile, sources, _MAX_STATEMENTS_BESIDE_CODE, room // 4)
    templates = [] if is_slow else template_lines(together.profiles, searched, sources, _LEAST_ROOM // 2)
    room_for_code = max(room - byte_size(*calls), _LEAST_ROOM) - byte_size(*templates)
    code = code_that_ran(together, sources, room_for_code)
    if code or templates or is_slow:
        return [*templates, *code, *calls]
    handler = handler_place(profile)
    place = sources.last_return(handler, profile.row["time"]) if handler else None
    hint = (
        f"For a wrong value, see a line's variables: manydoor run --watch {place or 'FILE:LINE'} -- COMMAND"
    )
    return [*_calls(profile, sources, _MAX_STATEMENTS, room - byte_size(hint)), hint]


def _is_the_answer(cause: Point) -> bool:
    """Whether a cause of slowness is large enough to be what was asked about, and shows the code to blame."""
    if cause.topic == "call" and cause.subject.startswith("sql"):
        return False  # A slow query is often built far from the line that runs it.
    return cause.ms >= (_SLOW_REPETITION_MS if cause.repeats else _SLOW_MS)


def _calls(profile: Profile, sources: Sources, limit: int, room: int) -> list[str]:
    """Say what the work asked of its databases and services, if that fits in `room` bytes."""
    calls = _main_calls(profile, file_and_line(handler_place(profile) or "")[0])
    for number in range(min(len(calls), limit), 0, -1):
        proof: list[str | Quote] = []
        for collector, entry in sorted(calls[:number], key=lambda call: call[1]["at_ms"]):
            proof += [Quote(entry["site"]), f"  {short_event(collector, entry['text'], 240)}"]
            proof += [Quote(place, "built at") for place in built_at(entry["site"], profile, sources)[:1]]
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
            not re.match(_WRITE, entry["text"]),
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
