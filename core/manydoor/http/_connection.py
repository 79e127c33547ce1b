"""One HTTP connection: uvicorn's protocol, with the bounds that uvicorn leaves out."""

import asyncio
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from manydoor.access import certificate_name
from manydoor.http._requests import CERTIFICATE

# Both of uvicorn's protocols have the members that are used here. httptools is the faster.
if TYPE_CHECKING or find_spec("httptools"):
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol as _Protocol
else:
    from uvicorn.protocols.http.h11_impl import H11Protocol as _Protocol

MOST_HEADER_BYTES = 64 * 1024

CHECKS_PER_SILENCE = 4
"""How often `check` is to be called within `limits.silence_seconds`.

Checks are counted in place of seconds, so that a client is not blamed for the time that the loop was blocked.
"""

# A stream has no length, and its client must get the head at once.
_HEAD_BEFORE_WHOLE_BODY = re.compile(rb"HTTP/1\.1 200 .*\ncontent-length: [1-9]", re.DOTALL)
_MOST_EARNED_CHECKS = 6 * CHECKS_PER_SILENCE
_LEAST_BODY_BYTES = 16 * 1024  # In each `limits.silence_seconds`. A slower body is a trickle.


class _HeadWithBody:
    """The transport of one response, which sends a successful one's head together with its body.

    Uvicorn writes them apart. The second packet costs a tenth of a short call, and wakes the client twice.
    """

    _is_first_write = True
    _head = b""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def write(self, data: bytes) -> None:
        is_head, self._is_first_write = self._is_first_write, False
        if is_head and _HEAD_BEFORE_WHOLE_BODY.match(data):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(_Protocol):
    """Passes the client's certificate on, bounds a request's headers, and notices a client that stalls."""

    on_lost: Callable[[], None] | None = None
    """Called when the connection has closed."""
    _unparsed_bytes = 0
    _body_bytes = 0
    """What has come since the body last made progress."""
    _owes_headers = True
    """Whether the client has begun a request, or a connection, and has not finished the headers."""
    _stalled_checks = 0
    _earned_checks = 0
    """One for each piece of the response that was read. A client that limits its rate reads in bursts."""

    @property
    def is_idle(self) -> bool:
        """Whether it can be closed without cutting a response off."""
        return not self._is_answering and not self.transport.get_write_buffer_size()

    def check(self, *, others_wait: bool) -> None:
        """Close the connection if the client has kept the server waiting for too long.

        Args:
            others_wait: Whether any message waits for room, so that no client may take a longer pause.
        """
        if not self._waits_for_client():
            self._stalled_checks = 0
        elif self._earned_checks and self.flow.write_paused and not others_wait:
            self._earned_checks -= 1
        else:
            self._stalled_checks += 1
        if self._stalled_checks > CHECKS_PER_SILENCE:
            self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Note who the client's certificate says that it is."""
        super().connection_made(transport)
        self.app_state[CERTIFICATE] = certificate_name(transport.get_extra_info("peercert"))

    def connection_lost(self, exc: Exception | None) -> None:
        """Call `on_lost`."""
        super().connection_lost(exc)
        if self.on_lost:
            self.on_lost()

    def data_received(self, data: bytes) -> None:
        """Parse what has come, and note whether it is progress."""
        cycle, was_answering = self.cycle, self._is_answering
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self.cycle is not cycle:
            self._owes_headers = False
            if self.cycle.scope["method"] == "POST":
                self.cycle.transport = _HeadWithBody(self.transport)  # type: ignore[assignment]
            self._earned_checks = 0
            self._note_progress()
        elif not was_answering:  # This is part of some headers, or the rest of a body that was refused.
            self._owes_headers = True
        elif self.cycle.more_body:
            self._body_bytes += len(data)
            if self._body_bytes >= _LEAST_BODY_BYTES:
                self._note_progress()
        self._bound_headers()

    def resume_writing(self) -> None:
        """Note that the client has read some of its response."""
        self._note_progress()
        self._earned_checks = min(self._earned_checks + 1, _MOST_EARNED_CHECKS)
        super().resume_writing()

    def on_body(self, body: bytes) -> None:
        """Take a piece of a body from httptools."""
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        """Take the end of a request from httptools."""
        self._unparsed_bytes = 0
        super().on_message_complete()

    @property
    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _bound_headers(self) -> None:
        """Unlike h11, httptools keeps headers or a trailer of any size, before any token is checked."""
        uses_httptools = hasattr(self, "parser")
        if self._unparsed_bytes > MOST_HEADER_BYTES and uses_httptools and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {MOST_HEADER_BYTES} bytes.")

    def _note_progress(self) -> None:
        self._stalled_checks = self._body_bytes = 0

    def _waits_for_client(self) -> bool:
        # A transport that is closing stays open until the client has read the rest.
        if self._owes_headers or self.flow.write_paused or self.transport.is_closing():
            return True
        if not self._is_answering or not self.cycle.more_body:
            return False
        is_held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return not is_held_back
