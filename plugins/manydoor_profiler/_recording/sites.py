"""Which line of the project's own code is behind an event."""

import contextvars
import os
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import CodeType, FrameType

from manydoor_profiler._places.interfaces import Part
from manydoor_profiler._places.parts import readers_of
from manydoor_profiler._sampling.frames import outer_frames

#: The app lines that await this thread, which its own stack does not show.
awaited_from: ContextVar[tuple[str, ...]] = ContextVar("awaited_from", default=())

#: Places, innermost first, each with the name of its part if it is not a line that is running.
Places = dict[str, str | None]

_MAX_PLACES = 2
_MAX_PLACES_TO_A_PART = 6
_TEMPLATE_NODE = "render_annotated"
_TEMPLATE_COLLECTOR = os.path.normpath("/manydoor_profiler/collectors/django.py")
_TAKES_ANY_ARGUMENTS = 0x04 | 0x08  # CO_VARARGS and CO_VARKEYWORDS
_IS_ASYNC = 0x80  # CO_COROUTINE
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

    __slots__ = ("app_file", "is_dispatcher", "readers")

    def __init__(self, filename: str, app_file: str) -> None:
        self.app_file = app_file
        self.is_dispatcher = not app_file and filename.endswith(_DISPATCHERS)
        self.readers = readers_of(filename)


class Sites:
    """Tells a project's code from its libraries."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        #: The files that `app_file` has found not to be the app's, for a caller that cannot afford a call.
        self.library_files: set[str] = set()
        #: The files that have been in a sample. The first look at any other makes system calls.
        self.sampled_files: set[str] = set()
        #: The frame of each template's render that is in progress, with the walks that went on from it.
        #: The stack above it cannot change, and may have a hundred frames.
        self.renders: dict[FrameType, dict[tuple[int, bool, bool], Places]] = {}
        self._known: dict[str, str] = {}
        self._files: dict[str, _File] = {}
        # Those of `_files` in which a walk finds nothing.
        self._plain_files: set[str] = set()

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
        for place in self._walk(innermost, outer_frames(innermost), 1):
            return place
        return None

    def here(self, innermost: FrameType | None) -> tuple[str, ...]:
        """Return the nearest two `file:line` of app code from a frame outward; fewer if there are none."""
        places = tuple(self._walk(innermost, outer_frames(innermost), _MAX_PLACES))
        return places if len(places) == _MAX_PLACES else (*places, *awaited_from.get())[:_MAX_PLACES]

    def through(self, innermost: FrameType | None) -> str | None:
        """Return the name of the nearest field, template or view that a library works for, if it is near."""
        places = self._walk(innermost, outer_frames(innermost), _MAX_PLACES_TO_A_PART)
        return next(filter(None, places.values()), None)

    def among(self, frames: Iterable[FrameType], limit: int) -> tuple[str, ...]:
        """Return the first `limit` places of app code in a stack, which may be another thread's."""
        outer = iter(frames)
        return tuple(self._walk(next(outer, None), outer, limit))

    def _walk(
        self,
        frame: FrameType | None,
        outer: Iterator[FrameType] | None,
        limit: int,
        has_place: bool = False,
        has_template_line: bool = False,
    ) -> Places:
        """Return the first `limit` places from a frame outward.

        Args:
            frame: The innermost frame.
            outer: The frames that led to it, or None if `f_back` gives them.
            limit: The most places to return.
            has_place: Whether a walk that this one continues has found a place.
            has_template_line: Whether that walk has found a line of a template.
        """
        places: Places = {}
        plain_files = self._plain_files
        called = None
        while True:
            # Each event pays for these loops, and an iterator takes twice as long as `f_back`.
            if outer is None:
                while frame is not None and frame.f_code.co_filename in plain_files:
                    called, frame = frame, frame.f_back
            else:
                while frame is not None and frame.f_code.co_filename in plain_files:
                    called, frame = frame, next(outer, None)
            if frame is None:
                return places
            code = frame.f_code
            file = self._files.get(code.co_filename) or self._learn(code.co_filename)
            if file.is_dispatcher:
                return places
            place = name = None
            if file.app_file:
                if template := frame.f_globals.get("__jinja_template__"):
                    line = template.get_corresponding_lineno(frame.f_lineno)
                    place, name = f"{file.app_file}:{line}", template.name
                elif not (has_place and _is_decorator(code)) or _is_async_round_sync(code, called):
                    place = f"{file.app_file}:{frame.f_lineno}"
            # One line of a template is enough; the next place of interest is the view.
            elif code.co_name in file.readers and not (has_template_line and code.co_name == _TEMPLATE_NODE):
                part = self.part(frame, called)
                if part and not (has_place and part.is_last_resort):
                    place, name = part.place, part.name
                    has_template_line = has_template_line or part.is_template
            elif (walks := self.renders.get(frame)) is not None:
                start = (limit, has_place, has_template_line)
                if start not in walks:
                    walks[start] = self._walk(
                        frame.f_back if outer is None else next(outer, None), outer, *start
                    )
                return _joined(places, walks[start], limit)
            if place:
                has_place = True
                places[place] = places.get(place) or name
                if len(places) == limit:
                    return places
            called, frame = frame, frame.f_back if outer is None else next(outer, None)

    def _learn(self, filename: str) -> _File:
        file = self._files[filename] = _File(filename, self.app_file(filename))
        if not (
            file.app_file or file.is_dispatcher or file.readers or filename.endswith(_TEMPLATE_COLLECTOR)
        ):
            self._plain_files.add(filename)
        return file


def _joined(inner: Places, outer: Places, limit: int) -> Places:
    for place, name in outer.items():
        inner[place] = inner.get(place) or name
        if len(inner) == limit:
            break
    return inner


def _is_decorator(code: CodeType) -> bool:
    """Whether code is a closure that takes any arguments, as the wrapper inside a decorator is."""
    takes_anything = code.co_flags & _TAKES_ANY_ARGUMENTS == _TAKES_ANY_ARGUMENTS
    return takes_anything and any(name != "__class__" for name in code.co_freevars)


def _is_async_round_sync(code: CodeType, called: FrameType | None) -> bool:
    """Whether async code calls a plain function. Such a wrapper is to blame if that blocks the event loop."""
    return bool(called and code.co_flags & _IS_ASYNC and not called.f_code.co_flags & _IS_ASYNC)
