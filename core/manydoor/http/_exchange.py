"""One request and its response, and the room that they take of `limits.bytes_in_flight`."""

from collections.abc import Awaitable

from starlette.types import Message, Send

from manydoor._model.budget import LARGE_BYTES, Hold

EXCHANGE = "manydoor.exchange"
"""The key of the `Exchange` in an ASGI scope."""

_PIECE_BYTES = 256 * 1024


class Exchange:
    """Keeps a request's room until the client has read the response."""

    hold: Hold | None = None
    """Set once the caller is admitted."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's `send`. With a large body, it returns only when nearly all of that has left the process."""
        if len(message.get("body", b"")) > LARGE_BYTES:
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
