"""Which line of the project's own code is behind an event."""

import os
import sysconfig
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

from manydoor_profiler._sampling.frames import callers

#: The app lines that await this thread, which its own stack does not show.
awaited_from: ContextVar[tuple[str, ...]] = ContextVar("awaited_from", default=())

_MAX_PLACES = 2
_DJANGO_TEMPLATE_FUNCTION = "render_annotated"
# These may lie inside the project's folder, and are not its code.
_NOT_APP = [
    Path(__file__).resolve().parent.parent,
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(sysconfig.get_path("scripts")).resolve(),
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


class Sites:
    """Tells a project's code from its libraries."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._known: dict[str, str] = {}

    def app_file(self, filename: str) -> str:
        """Return the path from the project root, or "" for a file that is not the app's."""
        if (known := self._known.get(filename)) is None:
            path = Path(os.path.realpath(filename))
            is_app = (
                path.is_relative_to(self._root)
                and not {"site-packages", "dist-packages"}.intersection(path.parts)
                and not any(map(path.is_relative_to, _NOT_APP))
                and os.path.isfile(path)
            )
            known = self._known[filename] = path.relative_to(self._root).as_posix() if is_app else ""
        return known

    def template_line(self, frame: FrameType) -> tuple[str, int] | None:
        """Return the file and line of the Django template node that a frame renders, or else None."""
        if frame.f_code.co_name != _DJANGO_TEMPLATE_FUNCTION:
            return None
        node = frame.f_locals.get("self")
        origin, token = getattr(node, "origin", None), getattr(node, "token", None)
        return (origin.name, token.lineno) if origin and token else None

    def here(self, innermost: FrameType | None) -> tuple[str, ...]:
        """Return the nearest two `file:line` of app code from a frame outward; fewer if there are none."""
        found = self.among(callers(innermost), _MAX_PLACES)
        return found if len(found) == _MAX_PLACES else (*found, *awaited_from.get())[:_MAX_PLACES]

    def among(self, frames: Iterable[FrameType], limit: int) -> tuple[str, ...]:
        """Return the first `limit` places of app code in a stack, which may be another thread's."""
        found: list[str] = []
        has_template_line = False
        for frame in frames:
            code = frame.f_code
            if file := self.app_file(code.co_filename):
                line = frame.f_lineno
                if jinja_template := frame.f_globals.get("__jinja_template__"):
                    line = jinja_template.get_corresponding_lineno(line)
            elif code.co_name == _DJANGO_TEMPLATE_FUNCTION and not has_template_line:
                template, line = self.template_line(frame) or ("", 0)
                file = self.app_file(template)
                # One line of a template is enough; the next place of interest is the view.
                has_template_line = bool(file)
            elif code.co_filename.endswith(_DISPATCHERS):
                break
            if file and (place := f"{file}:{line}") not in found:
                found.append(place)
                if len(found) == limit:
                    break
        return tuple(found)
