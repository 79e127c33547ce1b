"""Cut a file into blocks, from its end, and each block into entries.

The blocks begin at places that depend on the file's content alone, and each is read forwards. So an entry
has the same edges whichever query or cursor led to it, and no caller can make one begin in the middle of
a secret.
"""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from manydoor_logs.parsing import Parser
from manydoor_logs.tracebacks import TRACEBACK

BLOCK = 256 << 10
MAX_BLOCK = 4 << 20
# After this many lines in a row that continue nothing, a log is taken to have one entry on each line.
_INDEPENDENT_LINES = 32
_TRACEBACK = TRACEBACK.encode()
_COLOURS = rb"(?:\x1b\[[0-9;]*m)*"
_CONTINUATION = re.compile(
    _COLOURS + rb"(?:[\s}\])]"  # An indented or blank line, or a closing bracket.
    rb"|Traceback \(|During handling of|The above exception|Stack \(most"
    rb"|> " + _COLOURS + rb'File "'  # The frame at which loguru caught the exception.
    rb"|\xe2[\x94\x95]"  # The boxes that Rich draws.
    rb"|(?:(?:[A-Za-z0-9+/=]*+|(?:Proc-Type|DEK-Info):.*)\r?\n){0,200}+-----END )"  # A key is redacted whole.
)
_PEM_LINE = re.compile(rb"[A-Za-z0-9+/]{64}\r?\n")


class Block(NamedTuple):
    """A range of bytes in a file that holds whole entries."""

    start: int
    end: int
    first_line: bytes


class _Boundary(NamedTuple):
    offset: int
    line: bytes


def backwards(handle: BinaryIO, size: int, before: int, parser: Parser) -> Iterator[Block]:
    """Yield the blocks that hold the bytes before an offset, last first.

    Raises:
        OSError: The file cannot be read.
    """
    last_index = (min(before, size) - 1) // BLOCK
    end = size
    for index in range(last_index + 1, size // BLOCK + 1):
        if boundary := _boundary(handle, index, size, parser):
            end = boundary.offset
            break
    for index in range(last_index, -1, -1):
        if boundary := _boundary(handle, index, size, parser):
            if boundary.offset < before:
                yield Block(boundary.offset, end, boundary.line)
            end = boundary.offset


def _boundary(handle: BinaryIO, index: int, size: int, parser: Parser) -> _Boundary | None:
    """Return the best line at which to begin a block, or None if the block before should run on."""
    if index == 0:
        handle.seek(0)
        return _Boundary(0, handle.readline(BLOCK))
    # Skip the rest of the line that the block's first byte falls in.
    offset = handle.seek(index * BLOCK - 1) + len(handle.readline(BLOCK + 1))
    stop = min((index + 1) * BLOCK, size)
    fallback = None
    independent_lines = 0
    while offset < stop and (line := handle.readline(BLOCK)):
        if parser.entry_kind(line) or (fallback is None and _follows_huge_line(handle, offset)):
            return _Boundary(offset, line)
        if _CONTINUATION.match(line) or _PEM_LINE.fullmatch(line):
            independent_lines = 0
        else:
            independent_lines += 1
        if independent_lines == _INDEPENDENT_LINES:
            return _Boundary(offset, line)
        # The first unindented line may be the end of a traceback. The second one is not.
        if fallback is None or independent_lines == 2:
            fallback = _Boundary(offset, line)
        offset += len(line)
    # Near the end of the file, the lines seen are the tail of the block before.
    return fallback if stop < size else None


def _follows_huge_line(handle: BinaryIO, offset: int) -> bool:
    """A block with such a line may be cut short, so what follows must begin another."""
    resume = handle.tell()
    for length in (1024, MAX_BLOCK // 2):  # The short read settles it for nearly every line.
        handle.seek(max(offset - 1 - length, 0))
        if offset <= length or b"\n" in handle.read(length):
            handle.seek(resume)
            return False
    return True


def spans(data: bytes, hits: Sequence[int] | None, parser: Parser) -> list[tuple[int, int]]:
    """Return where each entry of a block begins and ends.

    Given `hits`, which are offsets in ascending order, return only the entries that hold one.
    """
    if hits is None:
        return list(_entries(data, 0, parser))
    found: list[tuple[int, int]] = []
    covered = 0
    for hit in hits:
        if hit < covered:
            continue
        first_line = _opening_line_before(data, hit, covered, parser)
        start, covered = next(span for span in _entries(data, first_line, parser) if span[1] > hit)
        found.append((start, covered))
    return found


def _opening_line_before(data: bytes, offset: int, earliest: int, parser: Parser) -> int:
    """Return the start of the nearest line that surely begins an entry, but not before `earliest`."""
    end = data.find(b"\n", offset) + 1 or len(data)
    while True:
        start = max(data.rfind(b"\n", earliest, end - 1) + 1, earliest)
        if start == earliest or parser.entry_kind(data[start:end]):
            return start
        end = start


def _entries(data: bytes, start: int, parser: Parser) -> Iterator[tuple[int, int]]:
    offset = start
    entry_kind = None
    in_frames = False
    while offset < len(data):
        end = data.find(b"\n", offset) + 1 or len(data)
        line = data[offset:end]
        line_kind = parser.entry_kind(line)
        if line_kind:
            begins_entry, in_frames = True, False
        elif entry_kind == "text":  # A text entry lasts until the next line with a known layout.
            begins_entry = False
        elif _TRACEBACK in line:
            begins_entry, in_frames = entry_kind == "access", True
        elif _CONTINUATION.match(data, offset):
            begins_entry = False
        else:
            # The first unindented line after a traceback's frames is its exception.
            begins_entry, in_frames = not in_frames, False
        if begins_entry or offset == start:
            if offset > start:
                yield start, offset
            start, entry_kind = offset, line_kind
        offset = end
    if start < len(data):
        yield start, len(data)
