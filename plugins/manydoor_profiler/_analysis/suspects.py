"""The project's code that probably made an outcome: a refusal, an exception or a wrong value."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from manydoor_profiler._analysis.earlier_work import earlier_work
from manydoor_profiler._analysis.failures import CAUSED_AT
from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.points import Point, Quote
from manydoor_profiler._analysis.profiles import Profile, Run, file_and_line, has_whole_trail, is_test_file
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.spectrum import Spectrum, spectrum_of
from manydoor_profiler._analysis.topic import (
    names_in_template,
    searched_words,
    with_topic,
    words_of_command,
    words_of_failure,
)
from manydoor_profiler._analysis.trails import (
    Ran,
    beneath,
    is_plumbing,
    listed_with_watch,
    statements_behind,
    trail_of,
)
from manydoor_profiler._analysis.unseen import called_by_name
from manydoor_profiler._analysis.weights import Clues
from manydoor_profiler._analysis.wording import byte_size
from manydoor_profiler._trail import MAX_RETURNS

_MAX_LISTED = 8
_MAX_FRAMES = 5
#: How many statements are quoted of the function that failed, and of its callers.
_MAX_WORKINGS = (4, 2, 1)
_MAX_CONSTANTS = 2
_MAX_REQUESTS = 3
#: What it adds to a function's suspicion if only failed tests ran one of its lines.
_APARTNESS = 20
_PARTIAL = " (some is missing)"


class _Evidence(NamedTuple):
    """What is known about a failure, besides its places."""

    profile: Profile
    topic: frozenset[str]
    spectrum: Spectrum


def behind(points: Sequence[Point], profile: Profile, run: Run, sources: Sources, room: int) -> list[str]:
    """Quote the code that led to an exception or a refusal, in about `room` bytes.

    Each of the `points` led to the one before it, as a refused request does to a failed assertion.
    """
    functions = Functions(sources, profile.row["time"])
    origin = points[-1]
    deciding = _deciding_place(origin, functions)
    failing = functions.at(deciding)
    spectrum = spectrum_of(profile, run.profiles)
    # The words of an assertion about a request say nothing of why that request went wrong.
    words = (words_of_failure(profile) if len(points) == 1 else set()) | _words_at(deciding, functions)
    lines = [
        *_lead_up(origin, deciding, _Evidence(profile, frozenset(words), spectrum), functions),
        *earlier_work(profile, run.profiles, sources, room * 2 // 5),
    ]
    trail = _compared(trail_of([profile], functions), [profile], run.profiles, functions)
    if _gaps([profile]):
        seen = {ran.function for ran in trail}
        trail += [ran for ran in called_by_name(deciding, functions) if ran.function not in seen]
    trail = [ran._replace(spectrum=spectrum.get(ran.function.file, {})) for ran in with_topic(trail, words)]
    requests = [other for other in run.profiles if other.parts["request"].get("within") == profile.row["id"]]
    views = [
        view for request in requests[-_MAX_REQUESTS:] for view in _entry_points(request, trail, functions)
    ]
    roots = [functions.at(place) for point in reversed(points) for place in _frames(point)]
    near, nearest = beneath(trail, roots), beneath(trail, roots[:1])
    in_view = {*views, *beneath(trail, views)}
    is_about_plumbing = is_plumbing(failing.place, failing.name) and not is_test_file(failing.file)
    # A library that refuses before the view has begun has asked the project's plumbing.
    is_at_the_door = origin.topic == "refusal" and not failing.that_ran(_lines_run(profile, failing))

    def is_akin(ran: Ran) -> bool:
        is_asked = is_at_the_door and not ran.was_importing and not is_test_file(ran.function.file)
        return is_asked or ran.function in views or (is_about_plumbing and ran.is_on_topic)

    trail = [ran._replace(is_akin=is_akin(ran)) for ran in trail]
    afterwards = _afterwards(trail, origin, deciding)

    def suspicion(ran: Ran) -> float:
        closeness = 4 * (ran.function in near or ran.function in in_view) + 2 * (ran.function in nearest)
        lateness = 3 * max(ran.lateness, ran.is_frequent)
        return closeness + ran.interest + lateness + 3 * bool(ran.remark) + _APARTNESS * ran.apartness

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
    searched = searched_words(run.command)
    texts = {text for ran in trail for text in ran.function.texts_with(searched)}
    trail = with_topic(trail, words_of_command(run.command) | texts)
    handlers = [function for profile in profiles for function in _entry_points(profile, trail, functions)]
    called = beneath(trail, handlers)

    def promise(ran: Ran) -> float:
        is_for_handler = ran.function in called or ran.function in handlers
        decides = not ran.is_plumbing and any(
            functions.at(site).is_condition_at(site) for site in ran.call_sites
        )
        return ran.interest + 3 * decides + 2 * is_for_handler + ran.lateness + 5 * bool(ran.remark)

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


def _entry_points(profile: Profile, trail: Sequence[Ran], functions: Functions) -> list[Function]:
    """Return a request's view, or the methods of its class. Of other work, return what returned last."""
    if place := handler_place(profile):
        file, line = file_and_line(place)
        in_file = [ran.function for ran in trail if ran.function.file == file]
        methods = [function for function in in_file if function.owner and function.owner.lineno == line]
        return [functions.at(place), *methods]
    steps = profile.parts.get("trail", {}).get("steps", ())
    return [] if profile.row["kind"] == "request" else [functions.at(step["at"]) for step in steps[-1:]]


def built_at(place: str, profile: Profile, sources: Sources) -> list[str]:
    """Return the assignments of its own function that fed a place, latest first."""
    function = Functions(sources, profile.row["time"]).at(place)
    return function.feeding(place, _lines_run(profile, function))


def _lines_run(profile: Profile, function: Function) -> set[int]:
    return set(profile.parts.get("trail", {}).get("lines", {}).get(function.file, ()))


def _words_at(place: str, functions: Functions) -> set[str]:
    """Return what the line at a place names. For a template, add the tags that set its variables."""
    file, _ = file_and_line(place)
    if file.endswith(".py"):
        return functions.at(place).fields_at(place)
    return names_in_template(place, functions.lines(place))


def _frames(point: Point) -> list[str]:
    """Return the innermost of the project's places that a point passed through."""
    places = [item.place for item in point.proof if isinstance(item, Quote)]
    return places[:_MAX_FRAMES] or [point.place or ""]


def _deciding_place(point: Point, functions: Functions) -> str:
    """Return the line that failed. A `raise` or a refusal seldom says why, so its cause or `if` stands in."""
    place = _frames(point)[0]
    function = functions.at(place)
    is_asked_for = point.topic == "refusal" or function.raises_at(place)
    if is_asked_for and (cause := _cause_place(point)):
        return cause
    return (is_asked_for and function.condition_of(place)) or place


def _cause_place(point: Point) -> str | None:
    quotes = (item for item in point.proof if isinstance(item, Quote))
    return next((quote.place for quote in quotes if quote.label == CAUSED_AT), None)


def _afterwards(trail: list[Ran], point: Point, deciding: str) -> set[Function]:
    """Return the functions that only delivered a refusal: its own, what built it, and the layers outside."""
    own = next((ran for ran in trail if ran.returns == [point.place]), None)
    if own is None:
        return set()
    builders = {ran.function for ran in trail if ran.call_sites == {point.place} and deciding != point.place}
    decorators = {ran.function for ran in trail if ran.is_plumbing and ran.lateness > own.lateness}
    return {own.function} | builders | decorators


def _lead_up(point: Point, deciding: str, evidence: _Evidence, functions: Functions) -> list[str]:
    """Quote what fed the deciding line, and the line that called it."""
    place, *callers = _frames(point)
    # A template's line or a model's field has no statements, and leaves its share to its caller.
    in_functions = [found for found in (deciding, *callers) if functions.at(found).node]
    inputs = [
        quote
        for found, most in zip(in_functions, _MAX_WORKINGS, strict=False)
        for quote in _inputs(found, evidence, functions, most)[: most if found != deciding else None]
    ]
    file, _ = file_and_line(deciding)
    lines = [f"   {functions.quoted(quote, inside=file)}" for quote in dict.fromkeys(inputs)]
    if deciding not in (place, _cause_place(point)):
        return [functions.quoted(Quote(deciding, "The condition was")), *lines]
    return [f"What led up to {deciding}:", *lines] if lines else []


def _inputs(place: str, evidence: _Evidence, functions: Functions, most: int) -> list[Quote]:
    """Return the statements of its own function that led to a place, and the constants that those read."""
    function = functions.at(place)
    statement = function.statement_at(place)
    lines_run = _lines_run(evidence.profile, function)
    if is_test_file(function.file):
        workings = function.feeding(statement, lines_run)[:1]
    else:
        clues = Clues(lines_run, evidence.topic, evidence.spectrum.get(function.file, {}))
        weights = statements_behind(place, clues, functions)
        # The rest of the statement that failed is no news.
        weights = {
            found: weight for found, weight in weights.items() if function.statement_at(found) != statement
        }
        workings = sorted(weights, key=lambda found: -weights[found])[:most]
    constants = function.constants_behind([statement, *workings], functions.constants, _MAX_CONSTANTS)
    after = [Quote(found, "after") for found in sorted(workings, key=file_and_line)]
    return [*after, *(Quote(found, "using") for found in constants)]


def _may_be_a_cause(ran: Ran) -> bool:
    """Whether a function computes something, and is not part of the error page."""
    return not ran.was_handling and (ran.interest > 0 or bool(ran.remark) or ran.apartness > 1 / 2)


def _gaps(profiles: Sequence[Profile]) -> str:
    return _PARTIAL if any(profile.parts.get("trail", {}).get("partial") for profile in profiles) else ""


def _compared(
    trail: list[Ran], own: Sequence[Profile], run: Sequence[Profile], functions: Functions
) -> list[Ran]:
    """Remark on the functions that did not return alike in all of a run's requests to one route."""
    remarks: dict[Function, str] = {}
    for route in dict.fromkeys(_route(profile) for profile in own if profile.row["route"]):
        alike = [profile for profile in run if _route(profile) == route and has_whole_trail(profile)]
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


def _was_cut_short(function: Function, profiles: list[Profile], functions: Functions) -> bool:
    """Whether a function returned so often that some of its lines may not have been seen."""
    trails = [profile.parts["trail"]["steps"] for profile in profiles]
    counts = [
        sum(step["count"] for step in steps if functions.at(step["at"]) == function) for steps in trails
    ]
    return max(counts) >= MAX_RETURNS
