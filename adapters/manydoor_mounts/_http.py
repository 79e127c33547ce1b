"""The transport to a server at a URL: the SDK's own, over a client that limits what it reads."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from manydoor.doors import Host
from manydoor.toolkit import expand_variables
from manydoor_mounts._authorizing import Authorizer
from manydoor_mounts._config import Mount
from manydoor_mounts._credentials import fill_credentials
from manydoor_mounts._headers import is_loopback, upstream_headers, without_rival_password
from manydoor_mounts._stand_ins import HeldResults, without_stand_ins
from manydoor_mounts._streams import Status, Streams, message_limit, warn_too_long

_SESSION_HEADER = "mcp-session-id"
_DATA_FIELD = b"data:"
_SESSION_FORGOTTEN = (400, 404)  # The specification says 404, and many servers say 400.
# Sooner than servers close idle connections, since a call that is cut by that cannot be repeated.
_KEEPALIVE_SECONDS = 1


@asynccontextmanager
async def open_http(
    name: str, mount: Mount, app: Host, status: Status, credentials: Mapping[str, str]
) -> AsyncIterator[Any]:
    """Yield the streams to the mount's URL, whose requests carry a caller's `credentials` if there are any.

    Raises:
        Failure: A variable that it needs is not set.
    """
    filled = fill_credentials(name, mount.credentials, credentials) if credentials else {}
    url = without_rival_password(httpx2.URL(expand_variables(mount.url)), filled)
    limit = message_limit(app)

    async def note_status(response: httpx2.Response) -> None:
        if _SESSION_HEADER in response.headers:
            status.stateful = True
        was_in_session = response.request.method == "POST" and _SESSION_HEADER in response.request.headers
        if was_in_session and response.status_code in _SESSION_FORGOTTEN:
            status.lost = True

    client = _LimitedClient(
        name,
        limit,
        Authorizer(name, mount, app, filled),
        headers=upstream_headers(mount, filled),
        timeout=None,
        limits=httpx2.Limits(keepalive_expiry=_KEEPALIVE_SECONDS),
        trust_env=not is_loopback(str(url)),
        event_hooks={"response": [note_status]},
    )
    transport = streamable_http_client(
        str(url), http_client=client, max_sse_event_size=limit, keep_open_on_network_error=True
    )
    async with client, transport as (read, write):
        yield Streams(name, client.held.restore(aiter(read)), write.send), write


class _LimitedClient(httpx2.AsyncClient):
    """The SDK limits each event of a stream, but reads any other body whole. This limits those bodies.

    The SDK would also parse a large result on the event loop, so that is `held` instead.
    """

    def __init__(self, name: str, limit: int, authorizer: Authorizer, **options: Any) -> None:
        super().__init__(**options)
        self._name = name
        self._limit = limit
        self._authorizer = authorizer
        self.held = HeldResults()

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Send a request. Reading its response raises `httpx2.ReadError` once that passes the limit."""
        request = await _with_true_arguments(request)
        response = await self._authorizer.send(request, partial(super().send, **options))
        headers = response.headers.copy()
        headers.pop("content-encoding", None)  # The body comes decompressed.
        read = self._read_events if _is_read_as_events(response) else self._read_whole
        body = _Body(read(response), response)
        limited = httpx2.Response(
            response.status_code, headers=headers, stream=body, request=response.request
        )
        limited.next_request = response.next_request
        return limited

    async def _read_whole(self, response: httpx2.Response) -> AsyncGenerator[bytes]:
        """Yield the body in one piece.

        Raises:
            httpx2.ReadError: It is past the limit once decompressed. A small one can expand to any size.
        """
        body = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > self._limit:
                    warn_too_long(self._name)
                    raise httpx2.ReadError("The answer is too long.")
        yield await self.held.hold(bytes(body))

    async def _read_events(self, response: httpx2.Response) -> AsyncGenerator[bytes]:
        """Pass whole lines on. One that is past the limit goes on unfinished, for the SDK to refuse."""
        unfinished = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                for piece in chunk.splitlines(keepends=True):
                    unfinished += piece
                    is_too_long = len(unfinished) > self._limit
                    if is_too_long or piece.endswith((b"\n", b"\r")):
                        line, unfinished = bytes(unfinished), bytearray()
                        yield line if is_too_long else await self._with_result_held(line)
        yield bytes(unfinished)

    async def _with_result_held(self, line: bytes) -> bytes:
        if not line.startswith(_DATA_FIELD):
            return line
        data = line.removeprefix(_DATA_FIELD).rstrip(b"\r\n")
        ending = line[len(_DATA_FIELD) + len(data) :]
        return _DATA_FIELD + await self.held.hold(data) + ending


class _Body(httpx2.AsyncByteStream):
    """The chunks that are made of a response's body."""

    def __init__(self, chunks: AsyncGenerator[bytes], response: httpx2.Response) -> None:
        self._chunks = chunks
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks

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
