"""Sampled time, gathered into the few stretches of the project's code that spent it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from manydoor_profiler._analysis.points import MIN_BLOCKED_MS, Point, Quote, with_callers
from manydoor_profiler._analysis.profiles import Stack, file_and_line, is_launcher
from manydoor_profiler._analysis.wording import duration, one_line

#: Hot lines of one function that are no further apart than this are one cause.
_NEIGHBOURHOOD = 12
_MAX_LINES = 3
#: The part of a cause's time that makes a second line, or a library function, worth naming.
_NOTABLE_PART = 0.15
#: Fewer samples may be chance, unless they span so long that one call must have held the interpreter.
#: The subject of a pause of the garbage collector.
GARBAGE = "garbage"

_MIN_SAMPLES, _LONG_CALL_MS = 3, 200


def sampled_ms(stacks: Iterable[Stack]) -> float:
    """Return the time of some stacks."""
    return float(sum(stack["ms"] for stack in stacks))


def blocked_ms(stacks: Iterable[Stack]) -> float:
    """Return for how long some stacks held up an event loop."""
    return sampled_ms(stack for stack in stacks if stack.get("blocks_loop"))


def hot_lines(stacks: list[Stack], least_ms: float) -> list[Point]:
    """Return the stretches of code that took at least `least_ms`.

    Time that is spread thinly over many functions is charged to the line that called them.
    """
    pauses = [stack for stack in stacks if _is_garbage_pause(stack)]
    stacks = [stack for stack in stacks if not _is_garbage_pause(stack)]
    outside = [stack for stack in stacks if not stack["places"]]
    points = [_outside_the_project(outside)] if _stands_out(outside, least_ms) else []
    if pauses:
        headline = "in a pause of Python's garbage collector, which may fall on any line"
        points.append(Point("python", headline, subject=GARBAGE, ms=sampled_ms(pauses)))
    stacks = _with_one_activity_per_call([stack for stack in stacks if stack["places"]])
    stacks = _with_thin_helpers(stacks, least_ms)
    while stacks:
        thin: list[Stack] = []
        for stretch in _with_calling_lines(list(_stretches(stacks)), least_ms):
            if _stands_out(stretch, least_ms):
                points.append(_point(stretch))
            else:
                thin += stretch
        stacks = [_charged_to_caller(stack) for stack in thin if _caller(stack)]
    return points


def notable_lines(stacks: list[Stack]) -> list[tuple[str, float]]:
    """Return the project's lines that have a notable part of some stacks' time, largest first."""
    timed = ((stack["places"][0], stack["ms"]) for stack in stacks if stack["places"])
    return _notable(((place, ms) for place, ms in timed if not is_launcher(place)), sampled_ms(stacks))


def _is_garbage_pause(stack: Stack) -> bool:
    """A line that keeps the collector busy is sampled there again and again. Any other only met a pause."""
    return stack.get("beneath") == "gc.collect" and stack["samples"] < _MIN_SAMPLES


def _caller(stack: Stack) -> str | None:
    """Return the line that called a stack's function, unless that only launches the program."""
    return next((place for place in stack["places"][1:2] if not is_launcher(place)), None)


def _with_one_activity_per_call(stacks: list[Stack]) -> list[Stack]:
    """Give a line's call of a library function its main activity, so that it is not told twice."""
    main: dict[tuple[str, str], str | None] = {}
    unified = []
    for stack in sorted(stacks, key=lambda stack: -stack["ms"]):
        if "beneath" in stack:
            activity = main.setdefault((stack["places"][0], stack["beneath"]), stack.get("activity"))
            stack = {**stack, "activity": activity}
        unified.append(stack)
    return unified


def _with_thin_helpers(stacks: list[Stack], least_ms: float) -> list[Stack]:
    """Add the time of a helper that does not stand out to that of the line which calls it."""
    functions = {stack["places"][0]: stack.get("function") for stack in stacks}
    joined = []
    for stretch in _stretches(stacks):
        is_thin = not _stands_out(stretch, least_ms)
        for stack in stretch:
            function = functions.get(_caller(stack)) if is_thin else None
            joined.append(
                {**stack, "places": stack["places"][1:], "function": function} if function else stack
            )
    return joined


def _with_calling_lines(stretches: list[list[Stack]], least_ms: float) -> list[list[Stack]]:
    """Join a helper that stands out and the smaller time of the line which calls it into one cause."""
    joined: list[list[Stack]] = []
    helper_called_at: dict[tuple[object, ...], list[Stack]] = {}
    for stretch in sorted(stretches, key=sampled_ms, reverse=True):
        own = []
        for stack in stretch:
            helper = helper_called_at.get((stack["places"][0], _manner(stack)))
            if helper and "beneath" not in stack:
                helper.append(stack)
            else:
                own.append(stack)
        if own:
            joined.append(own)
        if _stands_out(own, least_ms):
            helper_called_at |= {(_caller(stack), _manner(stack)): own for stack in own}
    return joined


def _manner(stack: Stack) -> tuple[bool, bool, bool]:
    """Return what must be alike in the stacks of one cause."""
    return stack.get("activity") == "computing", "thread" in stack, "is_late" in stack


def _stands_out(stacks: list[Stack], least_ms: float) -> bool:
    ms = sampled_ms(stacks)
    is_measured = sum(stack["samples"] for stack in stacks) >= _MIN_SAMPLES or ms >= _LONG_CALL_MS
    return is_measured and (ms >= least_ms or blocked_ms(stacks) >= MIN_BLOCKED_MS)


def _charged_to_caller(stack: Stack) -> Stack:
    return {**stack, "places": stack["places"][1:], "function": "", "is_callee": True}


def _function(stack: Stack) -> str:
    """Return a stack's function, taking a comprehension or lambda for the function that holds it."""
    name: str = stack.get("function") or ""
    while name.endswith(("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>", "<lambda>", "<locals>")):
        name = name.rpartition(".")[0]
    return name


def _stretches(stacks: list[Stack]) -> Iterator[list[Stack]]:
    by_function: dict[tuple[object, ...], list[Stack]] = {}
    for stack in sorted(stacks, key=_line_number):
        file, _ = file_and_line(stack["places"][0])
        key = file, _function(stack), _manner(stack)
        by_function.setdefault(key, []).append(stack)
    for first, *others in by_function.values():
        stretch = [first]
        for stack in others:
            if _line_number(stack) - _line_number(stretch[-1]) > _NEIGHBOURHOOD:
                yield stretch
                stretch = []
            stretch.append(stack)
        yield stretch


def _line_number(stack: Stack) -> int:
    return file_and_line(stack["places"][0])[1]


def _notable(timed: Iterable[tuple[str | None, float]], total_ms: float) -> list[tuple[str, float]]:
    """Sum times by name. Return the names that have a notable part of the total, largest first."""
    sums: Counter[str] = Counter()
    for name, ms in timed:
        if name:
            sums[name] += ms  # type: ignore[assignment]
    return [(name, ms) for name, ms in sums.most_common(_MAX_LINES) if ms >= _NOTABLE_PART * total_ms]


def _beneath(stacks: list[Stack]) -> str:
    timed = ((stack.get("beneath"), stack["ms"]) for stack in stacks)
    notable = _notable(timed, sampled_ms(stacks))
    names = ", ".join(f"{one_line(name, 80)} ({duration(ms)})" for name, ms in notable[:2])
    return f", inside {names}" if names else ""


def _point(stretch: list[Stack]) -> Point:
    ms = sampled_ms(stretch)
    heaviest = max(stretch, key=lambda stack: stack["ms"])
    lines = _notable(((stack["places"][0], stack["ms"]) for stack in stretch), ms)
    place = lines[0][0] if lines else heaviest["places"][0]
    at_place = (stack for stack in stretch if stack["places"][0] == place)
    hottest = max(at_place, key=lambda stack: stack["ms"])
    first, *callers = with_callers(hottest["places"], shows_loop=True)
    others = [(line, line_ms) for line, line_ms in lines[1:] if line != _caller(hottest)]
    neighbours = [Quote(line, f"and ({duration(line_ms)})") for line, line_ms in others]
    function = _function(hottest)
    headline = hottest.get("activity", "running")
    if not file_and_line(place)[0].endswith(".py"):
        headline += " in a template"
    elif function:
        headline += (
            f" in {one_line(function, 80)}()" if function != "<module>" else " at a module's top level"
        )
    elif hottest.get("is_callee"):
        headline += " in the functions that this line calls"
    headline += _beneath(stretch)
    if "thread" in hottest:
        headline += f", on the thread {one_line(hottest['thread'], 40)}"
    if "is_late" in hottest:
        headline += ", after the response"
    subject = f"{file_and_line(place)[0]} {function}"
    proof = [first, *neighbours, *callers, *_blocker(stretch)]
    return Point("python", headline, place, proof, subject, ms, blocked_ms=blocked_ms(stretch))


def _blocker(stretch: list[Stack]) -> list[Quote]:
    """Quote the line of other work that held the event loop while these stacks waited for their turn."""
    held_up = [stack for stack in stretch if stack.get("blocked_by", {}).get("places")]
    ms = sampled_ms(held_up)
    if ms < MIN_BLOCKED_MS:
        return []
    place = max(held_up, key=lambda stack: stack["ms"])["blocked_by"]["places"][0]
    return [Quote(place, f"For {duration(ms)} of that, other work blocked the event loop at")]


def _outside_the_project(stacks: list[Stack]) -> Point:
    ms, proof = sampled_ms(stacks), _blocker(stacks)
    if proof:
        headline = "waiting for its turn on the event loop"
    else:
        headline = f"in library code with no line of the project above it{_beneath(stacks)}"
    return Point("python", headline, None, proof, "libraries", ms, blocked_ms=blocked_ms(stacks))
