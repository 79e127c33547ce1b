"""Finds the route that a failed request was probably meant for, but that an earlier, looser one hides."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from manydoor_profiler._places.handlers import HANDLER, handler_of
from manydoor_profiler._recording.recording import Recording


def note_starlette(recording: Recording, scope: Mapping[str, Any]) -> None:
    """Look among the routes of the outermost router for one that has fewer parameters."""
    # Newer FastAPI keeps an included router whole, and has this function to list its routes.
    flatten = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)
    segments = scope["path"].split("/")
    for route in flatten(scope["router"].routes):
        declared = (getattr(route, "path", None) or "").split("/")
        if len(declared) != len(segments) or scope["method"] not in (getattr(route, "methods", None) or ()):
            continue
        others = [part for part, segment in zip(declared, segments, strict=True) if part != segment]
        if len(others) < len(scope["path_params"]) and all(part.startswith("{") for part in others):
            _note(recording, route.endpoint)
            return


def note_django(recording: Recording, path: str) -> None:
    """Look for a pattern that matches too, with fewer parameters than the first."""
    from django.urls import get_resolver

    matches = _django_matches(get_resolver().url_patterns, path.removeprefix("/"))
    _, first_count = next(matches, (None, 0))
    for view, count in matches if first_count else ():
        if count < first_count:
            _note(recording, view)
            return


def _django_matches(patterns: Iterable[Any], path: str) -> Iterator[tuple[object, int]]:
    """Yield each view that matches, with its number of parameters. No converter runs, since one may query."""
    for pattern in patterns:
        found = pattern.pattern.regex.search(path)
        if found and hasattr(pattern, "url_patterns"):
            for view, count in _django_matches(pattern.url_patterns, path[found.end() :]):
                yield view, count + len(found.groups())
        elif found:
            yield pattern.callback, len(found.groups())


def _note(recording: Recording, view: object) -> None:
    hidden = handler_of(recording, view)
    if hidden and hidden.place and hidden != recording.state.get(HANDLER):
        recording.parts["request"]["hidden_handler"] = f"{hidden.name} ({hidden.place})"
