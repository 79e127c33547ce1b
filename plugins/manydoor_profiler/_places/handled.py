"""The exceptions that did not fail the work: logged, swallowed, or turned into a response."""

import os
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import NamedTuple

from manydoor_profiler._places.interfaces import Part, Recording, Sites
from manydoor_profiler._places.parts import member, pydantic_roots
from manydoor_profiler._places.schemas import follow, models_in

#: The key in `Recording.state` of a list of `Handled`, oldest first.
HANDLED = "handled exceptions"

_MAX_KEPT = 5
_MAX_CALLERS = 3
_VALIDATING_FILES = ("/pydantic/main.py", "/pydantic/type_adapter.py", "/sqlmodel/_compat.py")
_DRIVER_ERRORS = {"DatabaseError", "InterfaceError", "PostgresError"}


class Handled(NamedTuple):
    """What is kept of an exception. The exception itself would keep its frames' variables alive."""

    identity: int
    type: str
    message: str
    at: str | None
    #: The project line that caught it, if nothing was logged and no response was made of it.
    swallowed_at: str | None = None
    #: The project's lines between those two, innermost first.
    called_from: tuple[str, ...] | None = None
    #: Whether it went from `swallowed_at` into a library, and was not seen again.
    by_library: bool = False


def note_handled(recording: Recording, error: BaseException, message: str | None = None) -> Handled:
    """Keep an exception among the last few, in place of an earlier note of it."""
    message = message or safe_message(recording, error)
    at, callers = raised_at(recording.sites, error), passed_through(recording.sites, error)
    noted = Handled(id(error), type(error).__qualname__, message, at, called_from=callers)
    keep(recording, noted)
    return noted


def keep(recording: Recording, noted: Handled) -> None:
    """Put a note last, in place of those of the same exception, or of its like from the same line."""

    def is_same(other: Handled) -> bool:
        return other.type == noted.type and other.at == noted.at

    others = [other for other in recording.state.get(HANDLED, ()) if not is_same(other)]
    # An exception that the app reported outranks one that it kept silent about.
    while len(others) >= _MAX_KEPT:
        others.remove(next((other for other in others if other.swallowed_at), others[0]))
    recording.state[HANDLED] = [*others, noted]
    recording.changed = True


def message_of(recording: Recording, error: BaseException) -> str:
    """Return an exception's text, having told the recording of any database values in it."""
    driver_error = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's error.
    is_driver_error = any(cls.__name__ in _DRIVER_ERRORS for cls in type(driver_error).__mro__)
    if is_driver_error and isinstance(driver_error, BaseException):
        recording.database_error(driver_error)
    try:
        # FastAPI's validation errors list the bodies that they refused.
        if type(error).__module__ == "fastapi.exceptions" and hasattr(error, "errors"):
            return "; ".join(f"{problem['loc']}: {problem['msg']}" for problem in error.errors())
        return str(error)
    except Exception:
        return "<its str() failed>"


def safe_message(recording: Recording, error: BaseException) -> str:
    """Return an exception's text, but only a count for one that lists the input that it refused."""
    if problems := validation_problems(error):
        return f"{len(problems)} of the values failed validation"
    return message_of(recording, error)


def validation_problems(error: BaseException) -> list[dict[str, object]]:
    """Return the entries of a validation error of pydantic, FastAPI or Ninja. Other exceptions have none."""
    package = type(error).__module__.partition(".")[0]
    problems = getattr(error, "errors", None) if package in ("fastapi", "ninja", "pydantic_core") else None
    return list(problems() if callable(problems) else problems or ())


def frames_of(stack: TracebackType | None) -> Iterator[tuple[FrameType, int]]:
    """Yield a traceback's frames with their lines, outermost first."""
    while stack:
        yield stack.tb_frame, stack.tb_lineno
        stack = stack.tb_next


def passed_through(sites: Sites, error: BaseException) -> tuple[str, ...] | None:
    """Return the project's places between an exception's innermost one and its handler, innermost first."""
    files_and_lines = (
        (sites.app_file(frame.f_code.co_filename), line) for frame, line in frames_of(error.__traceback__)
    )
    places = [f"{file}:{line}" for file, line in files_and_lines if file]
    return tuple(reversed(places[1:-1]))[:_MAX_CALLERS] or None


def raised_at(sites: Sites, error: BaseException) -> str | None:
    """Return the innermost place of the project that an exception passed through."""
    if _is_about_output(error) and (field := invalid_field(sites, error)):
        return field.place
    called = None
    for frame, line in reversed(list(frames_of(error.__traceback__))):
        if file := sites.app_file(frame.f_code.co_filename):
            return f"{file}:{line}"
        if part := sites.part(frame, called):
            return part.place
        called = frame
    return None


def _is_about_output(error: BaseException) -> bool:
    """Whether a validation error is the app's own fault. One about input is told by the line that checked."""
    return any(
        problem["type"] == "get_attribute_error" or problem["loc"][:1] == ("response",)  # type: ignore[index]
        for problem in validation_problems(error)[:1]
    )


def invalid_field(sites: Sites, error: BaseException) -> Part | None:
    """Return the field for which a model failed. pydantic catches what reading it raised."""
    frames = [frame for frame, _ in frames_of(error.__traceback__)]
    problems = validation_problems(error)
    if not frames or not problems:
        return None
    location = list(problems[0]["loc"])  # type: ignore[call-overload]
    if frames[-1].f_code.co_name == "serialize_response":
        roots = tuple(models_in(frames[-1].f_locals["field"].field_info.annotation))
        location = location[1:]
    elif frames[-1].f_code.co_filename.replace(os.sep, "/").endswith(_VALIDATING_FILES):
        roots = pydantic_roots(frames[-1])
    else:
        return None
    parts = [member(sites, *field) for root in roots if (field := follow(root, location)[1])]
    return next((part for part in parts if part.place), None)
