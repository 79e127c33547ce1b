"""Outgoing HTTP calls. These clients have no process-wide hook, so one method of each is wrapped."""

from importlib import import_module
from typing import Any
from urllib.parse import urljoin, urlsplit

from manydoor_profiler import Collector, current, trace
from manydoor_profiler._privacy.masking import shape
from manydoor_profiler._recording.folding import add_folded
from manydoor_profiler._recording.tracing import Call, around


def _facts(method: str, url: str, status: int | None) -> dict[str, Any]:
    # Other services take credentials in the user part, the query and even the path.
    parts = urlsplit(url)
    path = parts.path
    if recording := current():
        path = recording.urls.mask_paths(recording.without_secrets(path))
    host = parts.netloc.rpartition("@")[2]
    server = f"{parts.scheme}://{host}"
    return {"text": f"{method} {server}{shape(path)}", "status": status, "target": server}


class Urllib(Collector):
    """Records the calls of `urllib.request`."""

    def install(self) -> None:
        """Trace the method that opens each connection."""

        def describe(response: Any, _handler: Any, _class: Any, request: Any, **_: Any) -> dict[str, Any]:
            return _facts(request.get_method(), request.full_url, getattr(response, "status", None))

        trace(import_module("urllib.request").AbstractHTTPHandler, "do_open", "http", describe, fold=True)


class Urllib3(Collector):
    """Records the calls of urllib3, and so those of requests and botocore."""

    def install(self) -> None:
        """Trace `HTTPConnectionPool.urlopen`."""

        def describe(response: Any, pool: Any, method: str, url: str, *_: Any, **__: Any) -> dict[str, Any]:
            if url.startswith("/"):  # It is a whole URL only on its way to a proxy.
                url = f"{pool.scheme}://{pool.host}:{pool.port}{url}"
            return _facts(method, url, getattr(response, "status", None))

        trace(import_module("urllib3").HTTPConnectionPool, "urlopen", "http", describe, fold=True)


class Httpx(Collector):
    """Records the calls of httpx, sync and async."""

    library = "httpx"

    def install(self) -> None:
        """Trace the two transports that reach the network."""

        def describe(response: Any, _transport: Any, request: Any) -> dict[str, Any]:
            return _facts(request.method, str(request.url), getattr(response, "status_code", None))

        httpx = import_module(self.library)
        trace(httpx.HTTPTransport, "handle_request", "http", describe, fold=True)
        trace(httpx.AsyncHTTPTransport, "handle_async_request", "http", describe, fold=True)


class Httpx2(Httpx):
    """Records the calls of httpx2, which has the same transports as httpx."""

    library = "httpx2"


class Aiohttp(Collector):
    """Records the calls of aiohttp's client. A call and its redirects are one event."""

    def install(self) -> None:
        """Trace the method behind each of a session's requests."""

        def describe(response: Any, session: Any, method: str, url: Any, **_: Any) -> dict[str, Any]:
            url = str(url)
            if base := getattr(session, "_base_url", None):
                url = urljoin(str(base), url)
            return _facts(method.upper(), url, getattr(response, "status", None))

        trace(import_module("aiohttp.client").ClientSession, "_request", "http", describe, fold=True)


class HttpClient(Collector):
    """Records the calls that are made with `http.client` itself, as by httplib2 and `xmlrpc`."""

    def install(self) -> None:
        """Trace the first step of a request, and those in which it may end."""

        def note_start(call: Call) -> None:
            connection, url = call.args[0], call.argument(2, "url")
            if url.startswith("/"):
                scheme = "https" if connection.default_port == 443 else "http"
                url = f"{scheme}://{connection.host}:{connection.port}{url}"
            call.recording.state[self, id(connection)] = call.since, call.argument(1, "method"), url

        def note_end(call: Call) -> None:
            has_ended = call.result is not None or call.error is not None
            if has_ended and (started := call.recording.state.pop((self, id(call.args[0])), None)):
                since, method, url = started
                facts = _facts(method, url, getattr(call.result, "status", None))
                failure = call.failure
                add_folded(
                    call.recording, "http", since=since, important=bool(failure), error=failure, **facts
                )

        connection_class = import_module("http.client").HTTPConnection
        around(connection_class, "putrequest", "http", note_start)
        for method in ("endheaders", "getresponse"):
            around(connection_class, method, "http", note_end)
