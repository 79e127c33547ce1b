"""The transport to a server at a URL: the SDK's own, over a client that limits what it reads."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from manydoor.doors import Host
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import Mount
from manydoor_mounts._stand_ins import without_stand_ins
from manydoor_mounts._streams import Status, Streams, message_limit, warn_too_long

_SESSION_HEADER = "mcp-session-id"
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_REFUSED = (401, 403)
_SESSION_FORGOTTEN = (400, 404)  # The specification says 404, and many servers say 400.
# Sooner than servers close idle connections, since a call that is cut by that cannot be repeated.
_KEEPALIVE_SECONDS = 1

_log = logging.getLogger("manydoor")


@asynccontextmanager
async def open_http(name: str, mount: Mount, app: Host, status: Status) -> AsyncIterator[Any]:
    """Yield the streams to the mount's URL. Raises `Failure` if a variable that it needs is not set."""
    url = httpx2.URL(expand_variables(mount.url))
    limit = message_limit(app)

    async def note_status(response: httpx2.Response) -> None:
        if response.status_code in _REFUSED:
            _log.warning("%s answered HTTP %d. Check mounts.%s.headers.", name, response.status_code, name)
        if _SESSION_HEADER in response.headers:
            status.stateful = True
        was_in_session = response.request.method == "POST" and _SESSION_HEADER in response.request.headers
        if was_in_session and response.status_code in _SESSION_FORGOTTEN:
            status.lost = True

    client = _LimitedClient(
        name,
        limit,
        headers={key: value.strip() for key, value in expand_variables(mount.headers).items()},
        timeout=None,
        limits=httpx2.Limits(keepalive_expiry=_KEEPALIVE_SECONDS),
        trust_env=url.host not in _LOOPBACK_HOSTS,
        event_hooks={"response": [note_status]},
    )
    transport = streamable_http_client(
        str(url), http_client=client, max_sse_event_size=limit, keep_open_on_network_error=True
    )
    async with client, transport as (read, write):
        yield Streams(name, aiter(read), write.send), write


class _LimitedClient(httpx2.AsyncClient):
    """The SDK limits each event of a stream, but reads any other body whole. This limits those bodies."""

    def __init__(self, name: str, limit: int, **options: Any) -> None:
        super().__init__(**options)
        self._name = name
        self._limit = limit

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send a request. Reading its response raises `httpx2.ReadError` once that passes the limit."""
        response = await super().send(await _with_true_arguments(request), **options)
        if _is_read_as_events(response):
            return response
        headers = response.headers.copy()
        headers.pop("content-encoding", None)  # The body comes decompressed.
        body = _LimitedBody(self._name, response, self._limit)
        limited = httpx2.Response(
            response.status_code, headers=headers, stream=body, request=response.request
        )
        limited.next_request = response.next_request
        return limited


class _LimitedBody(httpx2.AsyncByteStream):
    """A response's body, counted after decompression, since a small one can expand to any size."""

    def __init__(self, name: str, response: httpx2.Response, limit: int) -> None:
        self._name = name
        self._response = response
        self._limit = limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                size += len(chunk)
                if size > self._limit:
                    warn_too_long(self._name)
                    raise httpx2.ReadError("The answer is too long.")
                yield chunk

    async def aclose(self) -> None:
        """Release the connection."""
        await self._response.aclose()


async def _with_true_arguments(request: httpx2.Request) -> httpx2.Request:
    given = await request.aread()
    body = without_stand_ins(given)
    if body is given:
        return request
    headers = request.headers.copy()
    headers["content-length"] = str(len(body))
    return httpx2.Request(
        request.method, request.url, headers=headers, content=body, extensions=request.extensions
    )


def _is_read_as_events(response: httpx2.Response) -> bool:
    is_event_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    return is_event_stream and response.is_success and response.request.method != "DELETE"
