"""Put the lines of a block together into entries. The lines of different writers may be interleaved."""

import re
from collections.abc import Iterator, Sequence

from manydoor_logs.lines import Line, LineReader
from manydoor_logs.tracebacks import TRACEBACK

#: After this many wrapped lines in a row that continue nothing, each further one is an entry.
MAX_LOOSE_LINES = 16
# After this many bytes from other writers, an entry is over.
_MAX_GAP = 32 << 10
_MAX_EXCEPTION_TEXT = 4096
_NEXT_TRACEBACK = re.compile(rb"Traceback \(|(?P<chained>During handling of|The above exception)")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]*+$|Proc-Type:|DEK-Info:|-----END ")

_Writer = tuple[str, str, str]
_UNWRAPPED: _Writer = ("", "", "")


class Entry:
    """The lines of one entry. `start` and `end` are offsets in a block, and other lines may lie between."""

    def __init__(self, first: Line) -> None:
        self.lines = [first]
        self.start = first.start
        self.end = first.end
        self.envelope = first.envelope
        self._is_in_frames = self._has_traceback = not first.kind and TRACEBACK in first.text
        self._is_in_key = "-----BEGIN " in first.text
        self._loose_lines = 0

    @property
    def text(self) -> str:
        """The text of the lines, without their envelopes."""
        text = "".join(line.text if line.is_partial else f"{line.text}\n" for line in self.lines).rstrip()
        if self.envelope and isinstance(self.envelope.wrapping, str) and not self.lines[-1].envelope:
            # journalctl sets a message's later lines under its first.
            return text.replace("\n" + " " * len(self.envelope.wrapping), "\n")
        return text

    @property
    def is_reassembled(self) -> bool:
        """Whether the text cannot be found in the raw bytes, because an envelope split or encoded it."""
        return any(line.envelope and (line.is_partial or line.envelope.is_encoded) for line in self.lines)

    def take(self, line: Line, data: bytes) -> bool:
        """Add the same writer's next line if it belongs to this entry, and return whether it did."""
        if line.start - self.end > _MAX_GAP or not self._goes_on_with(line, data):
            return False
        self.lines.append(line)
        self.end = line.end
        self._loose_lines = self._loose_lines + 1 if line.is_loose else 0
        if TRACEBACK in line.text:
            self._is_in_frames = self._has_traceback = True
        elif line.is_loose:
            self._is_in_frames = False
        if "-----" in line.text:
            self._is_in_key = "-----BEGIN " in line.text
        return True

    def _goes_on_with(self, line: Line, data: bytes) -> bool:
        first, last = self.lines[0], self.lines[-1]
        if last.is_partial:
            return True
        if line.kind:
            return False
        if line.text.startswith(TRACEBACK):
            follows_exception = self._has_traceback and self._loose_lines == 1 and not last.text.endswith(":")
            return first.kind != "access" and not follows_exception
        if TRACEBACK in line.text:
            return first.kind != "access"
        is_new_write = line.envelope and last.envelope and not line.envelope.is_same_write(last.envelope)
        if line.is_continuation:  # A message of its own may begin with a space.
            return bool(first.kind or self._has_traceback or self._is_in_key or not is_new_write)
        if self._is_in_frames:  # The first unindented line after a traceback's frames is its exception.
            return True
        if line.envelope and self._loose_lines >= MAX_LOOSE_LINES and line.is_loose:
            return False
        if self._is_in_key and _KEY_LINE.match(line.text):  # A key is redacted only if it is whole.
            return True
        if self._has_traceback and _is_before_chained_traceback(line, data):
            return True
        # A text entry lasts until the next line with a known layout.
        return first.kind == "text" and not is_new_write


def _is_before_chained_traceback(line: Line, data: bytes) -> bool:
    found = _NEXT_TRACEBACK.search(data, line.start, line.start + _MAX_EXCEPTION_TEXT)
    return bool(found and found["chained"])


def all_entries(data: bytes, reader: LineReader) -> list[Entry]:
    """Return the entries of a block, in the order of their first lines."""
    return _Block(data, reader).entries()


def entries_at(data: bytes, hits: Sequence[int], reader: LineReader) -> list[Entry]:
    """Return the entries that hold the lines which begin at some offsets, reading little else.

    The offsets are in ascending order. The block has no partial lines.
    """
    block = _Block(data, reader)
    found: list[Entry] = []
    taken: set[int] = set()
    for hit in hits:
        if hit in taken:
            continue
        if block.lines_passed > len(data) // 100:  # By now, reading each line once is quicker.
            wanted = set(hits)
            return [entry for entry in block.entries() if any(line.start in wanted for line in entry.lines)]
        found.append(block.entry_at(hit))
        taken.update(line.start for line in found[-1].lines)
    return sorted(found, key=lambda entry: entry.start)


class _Block:
    """Reads each line of a block at most once, and only when it is needed."""

    def __init__(self, data: bytes, reader: LineReader) -> None:
        self._data = data
        self._reader = reader
        self._lines: dict[int, Line] = {}
        self.lines_passed = 0

    def entries(self) -> list[Entry]:
        """Return every entry."""
        found = []
        latest: dict[_Writer, Entry] = {}
        for writer, line in self._lines_from(0):
            if writer not in latest or not latest[writer].take(line, self._data):
                latest[writer] = Entry(line)
                found.append(latest[writer])
        return found

    def entry_at(self, offset: int) -> Entry:
        """Return the entry that holds the line at an offset."""
        lines = self._lines_from(self._restart_before(offset))
        own_writer, first = next(lines)
        entry = Entry(first)
        for writer, line in lines:
            if writer == own_writer and not entry.take(line, self._data):
                if line.start > offset:
                    break
                entry = Entry(line)
            elif line.start > max(offset, entry.end + _MAX_GAP):
                break
        return entry

    def _restart_before(self, offset: int) -> int:
        """Return a line of the same writer from which reading on gives the right entry for an offset."""
        own_writer = None
        restart = nearest = offset
        loose_lines = 0
        for line in self._lines_back_from(offset):
            writer = _writer(line)
            own_writer = own_writer or writer
            if nearest - line.end > _MAX_GAP:
                break
            if writer is None:  # It may be the same writer's.
                nearest, loose_lines = line.start, 0
                if line.start == 0 and own_writer in (None, _UNWRAPPED):
                    return 0
            elif writer == own_writer:
                restart = nearest = line.start
                loose_lines = loose_lines + 1 if line.is_loose else 0
                if line.kind or loose_lines > MAX_LOOSE_LINES + 1:
                    break
        return restart

    def _lines_from(self, offset: int) -> Iterator[tuple[_Writer, Line]]:
        writer = _UNWRAPPED
        while offset < len(self._data):
            line = self._line(offset)
            writer = _writer(line) or writer
            yield writer, line
            offset = line.end

    def _lines_back_from(self, offset: int) -> Iterator[Line]:
        yield self._line(offset)
        while offset:
            offset = self._data.rfind(b"\n", 0, offset - 1) + 1
            yield self._line(offset)

    def _line(self, start: int) -> Line:
        self.lines_passed += 1
        if start not in self._lines:
            end = self._data.find(b"\n", start) + 1 or len(self._data)
            self._lines[start] = self._reader.line(self._data[start:end], start)
        return self._lines[start]


def _writer(line: Line) -> _Writer | None:
    """Return who wrote a line. None is whoever wrote the line before, as for a message's later lines."""
    if line.envelope:
        return line.envelope.host, line.envelope.service, line.envelope.process
    return _UNWRAPPED if line.kind else None
