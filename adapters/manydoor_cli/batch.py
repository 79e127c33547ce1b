"""`tools batch`: JSON lines in, JSON lines out."""

import asyncio
import json
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from manydoor import Channel, Failure, parse_json, too_large
from manydoor.doors import STATUS, Limits, LineSplitter, Overlong, error_json, reply_json
from manydoor_cli.session import EXIT_WAIT_AFTER_FAILURE, Session, trace_context

_KEYS = ("name", "arguments", "id")
_FORM = 'A line is {"name": TOOL, "arguments": {...}}.'
_BOM_AND_SPACE = b"\xef\xbb\xbf \t\r\n"
_CHUNK_BYTES = 64 * 1024
_LONGEST_QUOTED_KEY = 200


def run_batch(session: Session, file: BinaryIO, timeout: float | None) -> int:
    """Answer each line of `file` as it arrives. Returns the exit status of the first failure, or 0.

    Raises `Failure` if plugin state did not close, and `OSError` if the file cannot be read.
    """
    batch = _Batch(session, file, timeout)
    # One document, yet written as the answers come, so that a long batch holds none in memory.
    if session.json:
        session.write('{"results":[')
    try:
        status = session.run(batch.answer_all)
    finally:
        if session.json:
            session.write("]}")
    if status:
        session.exit_wait = EXIT_WAIT_AFTER_FAILURE
    return status


class _Batch:
    def __init__(self, session: Session, file: BinaryIO, timeout: float | None) -> None:
        self._session = session
        self._gateway = session.gateway
        self._host = session.host
        self._limits = self._host.config.limits
        self._lines = enumerate(_read_lines(file, self._limits), 1)
        self._channel = Channel(timeout=timeout, trace=trace_context(), credentials=session.credentials)
        self._status = 0

    async def answer_all(self, stopping: asyncio.Event) -> int:
        """Answer until the lines end or `stopping` is set, and return the exit status."""
        stopped = asyncio.ensure_future(stopping.wait())
        separator = ""
        while not stopping.is_set():
            reading = asyncio.ensure_future(self._host.in_thread(next, self._lines, None))
            await asyncio.wait([reading, stopped], return_when=asyncio.FIRST_COMPLETED)
            numbered_line = reading.result() if reading.done() else None
            if numbered_line is None:
                reading.cancel()
                break
            number, line = numbered_line
            if _is_blank(line):
                continue
            self._session.write(separator + await self._answer(number, line))
            separator = "," if self._session.json else ""
        stopped.cancel()
        return STATUS["cancelled"].exit if stopping.is_set() else self._status

    async def _answer(self, number: int, line: bytes | Overlong) -> str:
        labels: dict[str, Any] = {}
        try:
            call = _parse_object(line, self._limits)
            if "id" in call:
                labels["id"] = call["id"]
            self._check_keys(call)
            arguments = {} if call.get("arguments") is None else call["arguments"]
            reply = await self._gateway.request("tool", call["name"], arguments, self._channel)
            return reply_json(reply, **labels)
        except Failure as failure:
            self._status = self._status or STATUS[failure.code].exit
            return json.dumps(error_json(failure) | labels | {"line": number}, separators=(",", ":"))

    def _check_keys(self, call: dict[str, Any]) -> None:
        has_name = isinstance(call.get("name"), str)
        unknown_keys = [key for key in call if key not in _KEYS]
        if unknown_keys:
            failure = _unknown_key(unknown_keys[0])
            if has_name:
                self._gateway.record_refusal("tool", call["name"], failure, self._channel)
            raise failure
        if not has_name:
            raise Failure(f"The call has no name. {_FORM}", "invalid_argument")


def _read_lines(file: BinaryIO, limits: Limits) -> Iterator[bytes | Overlong]:
    splitter = LineSplitter(limits.message_bytes)
    # `os.read` returns what has arrived, whereas `file.read` would wait for a whole chunk.
    while chunk := os.read(file.fileno(), _CHUNK_BYTES):
        yield from splitter.feed(chunk)
    yield from splitter.finish()


def _is_blank(line: bytes | Overlong) -> bool:
    return isinstance(line, bytes) and not line.strip(_BOM_AND_SPACE)


def _parse_object(line: bytes | Overlong, limits: Limits) -> dict[str, Any]:
    if isinstance(line, Overlong):
        raise too_large("request", limits)
    is_utf_16_or_32 = b"\0" in line[:4]
    if is_utf_16_or_32 or not line.lstrip(_BOM_AND_SPACE).startswith(b"{"):
        raise Failure(f"Write UTF-8, with one call a line. {_FORM}", "invalid_argument")
    call: dict[str, Any] = parse_json(line, limits)
    return call


def _unknown_key(key: str) -> Failure:
    from manydoor.toolkit import suggest

    hint = suggest(key, _KEYS) or f" {_FORM}"
    return Failure(f"{key[:_LONGEST_QUOTED_KEY]} is unknown.{hint}", "invalid_argument")
