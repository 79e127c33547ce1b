"""The project's code that probably made an outcome: a refusal, an exception or a wrong value."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis.earlier_work import earlier_work
from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.points import Point, Quote
from manydoor_profiler._analysis.profiles import Profile, Run
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.topic import with_topic, words_of_command, words_of_failure
from manydoor_profiler._analysis.trails import Ran, beneath, listed_with_watch, trail_of
from manydoor_profiler._analysis.wording import byte_size
from manydoor_profiler._trail import MAX_RETURNS

_MAX_LISTED = 8
_MAX_FRAMES = 5
_MAX_WORKINGS = 2
_PARTIAL = " (some is missing)"


def behind(points: Sequence[Point], profile: Profile, run: Run, sources: Sources, room: int) -> list[str]:
    """Quote the code that led to an exception or a refusal, in about `room` bytes.

    Each of the `points` led to the one before it, as a refused request does to a failed assertion.
    """
    functions = Functions(sources, profile.row["time"])
    origin = points[-1]
    deciding = _deciding_place(origin, functions)
    lines = [
        *_lead_up(origin, deciding, profile, functions),
        *earlier_work(profile, run.profiles, sources, room * 2 // 5),
    ]
    trail = _compared(trail_of([profile], functions), [profile], run.profiles, functions)
    trail = with_topic(trail, words_of_failure(profile) | functions.at(deciding).fields_at(deciding))
    roots = [functions.at(place) for point in reversed(points) for place in _frames(point)]
    near, nearest = beneath(trail, roots), beneath(trail, roots[:1])
    afterwards = _afterwards(trail, origin, deciding)

    def suspicion(ran: Ran) -> float:
        closeness = 4 * (ran.function in near) + 2 * (ran.function in nearest)
        return closeness + ran.interest + 3 * max(ran.lateness, ran.is_frequent) + 3 * bool(ran.remark)

    def is_suspect(ran: Ran) -> bool:
        return ran.function not in afterwards and (ran.function in near or _may_be_a_cause(ran))

    ranked = sorted(filter(is_suspect, trail), key=suspicion, reverse=True)[:_MAX_LISTED]
    what = "ran to decide it" if points[0].topic == "refusal" else "returned before it"
    headline = f"The project's code that {what}{_gaps([profile])}, likeliest cause first:"
    return lines + listed_with_watch(headline, ranked, functions, room - byte_size(*lines))


def code_that_ran(run: Run, sources: Sources, room: int) -> list[str]:
    """Quote the functions that most likely computed the results of a run, in about `room` bytes."""
    profiles = run.profiles
    functions = Functions(sources, profiles[0].row["time"])
    trail = _compared(trail_of(profiles, functions), profiles, profiles, functions)
    trail = with_topic(trail, words_of_command(run.command))
    handlers = [functions.at(place) for profile in profiles if (place := handler_place(profile))]
    called = beneath(trail, handlers)

    def promise(ran: Ran) -> float:
        is_for_handler = ran.function in called or ran.function in handlers
        return ran.interest + 2 * is_for_handler + ran.lateness + 5 * bool(ran.remark)

    promising = {ran.function for ran in trail if promise(ran) > 1}
    helpers = beneath(trail, promising)
    suspects = [
        ran for ran in trail if ran.function in promising or (ran.function in helpers and not ran.is_plumbing)
    ]
    ranked = sorted(suspects, key=promise, reverse=True)[:_MAX_LISTED]
    headline = f"The project's code that ran{_gaps(profiles)}, with what computes most first:"
    return listed_with_watch(headline, ranked, functions, room)


def handler_place(profile: Profile) -> str | None:
    """Return where a request's view is defined, if it is the project's."""
    found = re.search(r"\((.+:\d+)\)$", profile.parts["request"].get("handler", ""))
    return found[1] if found else None


def _frames(point: Point) -> list[str]:
    """Return the innermost of the project's places that a point passed through."""
    places = [item.place for item in point.proof if isinstance(item, Quote)]
    return places[:_MAX_FRAMES] or [point.place or ""]


def _deciding_place(point: Point, functions: Functions) -> str:
    """Return the line that failed. A `raise` or a refusal seldom says why, so its `if` stands in."""
    place = _frames(point)[0]
    function = functions.at(place)
    is_asked_for = point.topic == "refusal" or function.raises_at(place)
    return (is_asked_for and function.condition_of(place)) or place


def _afterwards(trail: list[Ran], point: Point, deciding: str) -> set[Function]:
    """Return the functions that only delivered a refusal: its own, what built it, and the layers outside."""
    own = next((ran for ran in trail if ran.returns == [point.place]), None)
    if own is None:
        return set()
    builders = {ran.function for ran in trail if ran.call_sites == {point.place} and deciding != point.place}
    decorators = {ran.function for ran in trail if ran.is_plumbing and ran.lateness > own.lateness}
    return {own.function} | builders | decorators


def _lead_up(point: Point, deciding: str, profile: Profile, functions: Functions) -> list[str]:
    """Quote what fed the deciding line, and the line that called it."""
    place, *callers = _frames(point)
    inputs = _inputs(deciding, profile, functions)
    for caller in callers[:1]:
        inputs += _inputs(caller, profile, functions)[:_MAX_WORKINGS]
    lines = [f"   {functions.quoted(quote)}" for quote in dict.fromkeys(inputs)]
    if deciding != place:
        return [functions.quoted(Quote(deciding, "The condition was")), *lines]
    return [f"What led up to {place}:", *lines] if lines else []


def _inputs(place: str, profile: Profile, functions: Functions) -> list[Quote]:
    """Return the statements of its own function that fed a place, and the constants that those read."""
    function = functions.at(place)
    statement = function.statement_at(place)
    lines_run = set(profile.parts.get("trail", {}).get("lines", {}).get(function.file, ()))
    workings = function.workings(statement, lines_run, only_feeding=True)[:_MAX_WORKINGS]
    constants = function.constants_behind([statement, *workings], functions.constants, _MAX_WORKINGS)
    return [*(Quote(found, "after") for found in workings), *(Quote(found, "using") for found in constants)]


def _may_be_a_cause(ran: Ran) -> bool:
    """Whether a function computes something, and is not part of the error page."""
    return not ran.was_handling and (ran.interest > 0 or bool(ran.remark))


def _gaps(profiles: Sequence[Profile]) -> str:
    return _PARTIAL if any(profile.parts.get("trail", {}).get("partial") for profile in profiles) else ""


def _compared(
    trail: list[Ran], own: Sequence[Profile], run: Sequence[Profile], functions: Functions
) -> list[Ran]:
    """Remark on the functions that did not return alike in all of a run's requests to one route."""
    remarks: dict[Function, str] = {}
    for route in dict.fromkeys(_route(profile) for profile in own if profile.row["route"]):
        alike = [profile for profile in run if _route(profile) == route and _has_whole_trail(profile)]
        returns = [{step["at"] for step in profile.parts["trail"]["steps"]} for profile in alike]
        for place in sorted(set().union(*returns)):
            numbers = [str(number) for number, places in enumerate(returns, 1) if place in places]
            function = functions.at(place)
            if len(numbers) < len(alike) and not _was_cut_short(function, alike, functions):
                is_in_all = all(function in map(functions.at, places) for places in returns)
                only_in = f", only in request {', '.join(numbers)} of {len(alike)} to its route"
                remarks[function] = ", not at the same line in each request" if is_in_all else only_in
    return [ran._replace(remark=remarks.get(ran.function, "")) for ran in trail]


def _route(profile: Profile) -> tuple[str, str]:
    return profile.row["method"], profile.row["route"]


def _has_whole_trail(profile: Profile) -> bool:
    return "trail" in profile.parts and not profile.parts["trail"].get("partial")


def _was_cut_short(function: Function, profiles: list[Profile], functions: Functions) -> bool:
    """Whether a function returned so often that some of its lines may not have been seen."""
    trails = [profile.parts["trail"]["steps"] for profile in profiles]
    counts = [
        sum(step["count"] for step in steps if functions.at(step["at"]) == function) for steps in trails
    ]
    return max(counts) >= MAX_RETURNS
