"""Read one file for a query, newest entry first, and say what could not be understood."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from manydoor_logs import blocks, doubts
from manydoor_logs.blocks import Block
from manydoor_logs.cleaning import with_line_feeds
from manydoor_logs.entries import Entry, all_entries, entries_at
from manydoor_logs.files import LogFile
from manydoor_logs.levels import raw_patterns
from manydoor_logs.needles import Needle, Search
from manydoor_logs.query import Query
from manydoor_logs.records import Record
from manydoor_logs.survey import Survey
from manydoor_logs.times import notation

#: By how much several writers may be out of step in one file.
DISORDER_SECONDS = 5.0
_LONGEST_WORD = 16 << 10
_BLOCKS_PER_STRETCH = 16
_OVERLAP = 8 << 10  # More than a needle's longest match, and enough to show a long line.
# In a search by level, each entry is checked for a level in this many full blocks at a file's end.
_CHECKED_BLOCKS = 1


class Match(NamedTuple):
    """An entry that passes a query, and the offsets at which it begins and ends in its file."""

    file: LogFile
    offset: int
    end: int
    record: Record


class Step(NamedTuple):
    """How far a file has been read: nothing newer than `when`, and nothing after `offset`, is left."""

    when: float
    file: LogFile
    offset: int
    match: Match | None = None


class FileScan:
    """One query's pass over an open file. What it cannot read or understand, it describes in `notes`."""

    def __init__(
        self, file: LogFile, handle: BinaryIO, survey: Survey, query: Query, notes: list[str], deadline: float
    ) -> None:
        self._file = file
        self._handle = handle
        self._survey = survey
        self._parser = survey.parser
        self._query = query
        self._notes = notes
        self._deadline = deadline
        patterns = raw_patterns(query.min_rank, self._parser.alphabets) if query.needs_levels else []
        self._level_needle = Needle([Search(pattern) for pattern in patterns])
        self._noted_doubts: set[str] = set()
        self._checked_notations: set[tuple[str, bool]] = set()

    def steps(self, before: int) -> Iterator[Step]:
        """Yield a step for each match before an offset, and one for each stretch of the file that is passed.

        The steps do not depend on hits in the raw bytes, or a cursor would tell of a hit in a secret.

        Raises:
            OSError: The file cannot be read.
            Failure: The regex took too long.
        """
        query = self._query
        when = self._survey.last_time or self._file.stat.st_mtime
        yield Step(when, self._file, before)
        # Finding where a block begins takes longer than ruling it out by a text.
        is_joined = bool(query.needles) and not query.has_time_range
        next_time = None
        for stretch in self._backwards(before, _BLOCKS_PER_STRETCH if is_joined else 1):
            opening = self._opening(stretch)
            first_time = opening.time.timestamp() if opening.time else None
            reached = Step(when, self._file, before)
            if query.has_time_range:
                self._note_time_doubt(opening)
            is_undated_but_recent = not first_time and when >= query.since
            if is_joined:
                yield from self._scan_stretch(stretch, reached)
            elif is_undated_but_recent or _may_overlap(first_time, next_time, query):
                yield from self._scan_block(stretch, opening, reached)
            when = first_time or when
            next_time = first_time
            yield Step(when, self._file, stretch.start)

    def _backwards(self, before: int, stride: int = 1) -> Iterator[Block]:
        return blocks.backwards(self._handle, self._survey.size, before, self._parser.reader, stride)

    def _opening(self, block: Block) -> Record:
        line = self._parser.reader.line(block.first_line)
        return self._parser.unredacted(line.text, line.envelope)

    def _scan_stretch(self, stretch: Block, reached: Step) -> Iterator[Step]:
        if not self._may_have_hit(stretch):
            return
        for block in self._backwards(min(reached.offset, stretch.end)):
            opening = self._opening(block)
            yield from self._scan_block(block, opening, reached)
            if block.start <= stretch.start:
                return
            if opening.time:
                reached = reached._replace(when=opening.time.timestamp())

    def _may_have_hit(self, stretch: Block) -> bool:
        # A far longer stretch has a line that is too long, which calls for a note.
        if stretch.end - stretch.start > (_BLOCKS_PER_STRETCH + 1) * blocks.BLOCK:
            return True
        for start in range(stretch.start, stretch.end, blocks.BLOCK):
            self._handle.seek(start)
            data = self._handle.read(blocks.BLOCK + _OVERLAP)
            if self._query.needles[0].is_in(data) or self._survey.may_hide_text(data):
                return True
        return False

    def _needles(self, block: Block, opening: Record) -> list[Needle]:
        """Return the needles for a block. Without the one for levels, each entry's level is checked."""
        is_near_end = self._survey.size - block.end < _CHECKED_BLOCKS * blocks.BLOCK
        if not self._query.needs_levels or is_near_end or self._new_doubt(opening):
            return self._query.needles
        return [*self._query.needles, self._level_needle]

    def _scan_block(self, block: Block, opening: Record, reached: Step) -> Iterator[Step]:
        query = self._query
        data = read_block(self._file, self._handle, block, self._notes)
        for entry in reversed(self._candidates(data, self._needles(block, opening))):
            offset = block.start + entry.start
            if offset >= reached.offset or not self._is_worth_redacting(entry):
                continue
            record = self._parser.record(entry)
            passes_level = query.passes_level(record)
            doubt = None if passes_level else self._new_doubt(record)
            if not (passes_level or doubt) or not query.passes_simple_filters(record):
                continue
            if not query.passes_regex(record):
                # A step lets the caller stop, so that a slow regex does not hold on for a whole block.
                if time.monotonic() > self._deadline:
                    yield reached._replace(offset=offset)
                continue
            when = self._when(record, data[entry.end : data.find(b"\n", entry.end) + 1]) or reached.when
            if not query.since <= when <= query.until:
                continue
            if doubt:
                self._noted_doubts.add(doubt)
                self._note(doubts.with_example(doubt, record, offset, self._level_needle))
            else:
                match = Match(self._file, offset, block.start + entry.end, record)
                yield Step(when, self._file, offset, match)

    def _candidates(self, data: bytes, needles: list[Needle]) -> list[Entry]:
        """Return the entries in which every needle has a hit."""
        reader = self._parser.reader
        if not needles:
            return all_entries(data, reader)
        if self._survey.may_hide_text(data):
            hits_by_needle = [needle.hits(data) for needle in needles]
            entries = all_entries(data, reader)
            return [entry for entry in entries if entry.is_reassembled or _has_hits(entry, hits_by_needle)]
        hits_by_needle = []
        for needle in needles:
            if not (hits := needle.hits(data)):
                return []
            hits_by_needle.append(hits)
        entries = entries_at(data, min(hits_by_needle, key=len), reader)
        return [entry for entry in entries if _has_hits(entry, hits_by_needle)]

    def _is_worth_redacting(self, entry: Entry) -> bool:
        """Redacting takes far longer than reading a time and a level."""
        query, text = self._query, entry.text
        if not (text and (query.needs_levels or query.has_time_range)):
            return bool(text)
        record = self._parser.unredacted(text, entry.envelope)
        if record.time and not query.since <= record.time.timestamp() <= query.until:
            return False
        return query.passes_level(record) or bool(self._new_doubt(record))

    def _new_doubt(self, record: Record) -> str | None:
        """Return a doubt about a record's level, unless the notes have it for this file."""
        doubt = doubts.level_doubt(record, self._level_needle)
        return None if doubt in self._noted_doubts else doubt

    def _when(self, record: Record, next_line: bytes) -> float | None:
        self._note_time_doubt(record)
        if not record.time and self._query.has_time_range:
            self._note("has entries with no time; a later time stood in")
        # Django's bare error lines, say, come just before the request's own dated line.
        moment = record.time or self._parser.time(next_line)
        return moment.timestamp() if moment else None

    def _note_time_doubt(self, record: Record) -> None:
        """Check one time of each notation that was read, and one that was not."""
        key = (notation(record.written_time), bool(record.time))
        if key not in self._checked_notations:
            self._checked_notations.add(key)
            if doubt := self._parser.clock.doubt(record.written_time):
                self._note(doubt)

    def _note(self, phrase: str) -> None:
        if (note := f"{self._file.name} {phrase}.") not in self._notes:
            self._notes.append(note)


def read_block(file: LogFile, handle: BinaryIO, block: Block, notes: list[str]) -> bytes:
    """Return a block's bytes. A line that is too long is cut, and a sentence is added to `notes`.

    Raises:
        OSError: The file cannot be read.
    """
    size = block.end - block.start
    handle.seek(block.start)
    data = with_line_feeds(handle.read(min(size, blocks.MAX_BLOCK)))
    if size <= blocks.MAX_BLOCK:
        return data
    line_start = data.rfind(b"\n") + 1
    if data.count(0, line_start) == len(data) - line_start:  # The hole that truncating a file leaves.
        return data[:line_start]
    notes.append(
        f"{file.name} has a line of over 4 MB at {block.start + line_start}; the rest of it was not read."
    )
    # Half a secret is not recognised, so the word that was cut goes too.
    return data[: max(data.rfind(b" "), data.rfind(b","), len(data) - _LONGEST_WORD)]


def _has_hits(entry: Entry, hits_by_needle: list[list[int]]) -> bool:
    return all(bisect_left(hits, entry.start) < bisect_left(hits, entry.end) for hits in hits_by_needle)


def _may_overlap(first: float | None, last: float | None, query: Query) -> bool:
    """Whether a block that runs from one time to another may hold entries in the query's range."""
    if first is None:
        return False
    if last is None:
        return True
    is_out_of_order = first > last + DISORDER_SECONDS
    overlaps = last + DISORDER_SECONDS >= query.since and first - DISORDER_SECONDS <= query.until
    return is_out_of_order or overlaps
