"""Which line of the project's own code is behind an event."""

import contextvars
import os
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from types import CodeType, FrameType

from manydoor_profiler._places.interfaces import Part, Step
from manydoor_profiler._places.parts import readers_of
from manydoor_profiler._sampling.frames import callers

#: The app lines that await this thread, which its own stack does not show.
awaited_from: ContextVar[tuple[str, ...]] = ContextVar("awaited_from", default=())

_MAX_PLACES = 2
_TEMPLATE_NODE = "render_annotated"
_TAKES_ANY_ARGUMENTS = 0x04 | 0x08  # CO_VARARGS and CO_VARKEYWORDS
# These may lie inside the project's folder, and are not its code.
_NOT_APP = [
    Path(__file__).resolve().parent.parent,
    Path(contextvars.__file__).resolve().parent,  # The standard library
    Path(sys.prefix, "Scripts" if os.name == "nt" else "bin").resolve(),
]
# Above these files there is only middleware and the server, which issue no query of the view's.
_DISPATCHERS = tuple(
    os.path.normpath(name)
    for name in (
        "/django/core/handlers/base.py",
        "/django/core/handlers/exception.py",
        "/asgiref/sync.py",
        "/flask/app.py",
        "/starlette/routing.py",
        "/manydoor_profiler/_web/asgi.py",
        "/manydoor_profiler/_web/django.py",
        "/manydoor_profiler/_web/wsgi.py",
    )
)


class _File:
    """What a source file means to a walk up the stack."""

    __slots__ = ("app_file", "is_dispatcher", "is_library", "readers")

    def __init__(self, filename: str, app_file: str) -> None:
        self.app_file = app_file
        self.is_dispatcher = not app_file and filename.endswith(_DISPATCHERS)
        self.is_library = not app_file and not self.is_dispatcher
        self.readers = readers_of(filename)


class Sites:
    """Tells a project's code from its libraries."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        #: The files that `app_file` has found not to be the app's, for a caller that cannot afford a call.
        self.library_files: set[str] = set()
        #: The files that have been in a sample. The first look at any other makes system calls.
        self.sampled_files: set[str] = set()
        self._known: dict[str, str] = {}
        self._files: dict[str, _File] = {}

    def app_file(self, filename: str) -> str:
        """Return the path from the project root, or "" for a file that is not the app's."""
        if (known := self._known.get(filename)) is None:
            path = Path(os.path.realpath(filename))
            is_app = (
                path.is_relative_to(self.root)
                and not {"site-packages", "dist-packages"}.intersection(path.parts)
                and not any(map(path.is_relative_to, _NOT_APP))
                and os.path.isfile(path)
            )
            known = self._known[filename] = path.relative_to(self.root).as_posix() if is_app else ""
            if not is_app:
                self.library_files.add(filename)
        return known

    def part(self, frame: FrameType, called: FrameType | None) -> Part | None:
        """Return the project's field, template line or view that a library's frame works for, if any."""
        code = frame.f_code
        file = self._files.get(code.co_filename) or self._learn(code.co_filename)
        if (read := file.readers.get(code.co_name)) is None:
            return None
        try:
            part = read(self, frame, called)
        except Exception:  # The frame has not got that far, or belongs to a release that differs.
            return None
        return part if part and part.place else None

    def nearest(self, innermost: FrameType | None) -> str | None:
        """Return the nearest place of app code from a frame outward, if there is one."""
        for place, _ in self._walk(callers(innermost)):
            return place
        return None

    def here(self, innermost: FrameType | None) -> tuple[str, ...]:
        """Return the nearest two `file:line` of app code from a frame outward; fewer if there are none."""
        return self.trail(innermost)[0]

    def trail(self, innermost: FrameType | None) -> tuple[tuple[str, ...], Iterator[Step]]:
        """Return what `here` does, and all the steps of that walk. Those beyond are taken only on demand."""
        steps = self._walk(callers(innermost))
        taken: list[Step] = []
        for step in steps:
            taken.append(step)
            if step[0] != taken[0][0]:
                return (taken[0][0], step[0]), chain(taken, steps)
        nearest = (taken[0][0],) if taken else ()
        return (*nearest, *awaited_from.get())[:_MAX_PLACES], iter(taken)

    def among(self, frames: Iterable[FrameType], limit: int) -> tuple[str, ...]:
        """Return the first `limit` places of app code in a stack, which may be another thread's."""
        found: list[str] = []
        for place, _ in self._walk(frames):
            if place not in found:
                found.append(place)
                if len(found) == limit:
                    break
        return tuple(found)

    def _walk(self, frames: Iterable[FrameType]) -> Iterator[Step]:
        """Yield each place of a stack, with the name of its part if it is not a line that is running."""
        files = self._files
        has_place = has_template_line = False
        called = None
        # Each event pays for this loop, over a hundred frames in a template. Most take its first branch.
        for frame in frames:
            code = frame.f_code
            try:
                file = files[code.co_filename]
            except KeyError:
                file = self._learn(code.co_filename)
            if file.is_library:
                # One line of a template is enough; the next place of interest is the view.
                if code.co_name in file.readers and not (
                    has_template_line and code.co_name == _TEMPLATE_NODE
                ):
                    part = self.part(frame, called)
                    if part and not (has_place and part.is_last_resort):
                        yield part.place, part.name
                        has_place = True
                        has_template_line = has_template_line or part.is_template
            elif file.is_dispatcher:
                return
            else:
                if template := frame.f_globals.get("__jinja_template__"):
                    line = template.get_corresponding_lineno(frame.f_lineno)
                    yield f"{file.app_file}:{line}", template.name
                elif not (has_place and _is_decorator(code)):
                    yield f"{file.app_file}:{frame.f_lineno}", None
                has_place = True
            called = frame

    def _learn(self, filename: str) -> _File:
        file = self._files[filename] = _File(filename, self.app_file(filename))
        return file


def _is_decorator(code: CodeType) -> bool:
    """Whether code is a closure that takes any arguments, as the wrapper inside a decorator is."""
    takes_anything = code.co_flags & _TAKES_ANY_ARGUMENTS == _TAKES_ANY_ARGUMENTS
    return takes_anything and any(name != "__class__" for name in code.co_freevars)
