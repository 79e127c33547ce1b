"""The middleware for FastAPI, Starlette and other ASGI apps."""

import copy
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from typing import Any

from manydoor_profiler._places.handlers import starlette_route
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recorder import CLAIM, HEADER, Project, Recorder, respond

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_HEADER = HEADER.lower().encode()


class AsgiMiddleware:
    """Record every HTTP request of an ASGI app: `app.add_middleware(AsgiMiddleware)`.

    Args:
        app: The app. Its other attributes stay reachable through the middleware.
        name: Tells this app's profiles from others in the project. By default the FastAPI app's
            title, or else the name of the project's folder.
        project: Where to start looking for the project's configuration. By default the working directory.
    """

    def __init__(
        self, app: Callable[..., Awaitable[None]], *, name: str | None = None, project: Project = None
    ) -> None:
        self.app = app
        self._recorder = Recorder(app, name, project)
        self._has_wrapped_stack = False

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "app"), name)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        """Pass a connection to the app, and record it if it is an HTTP request. The app's errors pass on."""
        if not self._has_wrapped_stack:
            self._wrap_whole_stack(scope.get("app"))
        if scope["type"] == "lifespan":

            async def send_lifespan(message: Message) -> None:
                if message["type"] == "lifespan.startup.complete":
                    self._start(scope)
                await send(message)

            await self.app(scope, receive, send_lifespan)
        elif scope["type"] == "http" and CLAIM not in scope:
            await self._record(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _start(self, scope: Message) -> None:
        title = getattr(scope.get("app", self.app), "title", None)
        is_default_title = title == "FastAPI"
        self._recorder.start(None if is_default_title else title)

    def _wrap_whole_stack(self, host: Any) -> None:
        """Put a copy of this middleware outside all the others of a Starlette app.

        `add_middleware` puts it inside the layer that sends 500 responses, which would then get no header.
        The copy records from the next request on, and its claim makes this one pass requests through.
        """
        self._has_wrapped_stack = True
        with guard("wrap the middleware stack"):
            if any(entry.cls is type(self) for entry in getattr(host, "user_middleware", ())):
                outermost = copy.copy(self)
                outermost.app = host.middleware_stack
                host.middleware_stack = outermost

    async def _record(self, scope: Message, receive: Receive, send: Send) -> None:
        self._start(scope)
        recorder = self._recorder
        query = scope.get("query_string", b"").decode("latin-1")
        ip = scope["client"][0] if scope.get("client") else None
        recording = recorder.begin(scope["method"], scope["path"], query, ip, _decoded(scope["headers"]))
        scope[CLAIM] = True
        if recording is None:
            await self.app(scope, receive, send)
            return
        chunks_sent = 0

        def note_route() -> None:
            if endpoint := scope.get("endpoint"):
                with guard("note the route"):
                    recording.route(starlette_route(scope), endpoint, scope.get("path_params", {}))

        async def receive_recorded() -> Message:
            message = await receive()
            recording.submitted.feed(message.get("body", b""))
            return message

        async def send_recorded(message: Message) -> None:
            nonlocal chunks_sent
            if message["type"] == "http.response.start":
                headers = list(message.get("headers", ()))
                with guard("note the response"):
                    respond(recording, message["status"], _decoded(headers))
                note_route()
                # A 500 is sent from inside an `except` block, before the exception reaches us.
                recording.suspect(sys.exception())
                if recorder.adds_header():
                    headers.append((_HEADER, recording.id.encode()))
                message = {**message, "headers": headers}
            else:
                chunks_sent += 1
                if not message.get("more_body"):
                    # More than one chunk and an empty last one is a stream, whose duration has grown.
                    if chunks_sent > 2:
                        recording.changed = True
                    recorder.answered(recording)
                elif chunks_sent == 1:  # A stream may never end.
                    recorder.save(recording)
            await send(message)

        recording.note_route = note_route
        with recorder.running(recording):
            try:
                await self.app(scope, receive_recorded, send_recorded)
            finally:
                if "response" not in recording.state:
                    note_route()
        recorder.close(recording)


def _decoded(headers: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[str, str]]:
    return ((name.decode("latin-1"), value.decode("latin-1")) for name, value in headers)
