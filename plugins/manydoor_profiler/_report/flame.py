"""A profile's sampled stacks, merged into the tree that a flame graph draws."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manydoor_profiler._analysis.functions import Functions
from manydoor_profiler._analysis.profiles import Profile, Stack, call_collectors
from manydoor_profiler._analysis.sources import Sources


class _Frame(NamedTuple):
    #: "group", "project", "library", "waiting", "sql" or "call". It decides the colour.
    kind: str
    #: For a line of the project, its place.
    name: str


_OUTSIDE = _Frame("group", "outside the project's lines")


class _Node:
    def __init__(self) -> None:
        self.ms = 0.0
        self.children: dict[_Frame, _Node] = {}


def flame(profile: Profile, sources: Sources) -> dict[str, Any] | None:
    """Return the tree of sampled time, with the largest child first, or None if there are no samples."""
    paths = [(stack, [_Frame("group", "start-up and imports")]) for stack in profile.startup_stacks]
    paths += [(stack, list(_groups(stack))) for stack in profile.stacks]
    calls = call_collectors(profile.parts)
    root = _Node()
    for stack, path in paths:
        path += [_Frame("project", place) for place in reversed(stack["places"])] or [_OUTSIDE]
        path += _beneath(stack, calls)
        node = root
        node.ms += stack["ms"]
        for frame in path:
            node = node.children.setdefault(frame, _Node())
            node.ms += stack["ms"]
    if not root.ms:
        return None

    recorded = profile.row["time"]
    functions = Functions(sources, recorded)
    # A profile names only the innermost function of each stack. The source names the others.
    sampled_names = {stack["places"][0]: stack.get("function") for stack, _ in paths if stack["places"]}

    def described(frame: _Frame, node: _Node) -> dict[str, Any]:
        data: dict[str, Any] = {"kind": frame.kind, "name": frame.name, "ms": round(node.ms, 2)}
        if frame.kind == "project":
            place = frame.name
            function = functions.at(place)
            name = function.name if function else sampled_names.get(place)
            data |= {"name": name or "", "place": place, "code": sources.code(place, recorded)}
        largest_first = sorted(node.children.items(), key=lambda child: -child[1].ms)
        data["children"] = [described(*child) for child in largest_first]
        return data

    return described(_Frame("group", "all sampled time"), root)


def _groups(stack: Stack) -> Iterator[_Frame]:
    """Set apart the time that is extra to the work's duration."""
    if "is_late" in stack:
        yield _Frame("group", "after the response")
    if "thread" in stack:
        yield _Frame("group", f"thread {stack['thread']}")


def _beneath(stack: Stack, calls: list[str]) -> list[_Frame]:
    """Return what ran below the project's innermost line: one frame, or none if that line computed."""
    event, activity, function = stack.get("event"), stack.get("activity"), stack.get("beneath")
    if event in calls:
        return [_Frame("sql" if event == "sql" else "call", f"{event} calls")]
    if event == "debug_page":
        return [_Frame("library", "Django's error page")]
    if activity in ("waiting", "awaiting"):
        return [_Frame("waiting", f"{activity} in {function}" if function else activity)]
    return [_Frame("library", function)] if function else []
