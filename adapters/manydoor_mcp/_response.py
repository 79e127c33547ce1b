"""The HTTP response to one call: a JSON body, or a stream of events if more than the result must be sent."""

import asyncio
from collections.abc import Callable

from starlette.types import Receive, Send

from manydoor_mcp._dispatcher import Params
from manydoor_mcp._encoding import encode_json
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import CallOptions, NoBackChannelError

_QUICK_SECONDS = 0.05  # A call that ends sooner is not worth a task that watches its connection.
_PING_SECONDS = 15  # A proxy may close a connection that is silent for much longer.
_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
)


class CallResponse:
    """Make it as the call starts, and `close` it however that ends.

    Args:
        receive: ASGI's, after the body has been read.
        send: ASGI's.
        on_hang_up: Called if the client closes the connection.
        is_legacy: The client is used to getting the headers before the result.
    """

    _is_streaming = False
    _watching: asyncio.Task[None] | None = None

    def __init__(
        self, receive: Receive, send: Send, on_hang_up: Callable[[], None] | None, *, is_legacy: bool
    ) -> None:
        self._receive = receive
        self._send = send
        self._on_hang_up = on_hang_up
        self._is_legacy = is_legacy
        self._sending = asyncio.Lock()
        self._timer = asyncio.get_running_loop().call_later(_QUICK_SECONDS, self._start_watching)
        self.headers: list[tuple[bytes, bytes]] = []
        """Sent beside those that describe the body."""

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        """Send a notification, which makes the response a stream."""
        await self._stream(_event(encode_json({"jsonrpc": "2.0", "method": method, "params": params or {}})))

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        """Refuse to send a request to the client.

        Raises:
            NoBackChannelError: Always, since no answer could come back.
        """
        raise NoBackChannelError(method)

    async def finish(self, message: bytes) -> None:
        """Send the JSON-RPC response, and end."""
        if self._watching:
            async with self._sending:  # It may be in the middle of starting the stream.
                self._watching.cancel()
        self._timer.cancel()
        if self._is_streaming:
            message = _event(message)
        else:
            await self._start(
                (b"content-type", b"application/json"), (b"content-length", b"%d" % len(message))
            )
        await self._send({"type": "http.response.body", "body": message})

    def close(self) -> None:
        """Stop watching the connection."""
        self._timer.cancel()
        if self._watching:
            self._watching.cancel()

    def _start_watching(self) -> None:
        self._watching = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        if self._is_legacy:
            await self._stream(b"")
        while not await self._hangs_up_within(_PING_SECONDS):
            await self._stream(b": ping\r\n\r\n")
        if self._on_hang_up:
            self._on_hang_up()

    async def _hangs_up_within(self, seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                while (await self._receive())["type"] != "http.disconnect":
                    pass
        except TimeoutError:
            return False
        return True

    async def _stream(self, chunk: bytes) -> None:
        async with self._sending:
            if not self._is_streaming:
                self._is_streaming = True
                await self._start(*_STREAM_HEADERS)
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _start(self, *headers: tuple[bytes, bytes]) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": [*headers, *self.headers]})


def _event(message: bytes) -> bytes:
    return b"event: message\r\ndata: %b\r\n\r\n" % message
