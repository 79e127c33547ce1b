"""The code round a cause's lines, so that a reader can judge the cause without opening the files."""

import ast

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.points import MIN_BLOCKED_MS, Point, Quote
from manydoor_profiler._analysis.profiles import file_and_line
from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._analysis.wording import byte_size

_MAX_ABOVE, _MAX_BELOW = 9, 4
_MAX_FUNCTIONS = 3


def surroundings(point: Point, sources: Sources, recorded: float, room: int) -> list[str]:
    """Quote the functions that hold a point's first lines, as many as fit in `room` bytes."""
    functions = Functions(sources, recorded)
    places = [item.place for item in point.proof if isinstance(item, Quote)]
    first_in_each = {functions.at(place): place for place in reversed(places)}
    lines = _async_caller(point, places, functions)
    for function in list(dict.fromkeys(map(functions.at, places)))[:_MAX_FUNCTIONS]:
        place = first_in_each[function]
        _, line = file_and_line(place)
        above = min(line - function.lines.start, _MAX_ABOVE)
        below = min(function.lines.stop - 1 - line, _MAX_BELOW)
        excerpt = sources.excerpt(place, recorded, above, below) if function.node else None
        if excerpt is None:
            continue
        numbered = enumerate(excerpt.text.split("\n"), excerpt.first)
        more = [f"In {function.file}:", *(f"{number:4} {text}" for number, text in numbered if text.strip())]
        if byte_size(*lines, *more) <= room:
            lines += more
    return lines


def _async_caller(point: Point, places: list[str], functions: Functions) -> list[str]:
    """For plain code that blocked an event loop, quote the line of async code that called it."""
    in_async = [place for place in places if isinstance(functions.at(place).node, ast.AsyncFunctionDef)]
    if point.blocked_ms < MIN_BLOCKED_MS or not in_async or in_async[0] == places[0]:
        return []
    label = "It runs on the event loop because an `async def` calls it, at"
    return [functions.quoted(Quote(in_async[0], label))]
