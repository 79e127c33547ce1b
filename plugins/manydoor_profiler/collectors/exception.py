"""The exception that failed a request, with its frames and causes. Local variables are never kept."""

import functools
import linecache
import re
import sys
import traceback
from types import TracebackType
from typing import Any

from manydoor_profiler import Collector, Recording, current, trace
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import active

_DRIVER_ERRORS = {"DatabaseError", "InterfaceError", "PostgresError"}
_MAX_FRAMES = 100
_MAX_CHAIN = 5
_PACKAGES_FOLDER = re.compile(r"-packages[/\\]")  # site-packages or dist-packages


class Exceptions(Collector):
    """Describes the exception that failed a request."""

    def finish(self, recording: Recording) -> None:
        """Add the `exception` part. For a 5xx with no uncaught exception, blame the last one handled."""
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


def _describe(recording: Recording, error: BaseException, stack: TracebackType | None) -> dict[str, Any]:
    frames: list[dict[str, Any]] = []
    walked = list(traceback.walk_tb(stack))
    for frame, line in walked[-_MAX_FRAMES:]:
        filename, function = frame.f_code.co_filename, frame.f_code.co_name
        if template := recording.sites.template_line(frame):
            (filename, line), function = template, "template"
        if file := recording.sites.app_file(filename):
            linecache.checkcache(filename)
            code = linecache.getline(filename, line).strip()
            frames.append({"at": f"{file}:{line}", "function": function, "code": code, "app": True})
        elif not frame.f_globals.get("__name__", "").startswith("manydoor_profiler."):
            library_file = _PACKAGES_FOLDER.split(filename)[-1]
            frames.append({"at": f"{library_file}:{line}", "function": function})
    return {
        "type": type(error).__qualname__,
        "message": message_of(recording, error),
        "frames": frames,
        "outer_frames_not_kept": max(0, len(walked) - _MAX_FRAMES) or None,
    }


def _on_request_exception(*_: object, **__: object) -> None:
    if recording := current():
        recording.fail(sys.exception())


def _watch(owner: object, method: str) -> None:
    """Wrap the method that offers an exception to the app's handlers: no signal fires if one answers it."""
    original = getattr(owner, method)

    @functools.wraps(original)
    def offer(*args: Any, **kwargs: Any) -> Any:
        if recording := current():
            recording.suspect(sys.exception())
        return original(*args, **kwargs)

    setattr(owner, method, offer)


class DjangoErrors(Collector):
    """Learns of a Django view's exceptions, and keeps the debug page's work out of the profile."""

    def install(self) -> None:
        """Listen for uncaught exceptions, and wrap the exception middleware and the debug page."""
        from django.core.handlers.base import BaseHandler
        from django.core.signals import got_request_exception
        from django.views import debug

        got_request_exception.connect(_on_request_exception)
        _watch(BaseHandler, "process_exception_by_middleware")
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


class FlaskErrors(Collector):
    """Learns of a Flask view's exceptions, and of the route that matched."""

    def install(self) -> None:
        """Listen to Flask's signals, and wrap the method that calls the app's error handlers."""
        import flask

        def note_route(app: flask.Flask, **_: object) -> None:
            with guard("note the route"):
                if (recording := current()) and (rule := flask.request.url_rule):
                    view = app.view_functions[rule.endpoint]
                    recording.route(rule.rule, view, flask.request.view_args or {})

        flask.request_started.connect(note_route, weak=False)
        flask.got_request_exception.connect(_on_request_exception)
        _watch(flask.Flask, "handle_user_exception")


class StarletteErrors(Collector):
    """Learns of the exceptions of a Starlette or FastAPI endpoint."""

    def install(self) -> None:
        """Wrap the layer that calls the app's exception handlers."""
        from starlette.middleware.exceptions import ExceptionMiddleware

        original = ExceptionMiddleware.__call__

        # This layer lies inside all of the app's middleware, which may turn an exception into a response.
        async def call(self: ExceptionMiddleware, scope: Any, receive: Any, send: Any) -> None:
            if (recording := current()) is None:
                return await original(self, scope, receive, send)

            async def send_watched(message: Any) -> None:
                recording.suspect(sys.exception())
                await send(message)

            try:
                await original(self, scope, receive, send_watched)
            except Exception as error:
                recording.suspect(error)
                raise

        ExceptionMiddleware.__call__ = call  # type: ignore[method-assign]
