"""The lines that a recording points to, before any word of the symptom is looked at."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import MIN_BLOCKED_MS, Point
from manydoor_profiler._analysis.profiles import (
    Profile,
    entries,
    handler_place,
    has_whole_trail,
    lines_run_by,
    places_run_by,
    trail_entries,
    written_table,
)
from manydoor_profiler._analysis.slicing import weights
from manydoor_profiler._analysis.slicing.spectrum import spectrum_of
from manydoor_profiler._analysis.slicing.uncalled import uncalled
from manydoor_profiler._analysis.wording import one_line

#: A line with this part of the highest Ochiai coefficient sets the failed tests apart.
_APART = 0.9


class Clue(NamedTuple):
    """Some lines that the cause is likely to be near."""

    weight: float
    places: Sequence[str]
    #: What to say beside the line, by its place.
    remarks: Mapping[str, str] = {}


def clues_in(
    profiles: Sequence[Profile], points: Sequence[Point], run: Sequence[Profile], functions: Functions
) -> list[Clue]:
    """Return the clues in some of a run's profiles, and in the points that their verdicts make."""
    return [
        *_points(points, functions),
        Clue(weights.ENTRY_POINT, [place for profile in profiles if (place := _entry_point(profile))]),
        Clue(weights.WRITE, _writes(profiles)),
        Clue(weights.RUN_BY_FAILED_WORK, _run_by_failed_work(profiles)),
        Clue(weights.UNCALLED, uncalled(profiles, functions)),
        Clue(weights.WATCHED, _watched(profiles)),
        *_missing_names(profiles),
        _lasting_state(profiles, functions),
        _only_in_some_requests(profiles, run, functions),
        _only_in_failed_tests(profiles[0], run, functions),
    ]


def _points(points: Sequence[Point], functions: Functions) -> list[Clue]:
    grave = [point for point in points if point.is_grave]
    warnings = [point for point in points if point.topic == "warning"]
    causes = [point for point in points if point.is_cause]
    on_loop = dict.fromkeys(_async_callers(causes, functions), "this `async def` runs it on the event loop")
    return [
        Clue(weights.FAILURE, [place for point in grave for place in point.places]),
        Clue(weights.WARNING, [place for point in warnings for place in point.places]),
        Clue(weights.SLOWNESS, [place for point in causes for place in point.places], on_loop),
    ]


def _async_callers(causes: Sequence[Point], functions: Functions) -> Iterator[str]:
    """For plain code that blocked an event loop, yield the line of async code that called it."""
    for cause in causes:
        in_async = [place for place in cause.places if (found := functions.at(place)) and found.is_async]
        if cause.blocked_ms >= MIN_BLOCKED_MS and in_async and in_async[0] != cause.places[0]:
            yield in_async[0]


def _entry_point(profile: Profile) -> str | None:
    """Return the place of a request's view. Of other work, return where it last returned."""
    if profile.row["kind"] == "request":
        return handler_place(profile)
    steps = trail_entries([profile], "steps")
    return steps[-1]["at"] if steps else None


def _writes(profiles: Sequence[Profile]) -> list[str]:
    queries = (entry for profile in profiles for entry in entries(profile.parts, "sql"))
    return [query["site"] for query in queries if "site" in query and written_table(query["text"])]


def _run_by_failed_work(profiles: Sequence[Profile]) -> list[str]:
    """Return what ran for the requests that went wrong, as against those that only prepared for them."""
    wrong = [profile for profile in profiles if (profile.row["status"] or 0) >= 400]
    return places_run_by(wrong)


def _watched(profiles: Sequence[Profile]) -> list[str]:
    hits = (hit for profile in profiles for hit in profile.parts.get("watches", {}).get("hits", ()))
    return [hit["at"] for hit in hits]


def _missing_names(profiles: Sequence[Profile]) -> list[Clue]:
    """Templates often leave out an optional variable, but seldom ask an object for what it does not have."""
    blanks = trail_entries(profiles, "blanks")
    names_at: dict[str, dict[str, None]] = defaultdict(dict)
    for blank in blanks:
        name = f"{blank['of']}.{blank['name']}" if "of" in blank else blank["name"]
        names_at[blank["at"]][name] = None
    remarks = {
        place: f"prints nothing for {one_line(', '.join(names))}: no such name"
        for place, names in names_at.items()
    }
    return [
        Clue(weights.MISSING_ATTRIBUTE, [blank["at"] for blank in blanks if "of" in blank]),
        Clue(weights.MISSING_VARIABLE, list(remarks), remarks),
    ]


def _lasting_state(profiles: Sequence[Profile], functions: Functions) -> Clue:
    """Find what outlives a call, and so may be stale or belong to someone else."""
    caches: list[str] = []
    remarks: dict[str, str] = {}
    for file, lines_run in lines_run_by(profiles).items():
        for function in functions.that_ran(file, lines_run):
            caches += function.caches()
            remarks |= dict.fromkeys(function.lasting_defaults(), "a default is made once, for all calls")
            remarks |= dict.fromkeys(function.shared_changes(lines_run), "changes shared state")
    return Clue(weights.LASTING_STATE, [*caches, *remarks], remarks)


def _only_in_some_requests(profiles: Sequence[Profile], run: Sequence[Profile], functions: Functions) -> Clue:
    """Find where a run's requests to one route took different ways. They are numbered from the oldest."""
    remarks = {}
    for route in dict.fromkeys(_route(profile) for profile in profiles if profile.row["route"]):
        requests = [profile for profile in run if _route(profile) == route]
        if not _can_be_compared(requests):
            continue
        places_of = [set(places_run_by([request])) for request in requests]
        for place in places_run_by(profiles):
            numbers = [str(number) for number, places in enumerate(places_of, 1) if place in places]
            if 0 < len(numbers) < len(requests):
                remarks[place] = f"only in request {one_line(', '.join(numbers), 40)} of {len(requests)}"
    return Clue(weights.ONLY_IN_SOME_REQUESTS, list(remarks), _once_in_each_function(remarks, functions))


def _route(profile: Profile) -> tuple[str, str]:
    return profile.row["method"], profile.row["route"]


def _can_be_compared(requests: Sequence[Profile]) -> bool:
    """Whether each request's trail has all its lines. Of work that overlaps, only one may get a line."""
    ends = [request.row["time"] + request.total_ms / 1000 for request in requests]
    overlaps = any(later.row["time"] < end for end, later in zip(ends, requests[1:], strict=False))
    return all(map(has_whole_trail, requests)) and not overlaps


def _only_in_failed_tests(profile: Profile, run: Sequence[Profile], functions: Functions) -> Clue:
    apart = [place for place, score in spectrum_of(profile, run).items() if score >= _APART]
    remarks = dict.fromkeys(apart, "sets the failed tests apart")
    return Clue(weights.ONLY_IN_FAILED_TESTS, apart, _once_in_each_function(remarks, functions))


def _once_in_each_function(remarks: dict[str, str], functions: Functions) -> dict[str, str]:
    """Keep each remark only at the first line of a function that has it."""
    firsts = {(functions.at(place), remark): place for place, remark in reversed(remarks.items())}
    return {place: remark for (_, remark), place in firsts.items()}
