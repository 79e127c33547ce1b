"""Read a sample of a file, to make the parser that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from manydoor import Redactor
from manydoor_logs.cleaning import with_line_feeds
from manydoor_logs.envelopes import HIDDEN_TEXT
from manydoor_logs.files import LogFile
from manydoor_logs.layouts import Layout, mark_time
from manydoor_logs.learning import Example, learn
from manydoor_logs.levels import RANKS
from manydoor_logs.lines import Line
from manydoor_logs.needles import compiled
from manydoor_logs.parsing import Parser, fields_of
from manydoor_logs.times import Clock
from manydoor_logs.tracebacks import TRACEBACK

_WHOLE_SAMPLE_BYTES = 64 << 10
_WINDOWS = 12
_WINDOW_BYTES = 16 << 10
_WINDOW_LINES = 16
_HEADER_CHARACTERS = 400
# Container runtimes split a line at 8 kB or more, so such a line fills one of these steps.
_LONG_LINE_STEP = 4 << 10


class Survey(NamedTuple):
    """What a sample showed of a file."""

    parser: Parser
    size: int
    #: The time of the last entry that has one, in seconds since 1970.
    last_time: float | None
    has_envelopes: bool
    has_hidden_text: bool

    def may_hide_text(self, data: bytes) -> bool:
        """Whether a search of raw bytes could miss something, because an envelope split or encoded a line."""
        if not self.has_envelopes:
            return False
        steps = pairwise(range(0, len(data), _LONG_LINE_STEP))
        is_worth_a_look = self.has_hidden_text or any(data.find(b"\n", *step) < 0 for step in steps)
        return is_worth_a_look and compiled(HIDDEN_TEXT).is_in(data)


class Surveyor(NamedTuple):
    """Makes parsers under the plugin's settings."""

    configured: Sequence[Layout]
    zone: tzinfo | None
    date_order: str | None
    redactor: Redactor

    def plain_parser(self, file: LogFile) -> Parser:
        """Return a parser that has learned nothing, and so does not change as the file grows."""
        clock = Clock(self.zone, datetime.fromtimestamp(file.stat.st_mtime, UTC), self.date_order)
        return Parser(self.configured, clock, self.redactor)

    def survey(self, file: LogFile, handle: BinaryIO, size: int) -> Survey:
        """Return what a sample of an open file shows.

        Raises:
            OSError: The file cannot be read.
        """
        parser, lines = self._taught_parser(file, _sample(handle, size))
        if last_time := _last_time(_tail(handle, size), parser):
            parser.clock = replace(parser.clock, last_entry=last_time)
        envelopes = [line.envelope for line in lines if line.envelope]
        return Survey(
            parser=parser,
            size=size,
            last_time=last_time.timestamp() if last_time else None,
            has_envelopes=bool(envelopes),
            has_hidden_text=any(envelope.is_partial or envelope.is_journal for envelope in envelopes),
        )

    def last_time(self, file: LogFile, handle: BinaryIO, size: int) -> datetime | None:
        """Return the time of an open file's last entry, judging by its end alone.

        Raises:
            OSError: The file cannot be read.
        """
        tail = _tail(handle, size)
        return _last_time(tail, self._taught_parser(file, tail[-_WINDOW_LINES:])[0])

    def _taught_parser(self, file: LogFile, sample: list[bytes]) -> tuple[Parser, list[Line]]:
        plain = self.plain_parser(file)
        lines = [plain.reader.line(raw) for raw in sample]
        examples = list(_examples(lines, plain))
        clock = plain.clock.taught_by(example.written_time for example in examples)
        return Parser(self.configured, clock, self.redactor, learn(examples, clock)), lines


def _last_time(lines: list[bytes], parser: Parser) -> datetime | None:
    return next(filter(None, map(parser.time, reversed(lines))), None)


def _tail(handle: BinaryIO, size: int) -> list[bytes]:
    return _whole_lines(handle, max(size - _WINDOW_BYTES, 0), size, size)


def _sample(handle: BinaryIO, size: int) -> list[bytes]:
    """Return the lines of a small file, or a few from each of several places in a large one."""
    if size <= _WHOLE_SAMPLE_BYTES:
        return _whole_lines(handle, 0, size, size)
    lines = []
    for start in range(0, size - _WINDOW_BYTES, size // _WINDOWS):
        lines += _whole_lines(handle, start, start + _WINDOW_BYTES, size)[:_WINDOW_LINES]
    return lines + _tail(handle, size)[-_WINDOW_LINES:]


def _whole_lines(handle: BinaryIO, start: int, end: int, size: int) -> list[bytes]:
    handle.seek(start)
    lines = with_line_feeds(handle.read(end - start)).split(b"\n")
    return lines[1 if start else 0 : -1 if end < size else None]


def _examples(lines: list[Line], parser: Parser) -> Iterator[Example]:
    """Yield the lines that may begin an entry."""
    is_in_frames = False
    for line in lines:
        if line.kind or (line.is_loose and not is_in_frames):
            record = parser.unredacted(line.text, None)
            marked, written_time = mark_time(line.text[:_HEADER_CHARACTERS])
            envelope_time = parser.clock.read(line.envelope.time) if line.envelope else None
            yield Example(
                service=line.envelope.service if line.envelope else "",
                marked=marked,
                written_time=record.written_time or written_time,
                has_time=bool(record.written_time or envelope_time),
                has_level=record.level in RANKS,
                data=fields_of(line.text),
            )
        # The line that ends a traceback may begin with "Error:".
        is_in_frames = TRACEBACK in line.text or (is_in_frames and line.is_continuation)
