"""The exceptions of a Starlette or FastAPI request, and why it was refused."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._frameworks import refusals, shadowing
from manydoor_profiler._frameworks.hooks import after
from manydoor_profiler._frameworks.parameters import Parameter, note_problems
from manydoor_profiler._places.handled import frames_of, validation_problems
from manydoor_profiler._recording.guard import guard

_SOURCES = ("path", "query", "header", "cookie", "body")
_HAS_TASKS = "has background tasks"  # A key in `Recording.state`.


class Starlette(Collector):
    """Learns of an endpoint's exceptions, and of the responses and background tasks that are built."""

    def install(self) -> None:
        """Wrap the layer that calls the app's exception handlers."""
        from starlette.background import BackgroundTask
        from starlette.middleware.exceptions import ExceptionMiddleware
        from starlette.responses import Response

        original = ExceptionMiddleware.__call__

        # This layer lies inside all of the app's middleware, which may turn an exception into a response.
        async def call(self: ExceptionMiddleware, scope: Any, receive: Any, send: Any) -> None:
            if (recording := current()) is None:
                return await original(self, scope, receive, send)

            async def send_watched(message: Any) -> None:
                # A handler's response is sent from inside the `except` block.
                if message["type"] == "http.response.start" and (error := sys.exception()):
                    with guard("note a handled exception"):
                        _note_exception(recording, scope, error)
                await send(message)

            try:
                await original(self, scope, receive, send_watched)
            except Exception as error:
                with guard("note an exception"):
                    _note_exception(recording, scope, error)
                raise

        ExceptionMiddleware.__call__ = call  # type: ignore[method-assign]
        after(Response, "__init__", _note_response)
        after(BackgroundTask, "__init__", _note_task)

    def finish(self, recording: Recording) -> None:
        """Have the profile that is stored with the response say that tasks follow, for `run` to wait for."""
        if recording.answered_ms is not None and recording.state.pop(_HAS_TASKS, False):
            recording.parts.setdefault("background", {"ms": 0.0, "pending": True})


def _note_task(recording: Recording, /, *_: object, **__: object) -> None:
    if recording.answered_ms is None:
        recording.state[_HAS_TASKS] = True


def _note_response(recording: Recording, _: None, response: Any, /, *__: object, **___: object) -> None:
    refusals.note_response(recording, response.status_code)


def _note_exception(recording: Recording, scope: Mapping[str, Any], error: BaseException) -> None:
    if recording.handled and recording.handled[0] is error and refusals.ANSWERED in recording.state:
        return  # A mounted app has noted it.
    frames = {frame.f_code.co_name: frame for frame, _ in frames_of(error.__traceback__)}
    if "not_found" in frames and frames["not_found"].f_globals["__name__"] == "starlette.routing":
        recording.handled = error, error.__traceback__
        recording.state[refusals.ANSWERED] = refusals.Refusal(refusals.NO_ROUTE)
        return
    if scope.get("path_params") and scope["type"] == "http":
        shadowing.note_starlette(recording, scope)
    solving = frames.get("solve_dependencies")
    dependency = getattr(solving.f_locals.get("sub_dependant"), "call", None) if solving else None
    by = getattr(dependency, "__name__", type(dependency).__name__) if dependency else None
    refusals.note_answered(recording, error, by)
    if type(error).__name__ == "RequestValidationError":
        included = scope.get("fastapi", {}).get("effective_route_context")
        dependant = getattr(included, "dependant", None) or getattr(scope.get("route"), "dependant", None)
        note_problems(
            recording, list(_parameters(dependant)) if dependant else [], validation_problems(error)
        )


def _parameters(dependant: Any) -> Iterator[Parameter]:
    for source in _SOURCES:
        for field in getattr(dependant, f"{source}_params"):
            yield Parameter(dependant.call, field.name, field.alias, source, field.field_info.annotation)
    for dependency in dependant.dependencies:
        yield from _parameters(dependency)
