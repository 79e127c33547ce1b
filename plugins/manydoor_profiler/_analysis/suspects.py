"""The project's code that probably made an outcome: a refusal, an exception or a wrong value."""

import re
from collections.abc import Sequence

from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.points import Point, Quote, quoted
from manydoor_profiler._analysis.profiles import Entry, Profile, entries, file_and_line
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.trails import Ran, beneath, listed, trail_of
from manydoor_profiler._analysis.wording import byte_size, name_of
from manydoor_profiler._trail import MAX_RETURNS

_MAX_BEHIND_FAILURE = 4
_MAX_LISTED = 8
_MAX_FRAMES = 3
_MAX_WORKINGS = 2
_READ_TABLE = r'\b(?:FROM|JOIN) ["`]?(\w+)'
_WRITTEN_TABLE = r'(?:INSERT INTO|UPDATE|DELETE FROM) ["`]?(\w+)'
_PARTIAL = " (some is missing)"


def behind(point: Point, profile: Profile, run: Sequence[Profile], sources: Sources, room: int) -> list[str]:
    """Quote the code that led to an exception or a refusal, in about `room` bytes.

    `run` holds the profiles of the same run, oldest first.
    """
    if point.topic == "unfinished" or not point.place:
        return []
    recorded = profile.row["time"]
    functions = Functions(sources, recorded)
    condition = _condition(point, profile, functions, sources)
    write = _earlier_write(profile, run, functions, sources, room * 2 // 3)
    lines = [*condition, *write]
    trail = _compared(trail_of([profile], functions), [profile], run, functions)
    places = [item.place for item in point.proof if isinstance(item, Quote)] or [point.place]
    roots = [functions.at(place) for place in places[:_MAX_FRAMES]]
    near, nearest = beneath(trail, roots), beneath(trail, roots[:1])

    def suspicion(ran: Ran) -> float:
        closeness = 4 * (ran.function in near) + 2 * (ran.function in nearest)
        return closeness + ran.interest + 3 * ran.lateness + 3 * bool(ran.remark)

    suspects = [
        ran
        for ran in trail
        # A write is a better lead than code that merely ran earlier.
        if ran.returns != [point.place] and (ran.function in near or (not write and _may_be_a_cause(ran)))
    ]
    ranked = sorted(suspects, key=suspicion, reverse=True)[:_MAX_BEHIND_FAILURE]
    what = "ran to decide it" if point.topic == "refusal" else "returned before it"
    headline = f"The project's code that {what}{_gaps([profile])}, likeliest cause first:"
    return lines + listed(headline, ranked, sources, recorded, room - byte_size(*lines))


def code_that_ran(run: Sequence[Profile], sources: Sources, room: int) -> list[str]:
    """Quote the functions that most likely computed the results of some profiles, in about `room` bytes."""
    recorded = run[0].row["time"]
    functions = Functions(sources, recorded)
    trail = _compared(trail_of(run, functions), run, run, functions)
    handlers = [functions.at(place) for profile in run if (place := handler_place(profile))]
    called = beneath(trail, handlers)

    def promise(ran: Ran) -> float:
        is_for_handler = ran.function in called or ran.function in handlers
        return ran.interest + 2 * is_for_handler + ran.lateness + 5 * bool(ran.remark)

    suspects = [ran for ran in trail if promise(ran) > 1]
    ranked = sorted(suspects, key=promise, reverse=True)[:_MAX_LISTED]
    headline = f"The project's code that ran{_gaps(run)}, with what computes most first:"
    return listed(headline, ranked, sources, recorded, room)


def handler_place(profile: Profile) -> str | None:
    """Return where a request's view is defined, if it is the project's."""
    found = re.search(r"\((.+:\d+)\)$", profile.parts["request"].get("handler", ""))
    return found[1] if found else None


def _condition(point: Point, profile: Profile, functions: Functions, sources: Sources) -> list[str]:
    """Quote the `if` that led to a refusal's line, which seldom says why itself, and what fed that `if`."""
    if point.topic != "refusal" or point.place is None:
        return []
    function = functions.at(point.place)
    condition = function.condition_of(point.place)
    if condition is None:
        return []
    lines_run = profile.parts.get("trail", {}).get("lines", {}).get(file_and_line(condition)[0], ())
    workings = function.workings(condition, set(lines_run))[:_MAX_WORKINGS]
    recorded = profile.row["time"]
    before = [f"   {quoted(Quote(place, 'after'), sources, recorded)}" for place in workings]
    return [quoted(Quote(condition, "The condition was"), sources, recorded), *before]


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


def _earlier_write(
    profile: Profile, run: Sequence[Profile], functions: Functions, sources: Sources, room: int
) -> list[str]:
    """Name the latest write of the run to a table that failed work read, and the code behind it."""
    found = _latest_write(profile, run)
    if found is None:
        return []
    table, writer, write = found
    recorded = writer.row["time"]
    label = f"It read the table {table}, which {name_of(writer.row)} had written to at"
    line = quoted(Quote(write["site"], label), sources, recorded)
    trail = trail_of([writer], functions)
    # An ORM may write at a commit, far from the code that names the model.
    makers = [ran.function for ran in trail if ran.function.mentions(table)] or [functions.at(write["site"])]
    called = beneath(trail, makers)
    suspects = [ran for ran in trail if ran.function in called or ran.function in makers]
    ranked = sorted(suspects, key=lambda ran: -ran.interest)[:_MAX_BEHIND_FAILURE]
    return [
        line,
        *listed("The code that ran for that write:", ranked, sources, recorded, room - byte_size(line)),
    ]


def _latest_write(profile: Profile, run: Sequence[Profile]) -> tuple[str, Profile, Entry] | None:
    earlier = [
        other
        for other in run
        if other.row["time"] < profile.row["time"]
        and other.row["kind"] in ("request", "job")
        and other.parts["request"].get("within") == profile.parts["request"].get("within")
    ]
    writes = {
        written[1]: (other, entry)
        for other in earlier
        for entry in entries(other.parts, "sql")
        if "site" in entry and (written := re.match(_WRITTEN_TABLE, entry["text"]))
    }
    reads = [entry for entry in entries(profile.parts, "sql") if entry["text"].startswith("SELECT")]
    for read in sorted(reads, key=lambda entry: -entry["at_ms"]):
        for table in re.findall(_READ_TABLE, read["text"]):
            if table in writes:
                return table, *writes[table]
    return None
