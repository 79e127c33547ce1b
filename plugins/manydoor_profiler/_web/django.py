"""The middleware for Django, sync and async."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed

from manydoor_profiler._places.handlers import DJANGO_PATH
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recorder import CLAIM, HEADER, Recorder, respond
from manydoor_profiler._recording.recording import Recording
from manydoor_profiler._web.wsgi import Body, headers_of


class DjangoMiddleware:
    """Record every request while `DEBUG` is on. Put it first in `MIDDLEWARE`.

    The setting `MANYDOOR_APP` names the app, by default after the package of its settings module.
    `MANYDOOR_PROJECT` says where to start looking for the project, by default the working directory.

    Raises:
        MiddlewareNotUsed: `DEBUG` is off. Django then leaves this middleware out.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[Any], Any], *, always: bool = False) -> None:
        if not (always or settings.DEBUG):
            raise MiddlewareNotUsed("Manydoor's profiler records only under DEBUG.")
        self._get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        name = getattr(settings, "MANYDOOR_APP", None)
        project = getattr(settings, "MANYDOOR_PROJECT", None)
        self._recorder = Recorder(None, name, project)
        # Django builds its middleware after `django.setup()`, so the app is complete.
        self._recorder.start(_settings_package())

    def __call__(self, request: Any) -> Any:
        """Return the response to a request, or an awaitable of it in async mode, and record the request."""
        if CLAIM in getattr(request, "scope", request.META):
            return self._get_response(request)
        getattr(request, "scope", request.META)[CLAIM] = True
        meta = request.META
        recording = self._recorder.begin(
            request.method,
            request.path,
            meta.get("QUERY_STRING", ""),
            meta.get("REMOTE_ADDR"),
            headers_of(meta),
        )
        if recording is None:
            return self._get_response(request)
        if request.method != "GET":  # Every parser of a body, Django's or a library's, goes through `read`.
            read = request.read
            request.read = lambda *args, **named: recording.submitted.feed(read(*args, **named))
        recording.note_route = partial(_note_route, recording, request)
        if self._is_async:
            return self._call_async(recording, request)
        with self._recorder.running(recording):
            response = self._get_response(request)
        return self._finish(recording, request, response)

    async def _call_async(self, recording: Recording, request: Any) -> Any:
        with self._recorder.running(recording):
            response = await self._get_response(request)
        return self._finish(recording, request, response)

    def _finish(self, recording: Recording, request: Any, response: Any) -> Any:
        with guard("note the response"):
            cookies = [("set-cookie", f"{name}={cookie.value}") for name, cookie in response.cookies.items()]
            respond(recording, response.status_code, [*response.items(), *cookies])
            if self._recorder.adds_header():
                response[HEADER] = recording.id
            _note_route(recording, request)
            # Replacing a file's content would take sendfile away from it.
            if response.streaming and getattr(response, "file_to_stream", None) is None:
                self._recorder.save(recording)
                recording.changed = True
                if response.is_async:
                    response.streaming_content = self._stream(recording, response.streaming_content)
                else:
                    response.streaming_content = Body(self._recorder, recording, response.streaming_content)
                return response
        self._recorder.close(recording)
        return response

    async def _stream(self, recording: Recording, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        try:
            while True:
                with self._recorder.running(recording):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                yield chunk
        finally:
            self._recorder.close(recording)


def _note_route(recording: Recording, request: Any) -> None:
    if match := request.resolver_match:
        recording.state[DJANGO_PATH] = request.path_info
        recording.route(match.route, match.func, match.kwargs)


def _settings_package() -> str | None:
    """Return the top package of the settings module: "shop" for `shop.settings.dev`."""
    module = getattr(settings, "SETTINGS_MODULE", None) or ""
    return module.partition(".")[0] if "." in module else None
