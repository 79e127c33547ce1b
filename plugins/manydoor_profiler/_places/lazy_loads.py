"""Says of a new event which field it was for, which relation it loaded, and what would cure its repeats."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from types import FrameType
from typing import Any

from manydoor_profiler._places.interfaces import Recording
from manydoor_profiler._sampling.frames import callers

#: `relation`, `cure` and `origin`, as far as they are known.
Facts = dict[str, str | None]
#: Gets the recording, an ORM's frames behind a query, innermost first, and the query's place.
Explainer = Callable[[Any, list[FrameType], str | None], Facts | None]

#: By the folder of its ORM. An ORM's collector adds its own.
explainers: dict[str, Explainer] = {}


def explain(recording: Recording, collector: str, site: tuple[str, ...], frame: FrameType) -> dict[str, str]:
    """Return `through`, `relation`, `cure` and `origin` for the event that a frame of this thread notes."""
    facts: Facts = {"through": recording.sites.through(frame)}
    if collector == "sql":
        for folder, explainer in list(explainers.items()):
            if orm_frames := _nearest_frames(recording, callers(frame), folder):
                facts.update(explainer(recording, orm_frames, site[0] if site else None) or {})
    return {name: fact for name, fact in facts.items() if fact}


def _nearest_frames(recording: Recording, frames: Iterable[FrameType], folder: str) -> list[FrameType]:
    """Return the frames of an ORM that lie between the query and the project's code or a template."""
    found = []
    for frame in frames:
        if frame in recording.sites.renders:
            break
        filename = frame.f_code.co_filename
        if _is_in(folder, filename):
            found.append(frame)
        elif found and recording.sites.app_file(filename):
            break
    return found


@cache
def _is_in(folder: str, filename: str) -> bool:
    return folder in filename.replace(os.sep, "/")
