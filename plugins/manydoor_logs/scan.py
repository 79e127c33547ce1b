"""Read many logs as one, newest entry first."""

import heapq
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import UTC

from manydoor import Context, Failure
from manydoor_logs.cursors import Position, read_cursor, write_cursor
from manydoor_logs.file_scan import DISORDER_SECONDS, FileScan, Match, Step
from manydoor_logs.files import LogFile
from manydoor_logs.query import Query
from manydoor_logs.survey import Surveyor

SECONDS = 15.0
MAX_LOGS = 100  # Each takes an open file, a block of memory and a part of the cursor.
_DAY_SECONDS = 86400
_END_OF_FILE = 1 << 62
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Scan:
    """One call's pass over the logs. What it cannot read, it describes in `notes`."""

    def __init__(
        self, logs: dict[str, list[LogFile]], surveyor: Surveyor, ctx: Context, notes: list[str]
    ) -> None:
        self._logs = logs
        self._surveyor = surveyor
        self._ctx = ctx
        self._notes = notes
        self._unread: dict[str, Position] = {}
        self._deadline = time.monotonic() + SECONDS

    def matches(self, query: Query, chosen: set[LogFile], cursor: str | None) -> Generator[Match, None, None]:
        """Yield the matches in the chosen files, newest first, until they or the time run out.

        A match counts as read, for `cursor()`, once the next one is asked for.

        Raises:
            Failure: The cursor is malformed, the regex took too long or the call was cancelled.
        """
        wanted = {file for file in chosen if file.stat.st_size}
        if cursor:
            self._unread = read_cursor(cursor, self._logs, self._surveyor, self._notes)
        else:
            self._unread = self._newest_positions(wanted)
        with ExitStack() as stack:
            streams = [
                stack.enter_context(closing(self._scan_log(log, position, wanted, query)))
                for log, position in self._unread.items()
            ]
            for log, step in heapq.merge(*streams, key=lambda item: -item[1].when):
                if step.match:
                    yield step.match
                position = Position(step.file, step.offset)
                has_advanced = self._unread[log] != position
                self._unread[log] = position
                if self._ctx.cancelled:
                    raise Failure("The call was cancelled.", code="cancelled")
                # A call that stopped without advancing would hand back the cursor that it was given.
                if has_advanced and time.monotonic() > self._deadline:
                    self._notes.append(f"Stopped after {SECONDS:g} s; older entries were not read.")
                    return

    def appended(self, query: Query, log: str, file: LogFile, after: int, end: int) -> Iterator[Match]:
        """Yield the matches in one file that end past the offset `after` and by `end`, newest first.

        Raises:
            Failure: The regex took too long.
        """
        steps = self._scan_file(file, end, self._surveyor_for(log), query, is_first=False)
        try:
            with closing(steps):
                for step in steps:
                    if (step.match.end if step.match else step.offset) <= after or self._ctx.cancelled:
                        return
                    if step.match:
                        yield step.match
        except OSError as error:
            self._notes.append(f"{file.name} could not be read: {error.strerror}.")

    def cursor(self) -> str | None:
        """Return the cursor for what `matches` has not read, or None if it read everything."""
        return write_cursor(self._unread, self._surveyor)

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
    ) -> Generator[tuple[str, Step], None, None]:
        surveyor = self._surveyor_for(log)
        rotations = self._logs[log]
        older = rotations[rotations.index(start.file) + 1 :]
        positions = [start, *(Position(file, _END_OF_FILE) for file in older if file in wanted)]
        for file, before in positions:
            # Decompressing is slow, so a gzip's age is judged by its date, with a day's doubt about zones.
            is_too_old = file.compressed and file.stat.st_mtime + _DAY_SECONDS < query.since
            if before == 0 or is_too_old:
                continue
            try:
                if file.compressed:
                    yield log, Step(file.stat.st_mtime, file, before)
                for step in self._scan_file(file, before, surveyor, query, is_first=file is start.file):
                    yield log, step
            except OSError as error:
                self._notes.append(f"{file.name} could not be read: {error.strerror}.")
        del self._unread[log]

    def _scan_file(
        self, file: LogFile, before: int, surveyor: Surveyor, query: Query, *, is_first: bool
    ) -> Generator[Step, None, None]:
        began = time.monotonic()
        with file.open() as (handle, size, problem):
            # Decompressing the first file is not timed, or a cursor into a large gzip would never advance.
            if is_first:
                self._deadline += time.monotonic() - began
            handle.seek(0)
            if _is_utf16(handle.read(4)):
                problem, size = "is UTF-16, and was not read; write or save it as UTF-8", 0
            if problem:
                self._notes.append(f"{file.name} {problem}.")
            survey = surveyor.survey(file, handle, size)
            yield from FileScan(file, handle, survey, query, self._notes, self._deadline).steps(before)

    def _surveyor_for(self, log: str) -> Surveyor:
        """Django and containers write UTC without saying so.

        A log is read as UTC if that makes its last entry agree with the time of its last write.
        """
        newest = next((file for file in self._logs[log] if file.stat.st_size), None)
        if self._surveyor.zone is None and newest and not newest.compressed:
            in_utc = self._surveyor._replace(zone=UTC)
            with suppress(OSError), newest.open() as (handle, size, _):  # It is noted when the file is read.
                last = in_utc.last_time(newest, handle, size)
                if last and abs(last.timestamp() - newest.stat.st_mtime) < DISORDER_SECONDS:
                    return in_utc
        return self._surveyor


def _is_utf16(head: bytes) -> bool:
    """Whether a file begins with the mark of UTF-16, or with two ASCII characters in it."""
    return head[:2] in _UTF16_MARKS or [bool(byte) for byte in head] == [True, False, True, False]
