"""The exception that failed a request, with its frames and causes. Local variables are never kept."""

import functools
import re
import sys
from types import TracebackType
from typing import Any

from manydoor_profiler import Collector, Recording, current, trace
from manydoor_profiler._frameworks.hooks import before
from manydoor_profiler._frameworks.refusals import note_answered, write_parts
from manydoor_profiler._places.handled import frames_of, invalid_field, message_of
from manydoor_profiler._recording.recording import active

_MAX_FRAMES = 100
_MAX_CHAIN = 5
#: site-packages, dist-packages, or the standard library's folder.
_LIBRARY_FOLDER = re.compile(r"(?:-packages|\blib/python3\.\d+t?)[/\\]")


class Exceptions(Collector):
    """Describes the exception that failed a request, those that were handled, and why it was refused."""

    def finish(self, recording: Recording) -> None:
        """Add `exception`, `handled` and `refusal`. A 5xx that raised nothing blames the last handled."""
        write_parts(recording)
        error, stack = recording.exception, None
        status, _ = recording.state.get("response", (0, ()))
        if error is None and recording.handled and status >= 500:
            error, stack = recording.handled
        if error is None:
            return
        while isinstance(error, BaseExceptionGroup):
            error, stack = error.exceptions[0], None
        described = _describe(recording, error, stack or error.__traceback__)
        causes = [_describe(recording, cause, cause.__traceback__) for cause in _causes(error)]
        recording.parts["exception"] = {**described, "causes": causes or None}


def _causes(error: BaseException) -> list[BaseException]:
    """Return the exceptions that Python would print above this one, nearest first."""
    chain = [error]
    while len(chain) < _MAX_CHAIN:
        last = chain[-1]
        context = None if last.__suppress_context__ else last.__context__
        cause = last.__cause__ or context
        if cause is None or cause in chain:
            break
        chain.append(cause)
    return chain[1:]


def _describe(recording: Recording, error: BaseException, stack: TracebackType | None) -> dict[str, Any]:
    sites = recording.sites
    walked = list(frames_of(stack))
    frames: list[dict[str, Any]] = []  # Innermost first, because a part depends on the frame that it called.
    if field := invalid_field(sites, error):
        frames.append(_app_frame(recording, field.place, field.name))
    called = None
    for frame, line in reversed(walked[-_MAX_FRAMES:]):
        filename, function = frame.f_code.co_filename, frame.f_code.co_name
        part = sites.part(frame, called)
        if part and not (part.is_last_resort and any("app" in inner for inner in frames)):
            frames.append(_app_frame(recording, part.place, "template" if part.is_template else part.name))
        elif file := sites.app_file(filename):
            frames.append(_app_frame(recording, f"{file}:{line}", function))
        elif not frame.f_globals.get("__name__", "").startswith("manydoor_profiler."):
            library_file = _LIBRARY_FOLDER.split(filename)[-1]
            frames.append({"at": f"{library_file}:{line}", "function": function})
        called = frame
    return {
        "type": type(error).__qualname__,
        "message": message_of(recording, error),
        "frames": frames[::-1],
        "outer_frames_not_kept": max(0, len(walked) - _MAX_FRAMES) or None,
    }


def _app_frame(recording: Recording, place: str, function: str) -> dict[str, Any]:
    file, _, line = place.rpartition(":")
    code = _code_at(str(recording.sites.root / file), int(line)) if line.isdigit() else ""
    return {"at": place, "function": function, "code": code.strip(), "app": True}


def _code_at(filename: str, line: int) -> str:
    """Return a line of source without the strings that are named like secrets, even on a line above."""
    import linecache

    linecache.checkcache(filename)
    code = linecache.getline(filename, line)
    if '"' not in code and "'" not in code:
        return code
    from manydoor_profiler._analysis.masking import masked

    return masked(filename, "".join(linecache.getlines(filename)))[line - 1]


def _on_request_exception(*_: object, **__: object) -> None:
    if recording := current():
        recording.fail(sys.exception())


def _offered_to_middleware(recording: Recording, _handler: object, exception: Exception, _: object) -> None:
    note_answered(recording, exception)


class DjangoErrors(Collector):
    """Learns of a Django view's exceptions, and keeps the debug page's work out of the profile."""

    def install(self) -> None:
        """Listen for uncaught exceptions, and wrap the exception middleware and the debug page."""
        from django.core.handlers.base import BaseHandler
        from django.core.signals import got_request_exception
        from django.views import debug

        got_request_exception.connect(_on_request_exception)
        # No signal fires if a middleware answers the exception.
        before(BaseHandler, "process_exception_by_middleware", _offered_to_middleware)
        render = debug.technical_500_response

        # The debug page prints local variables, and the queries that this runs would pass for an N+1.
        @functools.wraps(render)
        def unrecorded(*args: Any, **kwargs: Any) -> Any:
            previous = active.set(None)
            try:
                return render(*args, **kwargs)
            finally:
                active.reset(previous)

        debug.technical_500_response = unrecorded
        trace(debug, "technical_500_response", "debug_page", lambda *_, **__: {"text": "Django's error page"})
