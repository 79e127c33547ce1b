"""Outgoing HTTP calls. These clients have no process-wide hook, so one method of each is wrapped."""

from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from manydoor_profiler import Collector, current, trace
from manydoor_profiler._privacy.masking import shape


def _facts(method: str, url: str, status: int | None) -> dict[str, Any]:
    # Other services take credentials in the user part, the query and even the path.
    parts = urlsplit(url)
    path = parts.path
    if recording := current():
        path = recording.urls.mask_paths(recording.without_secrets(path))
    host = parts.netloc.rpartition("@")[2]
    return {"text": f"{method} {parts.scheme}://{host}{shape(path)}", "status": status}


class Urllib(Collector):
    """Records the calls of `urllib.request`."""

    def install(self) -> None:
        """Trace the method that opens each connection."""

        def describe(response: Any, _handler: Any, _class: Any, request: Any, **_: Any) -> dict[str, Any]:
            return _facts(request.get_method(), request.full_url, getattr(response, "status", None))

        trace(import_module("urllib.request").AbstractHTTPHandler, "do_open", "http", describe)


class Urllib3(Collector):
    """Records the calls of urllib3, and so those of requests and botocore."""

    def install(self) -> None:
        """Trace `HTTPConnectionPool.urlopen`."""

        def describe(response: Any, pool: Any, method: str, url: str, *_: Any, **__: Any) -> dict[str, Any]:
            if url.startswith("/"):  # It is a whole URL only on its way to a proxy.
                url = f"{pool.scheme}://{pool.host}:{pool.port}{url}"
            return _facts(method, url, getattr(response, "status", None))

        trace(import_module("urllib3").HTTPConnectionPool, "urlopen", "http", describe)


class Httpx(Collector):
    """Records the calls of httpx, sync and async."""

    library = "httpx"

    def install(self) -> None:
        """Trace the two transports that reach the network."""

        def describe(response: Any, _transport: Any, request: Any) -> dict[str, Any]:
            return _facts(request.method, str(request.url), getattr(response, "status_code", None))

        httpx = import_module(self.library)
        trace(httpx.HTTPTransport, "handle_request", "http", describe)
        trace(httpx.AsyncHTTPTransport, "handle_async_request", "http", describe)


class Httpx2(Httpx):
    """Records the calls of httpx2, which has the same transports as httpx."""

    library = "httpx2"
