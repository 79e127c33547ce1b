"""`tools batch`: JSON lines in, JSON lines out."""

import asyncio
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from manydoor import Channel, Failure, parse_json, too_large
from manydoor.doors import STATUS, Limits
from manydoor.hosting import run
from manydoor.toolkit import suggest
from manydoor_cli.console import error_json
from manydoor_cli.replies import reply_json
from manydoor_cli.session import Session, trace_context

_KEYS = ("name", "arguments", "id")
_FORM = 'A line is {"name": TOOL, "arguments": {...}}.'
_BLANK = b"\xef\xbb\xbf \t\r\n"


def run_batch(session: Session, file: BinaryIO, timeout: float | None) -> int:
    """Answer each line of `file` in order. Returns the exit status of the first failure, or 0."""
    app, gateway = session.app, session.gateway
    lines = enumerate(_lines(file, app.config.limits), 1)
    channel = Channel(timeout=timeout, trace=trace_context())
    status = answered = 0

    async def answer(number: int, line: bytes | None) -> str:
        nonlocal status
        label: dict[str, Any] = {}
        try:
            call = _read_call(line, app.config.limits)
            label = {"id": call["id"]} if "id" in call else {}
            reply = await gateway.request("tool", call["name"], call.get("arguments") or {}, channel)
            return reply_json(reply, **label)
        except Failure as failure:
            status = status or STATUS[failure.code].exit
            return json.dumps(error_json(failure) | label | {"line": number}, separators=(",", ":"))

    async def main(stopping: asyncio.Event) -> None:
        nonlocal status, answered
        stopped = asyncio.ensure_future(stopping.wait())
        while not stopping.is_set():
            reading = asyncio.ensure_future(app.in_thread(next, lines, None))
            await asyncio.wait([reading, stopped], return_when=asyncio.FIRST_COMPLETED)
            if not reading.done() or (item := reading.result()) is None:
                reading.cancel()
                break
            if item[1] is None or item[1].strip(_BLANK):
                separator = "," if session.json and answered else ""
                session.write(separator + await answer(*item))
                answered += 1
        status = STATUS["cancelled"].exit if stopping.is_set() else status
        stopped.cancel()

    # One document, yet written as the answers come, so that a long batch holds none in memory.
    if session.json:
        session.write('{"results":[')
    try:
        run(app, main)
    except Failure:  # State did not close.
        session.exit_wait = 1
        raise
    finally:
        if session.json:
            session.write("]}")
    if status:
        session.exit_wait = 1
    return status


def _lines(file: BinaryIO, limits: Limits) -> Iterator[bytes | None]:
    """Yield each line, or None for one that is too long to hold."""
    while line := file.readline(limits.message_bytes + 2):
        if len(line) < limits.message_bytes + 2 or line.endswith(b"\n"):
            yield line.rstrip(b"\r\n")
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(1 << 20)
        yield None


def _read_call(line: bytes | None, limits: Limits) -> dict[str, Any]:
    if line is None:
        raise too_large("request", limits)
    if not line.lstrip(_BLANK).startswith(b"{") or b"\0" in line[:4]:
        raise Failure(f"Write UTF-8, with one call a line. {_FORM}", "invalid_argument")
    call: dict[str, Any] = parse_json(line, limits)
    for key in call.keys() - set(_KEYS):
        raise Failure(f"{key[:200]} is unknown.{suggest(key, _KEYS) or f' {_FORM}'}", "invalid_argument")
    if not isinstance(call.get("name"), str):
        raise Failure(f"The call has no name. {_FORM}", "invalid_argument")
    return call
