"""Read many logs as one, newest entry first."""

import heapq
import time
from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import UTC
from typing import BinaryIO, NamedTuple

from manydoor import Context, Failure
from manydoor_logs import blocks
from manydoor_logs.cursors import Position, read_cursor, write_cursor
from manydoor_logs.files import LogFile
from manydoor_logs.parsing import Parser
from manydoor_logs.query import Query
from manydoor_logs.records import Record

SECONDS = 15.0
MAX_LOGS = 100  # Each takes an open file, a block of memory and a part of the cursor.
_TAIL_BYTES = 16 << 10
_LONGEST_WORD = 16 << 10
_DISORDER_SECONDS = 5.0  # By how much several writers may be out of step in one file.
_DAY_SECONDS = 86400
_END_OF_FILE = 1 << 62
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Match(NamedTuple):
    """An entry that passes a query, and the offset at which it begins in its file."""

    file: LogFile
    offset: int
    record: Record


class _Step(NamedTuple):
    """How far one log has been read: nothing newer than `when` is left. It has a record if it is a match."""

    when: float
    log: str
    file: LogFile
    offset: int
    record: Record | None = None


class Scan:
    """One call's pass over the logs. What it cannot read, it describes in `notes`."""

    def __init__(
        self, logs: dict[str, list[LogFile]], parser: Parser, ctx: Context, notes: list[str]
    ) -> None:
        self._logs = logs
        self._parser = parser
        self._ctx = ctx
        self._notes = notes
        self._unread: dict[str, Position] = {}
        self._parser_by_log: dict[str, Parser] = {}
        self._deadline = time.monotonic() + SECONDS

    def matches(self, query: Query, chosen: set[LogFile], cursor: str | None) -> Generator[Match, None, None]:
        """Yield the matches in the chosen files, newest first, until they or the time run out.

        A match counts as read, for `cursor()`, once the next one is asked for.

        Raises:
            Failure: The cursor is malformed, the regex took too long or the call was cancelled.
        """
        wanted = {file for file in chosen if file.stat.st_size}
        if cursor:
            self._unread = read_cursor(cursor, self._logs, self._parser, self._notes)
        else:
            self._unread = self._newest_positions(wanted)
        with ExitStack() as stack:
            streams = [
                stack.enter_context(closing(self._scan_log(log, position, wanted, query)))
                for log, position in self._unread.items()
            ]
            for step in heapq.merge(*streams, key=lambda step: -step.when):
                if step.record:
                    yield Match(step.file, step.offset, step.record)
                position = Position(step.file, step.offset)
                has_advanced = self._unread[step.log] != position
                self._unread[step.log] = position
                if self._ctx.cancelled:
                    raise Failure("The call was cancelled.", code="cancelled")
                # A call that stopped without advancing would hand back the cursor that it was given.
                if has_advanced and time.monotonic() > self._deadline:
                    self._notes.append(f"Stopped after {SECONDS:g} s; older entries were not read.")
                    return

    def cursor(self) -> str | None:
        """Return the cursor for what `matches` has not read, or None if it read everything."""
        return write_cursor(self._unread, self._parser)

    def read(self, file: LogFile, handle: BinaryIO, block: blocks.Block) -> bytes:
        """Return a block's bytes. A line that is too long is cut, and a note says so.

        Raises:
            OSError: The file cannot be read.
        """
        size = block.end - block.start
        handle.seek(block.start)
        data = handle.read(min(size, blocks.MAX_BLOCK))
        if size <= blocks.MAX_BLOCK:
            return data
        line_start = block.start + data.rfind(b"\n") + 1
        self._notes.append(
            f"{file.name} has a line of over 4 MB at {line_start}; the rest of it was not read."
        )
        # Half a secret is not recognised, so the word that was cut goes too.
        return data[: max(data.rfind(b" "), data.rfind(b","), len(data) - _LONGEST_WORD)]

    def _newest_positions(self, wanted: set[LogFile]) -> dict[str, Position]:
        positions = {}
        for log, files in self._logs.items():
            if newest := next((file for file in files if file in wanted), None):
                positions[log] = Position(newest, _END_OF_FILE if newest.compressed else newest.stat.st_size)
        excess = len(positions) - MAX_LOGS
        if excess <= 0:
            return positions
        self._notes.append(f"The {excess} logs written longest ago were not read; choose them with `file`.")
        oldest_first = sorted(positions, key=lambda log: positions[log].file.stat.st_mtime)
        return {log: positions[log] for log in oldest_first[excess:]}

    def _scan_log(
        self, log: str, start: Position, wanted: set[LogFile], query: Query
    ) -> Generator[_Step, None, None]:
        parser = self._parser_by_log[log] = self._choose_parser(log)
        rotations = self._logs[log]
        older = rotations[rotations.index(start.file) + 1 :]
        positions = [start, *(Position(file, _END_OF_FILE) for file in older if file in wanted)]
        for file, before in positions:
            # Decompressing is slow, so a gzip's age is judged by its date, with a day's doubt about zones.
            is_too_old = file.compressed and file.stat.st_mtime + _DAY_SECONDS < query.since
            if before == 0 or is_too_old:
                continue
            try:
                yield _Step(_last_time(file, parser) or file.stat.st_mtime, log, file, before)
                yield from self._scan_file(log, file, before, query, is_first=file is start.file)
            except OSError as error:
                self._notes.append(f"{file.name} could not be read: {error.strerror}.")
        del self._unread[log]

    def _scan_file(
        self, log: str, file: LogFile, before: int, query: Query, *, is_first: bool
    ) -> Iterator[_Step]:
        parser = self._parser_by_log[log]
        began = time.monotonic()
        with file.open() as (handle, size, problem):
            # Decompressing the first file is not timed, or a cursor into a large gzip would never advance.
            if is_first:
                self._deadline += time.monotonic() - began
            handle.seek(0)
            if handle.read(2) in _UTF16_MARKS:
                problem, size = "is UTF-16, and was not read; write or save it as UTF-8", 0
            if problem:
                self._notes.append(f"{file.name} {problem}.")
            when = _last_time(file, parser) or file.stat.st_mtime
            next_block_time = None
            for block in blocks.backwards(handle, size, before, parser):
                block_time = parser.time(block.first_line)
                is_undated_but_recent = not block_time and when >= query.since
                if is_undated_but_recent or _may_overlap(block_time, next_block_time, query):
                    yield from self._scan_block(_Step(when, log, file, before), handle, block, query)
                when = block_time or when
                next_block_time = block_time
                yield _Step(when, log, file, block.start)

    def _scan_block(
        self, reached: _Step, handle: BinaryIO, block: blocks.Block, query: Query
    ) -> Iterator[_Step]:
        parser = self._parser_by_log[reached.log]
        data = self.read(reached.file, handle, block)
        for start, end in reversed(_candidates(data, query, parser)):
            offset = block.start + start
            if offset >= reached.offset:
                continue
            record = parser.record(data[start:end])
            is_blank = not (record.message or record.source)
            if is_blank or not query.passes_simple_filters(record):
                continue
            if not query.passes_regex(record):
                # A step lets the caller stop, so that a slow regex does not hold on for a whole block.
                if time.monotonic() > self._deadline:
                    yield reached._replace(offset=offset)
                continue
            if record.time:
                when = record.time.timestamp()
            else:  # Django's bare error lines, say, come just before the request's own dated line.
                next_line = data[end : data.find(b"\n", end) + 1]
                when = parser.time(next_line) or reached.when
                note = f"{reached.file.name} has entries with no time; a later time stood in."
                if query.has_time_range and note not in self._notes:
                    self._notes.append(note)
            if query.since <= when <= query.until:
                yield _Step(when, reached.log, reached.file, offset, record)

    def _choose_parser(self, log: str) -> Parser:
        """Django and containers write UTC without saying so.

        A log is read as UTC if that makes its last entry agree with the time of its last write.
        """
        newest = next((file for file in self._logs[log] if file.stat.st_size), None)
        if self._parser.zone is None and newest:
            utc_parser = Parser(self._parser.configured, UTC, self._parser.redactor)
            with suppress(OSError):  # It is noted when the file is read.
                if abs((_last_time(newest, utc_parser) or 0) - newest.stat.st_mtime) < _DISORDER_SECONDS:
                    return utc_parser
        return self._parser


def _candidates(data: bytes, query: Query, parser: Parser) -> list[tuple[int, int]]:
    """Return the spans of the entries in which every needle has a hit."""
    hits_by_needle = []
    for needle in query.needles:
        if not (hits := needle.hits(data)):
            return []
        hits_by_needle.append(hits)
    spans = blocks.spans(data, min(hits_by_needle, key=len, default=None), parser)
    for hits in hits_by_needle:
        spans = [(start, end) for start, end in spans if bisect_left(hits, start) < bisect_left(hits, end)]
    return spans


def _last_time(file: LogFile, parser: Parser) -> float | None:
    if file.compressed:
        return None
    with file.open() as (handle, size, _):
        tail_start = handle.seek(max(size - _TAIL_BYTES, 0))
        lines = handle.read(min(size, _TAIL_BYTES)).splitlines()
    whole_lines = lines[1:] if tail_start else lines
    return next(filter(None, map(parser.time, reversed(whole_lines))), None)


def _may_overlap(first: float | None, last: float | None, query: Query) -> bool:
    """Whether a block that runs from one time to another may hold entries in the query's range."""
    if first is None:
        return False
    if last is None:
        return True
    is_out_of_order = first > last + _DISORDER_SECONDS
    overlaps = last + _DISORDER_SECONDS >= query.since and first - _DISORDER_SECONDS <= query.until
    return is_out_of_order or overlaps
