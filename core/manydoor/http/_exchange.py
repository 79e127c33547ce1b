"""One request and its response, and the room that they take of `limits.bytes_in_flight`."""

from collections.abc import Awaitable, Callable

from starlette.types import Message, Send

from manydoor._model.budget import LARGE_BYTES, Hold

EXCHANGE = "manydoor.exchange"
"""The key of the `Exchange` in an ASGI scope."""

_PIECE_BYTES = 256 * 1024


class Exchange:
    """Keeps a request's room until the client has read the response.

    Args:
        send: The server's own.
        is_last: Says whether the response must close its connection.
    """

    hold: Hold | None = None
    """Set once the caller is admitted."""

    def __init__(self, send: Send, is_last: Callable[[], bool]) -> None:
        self._is_last = is_last
        self._send = send

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's `send`. With a large body, it returns only when nearly all of that has left the process."""
        if message["type"] == "http.response.start" and self._is_last():
            headers = [header for header in message.get("headers", ()) if header[0].lower() != b"connection"]
            message = {**message, "headers": [*headers, (b"connection", b"close")]}
        elif len(message.get("body", b"")) > LARGE_BYTES:
            return self._send_in_pieces(message)
        return self._send(message)

    def close(self) -> None:
        """Give the room back."""
        if self.hold:
            self.hold.close()

    async def _send_in_pieces(self, message: Message) -> None:
        """A server buffers all that it is given at once, but takes no more until that has been sent."""
        body = message["body"]
        if self.hold:
            self.hold.resize(max(self.hold.size, len(body)))
        for start in range(0, len(body), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            more_body = end < len(body) or message.get("more_body", False)
            await self._send({**message, "body": body[start:end], "more_body": more_body})
