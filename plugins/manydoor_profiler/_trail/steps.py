"""The returns of the project's functions during one piece of work. No value is looked at."""

import sys
from types import CodeType, FrameType
from typing import Any

from manydoor_profiler._recording.recording import Recording
from manydoor_profiler._recording.sites import Sites

#: The key in `Recording.state` of its `Steps`.
STEPS = "trail"

_MAX_STEPS = 200
_MAX_LINES = 5000
_MAX_TEMPLATES = 100
_MAX_BLANKS = 20
_MAX_FRAMES_TO_CALLER = 60
_IS_FUNCTION = 0x01  # CO_OPTIMIZED, which the code of a module or of a class's body lacks.
_STANDARD_LIBRARY = (sys.modules["os"].__file__ or "<").removesuffix("os.py")


class ProjectFiles(dict[str, str]):
    """Maps a code's file name to its path in the project, or to "" for a library's."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self.root = sites.root

    def __missing__(self, filename: str) -> str:
        # Every library is asked about, and resolving the paths of them all would slow the start.
        is_library = "-packages" in filename or filename.startswith(("<", _STANDARD_LIBRARY))
        is_python = filename.endswith(".py")
        file = self[filename] = self._sites.app_file(filename) if is_python and not is_library else ""
        return file


def is_named_function(code: CodeType) -> bool:
    """Whether code is that of a `def`, and not of a module, class, lambda or comprehension."""
    # Python 3.14 makes a function of each set of annotations.
    return bool(code.co_flags & _IS_FUNCTION) and not code.co_name.startswith(("<", "__annotate__"))


def _is_handling() -> bool:
    """Whether an exception is being handled, other than one that a function uses to choose its own branch."""
    error = sys.exception()
    return error is not None and bool(error.__traceback__ and error.__traceback__.tb_next)


def _is_importing(frame: FrameType | None) -> bool:
    """Whether a frame runs for the import of a module."""
    for _ in range(_MAX_FRAMES_TO_CALLER):
        if frame is None:
            return False
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


class Steps:
    """Each distinct return of one piece of work: a function, its line and the line that called it."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._steps: dict[tuple[int, ...], dict[str, Any]] = {}
        self._lines: set[tuple[str, int]] = set()
        self._templates: dict[str, None] = {}
        self._blanks: dict[tuple[str, str], dict[str, str]] = {}
        self._dropped_steps = 0
        #: Whether some lines that ran may be missing.
        self.is_partial = False

    def note(self, frame: FrameType) -> None:
        """Note that a project function's frame is returning."""
        code, caller = frame.f_code, self._caller(frame)
        called_from = (id(caller.f_code), caller.f_lasti) if caller else ()
        key = (id(code), frame.f_lasti, *called_from)
        # Taking it out and putting it back keeps the steps in the order of their latest return.
        step = self._steps.pop(key, None)
        if step is None:
            step = {"function": code.co_qualname, "at": self._place(frame), "count": 0}
            if caller:
                step["from"] = self._place(caller)
            if _is_handling():
                step["handling"] = True
            if _is_importing(frame):
                step["importing"] = True
            if len(self._steps) >= _MAX_STEPS:
                self._steps.pop(next(iter(self._steps.copy())), None)
                self._dropped_steps += 1
        step["count"] += 1
        self._steps[key] = step

    def note_line(self, code: CodeType, line: int) -> bool:
        """Note that a line of the project has run, and return whether that is news."""
        place = self._files[code.co_filename], line
        if place in self._lines:
            return False
        if len(self._lines) < _MAX_LINES:
            self._lines.add(place)
        else:
            self.is_partial = True
        return True

    def note_template(self, file: str) -> None:
        """Note that a template of the project has run."""
        if len(self._templates) < _MAX_TEMPLATES:
            self._templates[file] = None

    def note_blank(self, place: str, name: str, owner: str | None) -> None:
        """Note that a template used a name that does not exist, in its variables or in the class `owner`."""
        if len(self._blanks) < _MAX_BLANKS:
            self._blanks[place, name] = {"at": place, "name": name} | ({"of": owner} if owner else {})

    def export(self) -> dict[str, Any]:
        """Return the `trail` part."""
        part: dict[str, Any] = {"steps": [dict(step) for step in list(self._steps.values())]}
        lines: dict[str, list[int]] = part.setdefault("lines", {})
        for file, line in sorted(self._lines.copy()):
            lines.setdefault(file, []).append(line)
        if self._templates:
            part["templates"] = list(self._templates)
        if self._blanks:
            part["blanks"] = list(self._blanks.values())
        if self._dropped_steps:
            part["dropped_steps"] = self._dropped_steps
        if self.is_partial:
            part["partial"] = True
        return part

    def _caller(self, frame: FrameType) -> FrameType | None:
        caller = frame.f_back
        for _ in range(_MAX_FRAMES_TO_CALLER):
            if caller is None:
                return None
            # A lambda in a table belongs to no function, so the one that called it stands in.
            if self._files[caller.f_code.co_filename] and caller.f_code.co_name != "<lambda>":
                return caller
            caller = caller.f_back
        return None

    def _place(self, frame: FrameType) -> str:
        return f"{self._files[frame.f_code.co_filename]}:{frame.f_lineno or frame.f_code.co_firstlineno}"


def note_return(recording: Recording, frame: FrameType) -> None:
    """Add the return of a frame to a recording."""
    for steps in trails(recording):
        steps.note(frame)


def note_line(recording: Recording, code: CodeType, line: int) -> None:
    """Add a line that has run to a recording."""
    for steps in trails(recording):
        if steps.note_line(code, line):
            recording.changed = True  # It may have been saved already, with its response.


def trails(recording: Recording) -> list[Steps]:
    """Return the steps of a recording, and of the test round it, whose assertion may be about it."""
    outer = recording.enclosing
    works = (recording, outer) if outer and outer.kind == "test" else (recording,)
    return [steps for work in works if (steps := work.state.get(STEPS))]
