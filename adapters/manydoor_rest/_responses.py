"""Sends one response: a JSON document, or a line for each event and then the outcome."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.types import Send

from manydoor.doors import Level
from manydoor_rest._wire import JSON, NDJSON

_JSON_TYPE = (b"content-type", JSON.encode())
_NDJSON = NDJSON.encode()
_NDJSON_TYPE = (b"content-type", _NDJSON)
_UNBUFFERED = (b"x-accel-buffering", b"no")  # Otherwise nginx holds the events back.


def to_line(document: Any) -> bytes:
    """A JSON document as one line of UTF-8."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


class Responder:
    """The response to one request, whose Accept header is `accept`.

    A stream starts with its first event, so a call that fails before that still has its own status.
    Each event is an object whose one key names its kind, and a client skips the kinds that it does not know.
    """

    _has_started = False

    def __init__(self, accept: bytes, send: Send) -> None:
        self._send = send
        self.streams = _NDJSON in accept.lower()
        """Whether the client wants the events."""

    async def progress(self, done: float, total: float | None, message: str | None) -> None:
        """`Channel.progress`."""
        total = None if total is None else float(total)  # A tool may report in any type of number.
        await self._send_event({"progress": {"done": float(done), "total": total, "message": message}})

    async def log(self, level: Level, message: str) -> None:
        """`Channel.log`."""
        await self._send_event({"log": {"level": level, "message": message}})

    async def finish(self, line: bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        """Send the outcome. If a stream has started, it is too late for `status` and `headers`."""
        if not self._has_started:
            fields = [_NDJSON_TYPE if self.streams else _JSON_TYPE, (b"content-length", b"%d" % len(line))]
            if headers:
                fields += [(name.encode(), value.encode()) for name, value in headers.items()]
            await self._send({"type": "http.response.start", "status": status, "headers": fields})
        await self._send({"type": "http.response.body", "body": line})

    async def _send_event(self, event: dict[str, Any]) -> None:
        await self.send_lines(to_line(event))

    async def send_lines(self, lines: bytes) -> None:
        """Send events, and wait while the client is behind."""
        if not self._has_started:
            self._has_started = True
            fields = [_NDJSON_TYPE, _UNBUFFERED]
            await self._send({"type": "http.response.start", "status": 200, "headers": fields})
        await self._send({"type": "http.response.body", "body": lines, "more_body": True})
