"""The middleware for Flask and other WSGI apps."""

from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recorder import CLAIM, HEADER, Project, Recorder, respond
from manydoor_profiler._recording.recording import Recording


class WsgiMiddleware:
    """Record every request of a WSGI app: `app.wsgi_app = WsgiMiddleware(app.wsgi_app)`.

    Args:
        app: The app. Its other attributes stay reachable through the middleware.
        name: Tells this app's profiles from others in the project. By default the Flask app's name.
        project: Where to start looking for the project's configuration. By default the working directory.
    """

    def __init__(self, app: WSGIApplication, *, name: str | None = None, project: Project = None) -> None:
        self.app = app
        self._recorder = Recorder(app, name, project)
        flask_app = getattr(app, "__self__", app)  # Flask's `wsgi_app` is a bound method.
        self._default_name = getattr(flask_app, "name", None)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "app"), name)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Pass a request to the app and record it. The app's errors pass on."""
        recorder = self._recorder
        # At the first request and no sooner, because routes may be added after the app is wrapped.
        recorder.start(self._default_name)
        recording = None if CLAIM in environ else _begin(recorder, environ)
        if recording is None:
            return self.app(environ, start_response)
        environ[CLAIM] = True
        if environ.get("CONTENT_TYPE") and "wsgi.input" in environ:
            environ["wsgi.input"] = _Input(environ["wsgi.input"], recording)

        def start(status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
            with guard("note the response"):
                respond(recording, int(status[:3]), headers)
            if recorder.adds_header():
                headers = [*headers, (HEADER, recording.id)]
            return start_response(status, headers, *exc_info, **named)

        with recorder.running(recording):
            body = self.app(environ, start)
        if _must_pass_unwrapped(body, environ):
            recorder.close(recording)
            return body
        return Body(recorder, recording, body)


def _must_pass_unwrapped(body: Iterable[bytes], environ: WSGIEnvironment) -> bool:
    """Servers take a list's length, and send a file with sendfile. A wrapper would prevent both."""
    file_wrapper = environ.get("wsgi.file_wrapper")
    is_wrapped_file = isinstance(file_wrapper, type) and isinstance(body, file_wrapper)
    return isinstance(body, list | tuple) or is_wrapped_file or hasattr(body, "read")


def _begin(recorder: Recorder, environ: WSGIEnvironment) -> Recording | None:
    path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    # WSGI gives the path's UTF-8 bytes as Latin-1 text.
    return recorder.begin(
        environ.get("REQUEST_METHOD", ""),
        path.encode("latin-1", "replace").decode(errors="replace"),
        environ.get("QUERY_STRING", ""),
        environ.get("REMOTE_ADDR"),
        headers_of(environ),
    )


def headers_of(environ: WSGIEnvironment) -> Iterator[tuple[str, str]]:
    """Yield the request's headers."""
    for key, value in environ.items():
        if key.startswith(("HTTP_", "CONTENT_")) and value:
            yield key.removeprefix("HTTP_").replace("_", "-"), value


class _Input:
    """A request's body, which tells the recording what the app reads from it."""

    def __init__(self, stream: Any, recording: Recording) -> None:
        self._stream = stream
        self._feed = recording.submitted.feed

    def __iter__(self) -> Iterator[bytes]:
        return map(self._feed, self._stream)

    def __getattr__(self, name: str) -> Any:
        method = getattr(object.__getattribute__(self, "_stream"), name)

        def read(*args: Any, **named: Any) -> Any:
            result = method(*args, **named)
            if name == "readinto":  # It fills the caller's buffer, and returns a count.
                self._feed(bytes(args[0][: result or 0]))
            else:
                self._feed(result)
            return result

        return read if name in ("read", "readline", "readinto") else method


class Body:
    """A response body whose chunks are made inside the recording and passed on one by one."""

    def __init__(self, recorder: Recorder, recording: Recording, chunks: Iterable[bytes]) -> None:
        self._recorder = recorder
        self._recording = recording
        self._chunks = chunks

    def __iter__(self) -> Iterator[bytes]:
        recorder, recording = self._recorder, self._recording
        with recorder.running(recording):
            chunks = iter(self._chunks)
        count = 0
        while True:
            with recorder.running(recording):
                chunk = next(chunks, None)
            if chunk is None:
                break
            # Saved before the first chunk leaves: it is often the only one, and a stream may never end.
            if count == 0:
                recorder.save(recording)
            count += 1
            yield chunk
        if count > 1:  # A stream's duration has grown since it was saved.
            recording.changed = True
        recorder.answered(recording)

    def close(self) -> None:
        """Close the app's body, as WSGI requires, and end the recording. The app's errors pass on."""
        with self._recorder.running(self._recording):
            if hasattr(self._chunks, "close"):
                self._chunks.close()
        self._recorder.close(self._recording)
