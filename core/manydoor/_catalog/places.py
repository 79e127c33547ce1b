"""Picks the line that a plugin's author should look at, from a traceback or from faulthandler's output."""

import re
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

from manydoor._catalog.watched import is_editable, is_standard_library
from manydoor._model.folders import CORE_FOLDER

_THREAD_HEADING = r"(?m)^(?:Thread|Current thread|Stack) .*most recent call first.*$"
_FRAME = r'(?m)^  File "(.*)", line (\d+) in '
_ESCAPED_CHARACTER = r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}"


class Place(NamedTuple):
    """One line of a file."""

    file: str
    line: int | None


def places_of_error(error: BaseException) -> list[Place]:
    """The lines of an error's traceback, innermost first."""
    return _places(traceback.walk_tb(error.__traceback__))[::-1]


def places_of_frame(frame: FrameType | None) -> list[Place]:
    """The lines of a running stack, innermost first."""
    return _places(traceback.walk_stack(frame)) if frame else []


def places_of_dump(dump: str) -> list[Place]:
    """The lines of the main thread, which faulthandler writes last, innermost first."""
    main_thread = re.split(_THREAD_HEADING, dump)[-1]
    return [Place(_unescape(file), int(line)) for file, line in re.findall(_FRAME, main_thread)]


def where(places: Iterable[Place]) -> str:
    """The most telling of an import's lines as ` (FILE:LINE)`, or nothing if none is the plugin's."""
    imported: list[Place] = []
    for place in places:
        if place.file.startswith(CORE_FOLDER) and place.file.endswith("deadline.py") and imported:
            break  # What lies further out is the program that asked for the import.
        if not place.file.startswith(("<", CORE_FOLDER)):
            imported.append(place)
    # The author's own line says more than one deep in a library.
    editable = [place for place in imported if is_editable(place.file)]
    installed = [place for place in imported if not is_standard_library(place.file)]
    candidates = editable or installed or imported
    return f" ({candidates[0].file}:{candidates[0].line})" if candidates else ""


def _places(frames: Iterable[tuple[FrameType, int]]) -> list[Place]:
    return [Place(frame.f_code.co_filename, line) for frame, line in frames]


def _unescape(file: str) -> str:
    return re.sub(_ESCAPED_CHARACTER, lambda escape: chr(int(escape[0][2:], 16)), file)
