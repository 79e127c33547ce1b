"""Cut a file into blocks of whole entries, from its end.

The blocks begin at places that depend on the file's content alone, and each is read forwards. So an entry
has the same edges whichever query or cursor led to it, and no caller can make one begin in the middle of
a secret.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from manydoor_logs.cleaning import with_line_feeds
from manydoor_logs.entries import MAX_LOOSE_LINES
from manydoor_logs.lines import LineReader

BLOCK = 256 << 10
MAX_BLOCK = 4 << 20
# After this many lines in a row that continue nothing, a log is taken to have one entry on each line.
_INDEPENDENT_LINES = 32
# Among interleaved writers, an entry begins a block only after this many lines that are in no traceback.
_CALM_LINES = 8


class Block(NamedTuple):
    """A range of bytes in a file that holds whole entries."""

    start: int
    end: int
    first_line: bytes


class _Boundary(NamedTuple):
    offset: int
    line: bytes


def backwards(
    handle: BinaryIO, size: int, before: int, reader: LineReader, stride: int = 1
) -> Iterator[Block]:
    """Yield the blocks that hold the bytes before an offset, last first.

    With a `stride`, that many blocks are joined into one.

    Raises:
        OSError: The file cannot be read.
    """
    last_index = (min(before, size) - 1) // BLOCK
    end = size
    for index in range(last_index + 1, size // BLOCK + 1):
        if boundary := _boundary(handle, index, size, reader):
            end = boundary.offset
            break
    for index in range(last_index - last_index % stride, -1, -stride):
        if boundary := _boundary(handle, index, size, reader):
            if boundary.offset < before:
                yield Block(boundary.offset, end, boundary.line)
            end = boundary.offset


def _boundary(handle: BinaryIO, index: int, size: int, reader: LineReader) -> _Boundary | None:
    """Return the best line at which to begin a block, or None if the block before should run on."""
    if index == 0:
        handle.seek(0)
        return _Boundary(0, _read_line(handle))
    # Skip the rest of the line that the block's first byte falls in.
    offset = handle.seek(index * BLOCK - 1)
    skipped = _read_line(handle, BLOCK + 1)
    # Truncating a file under its writer leaves a run of NULs, and then an entry.
    if skipped.startswith(b"\0") and (after_hole := skipped.lstrip(b"\0")):
        return _Boundary(offset + len(skipped) - len(after_hole), after_hole)
    offset += len(skipped)
    stop = min((index + 1) * BLOCK, size)
    fallback = opening = None
    calm_lines = 0
    follows_partial = True  # The line that was skipped may have been one.
    while offset < stop and (raw := _read_line(handle)):
        line = reader.line(raw)
        here = _Boundary(offset, raw)
        if line.kind and (not line.envelope or calm_lines >= _CALM_LINES):
            return here
        if fallback is None and _follows_huge_line(handle, offset):
            return here
        if line.kind and not follows_partial:
            opening = opening or here
        is_calm = not line.is_partial and (line.kind or line.is_loose)
        calm_lines = calm_lines + 1 if is_calm else 0
        if calm_lines == (MAX_LOOSE_LINES + 2 if line.envelope else _INDEPENDENT_LINES):
            return here
        # The first unindented line may be the end of a traceback. The second one is not.
        if fallback is None or calm_lines == 2:
            fallback = here
        follows_partial = line.is_partial
        offset += len(raw)
    # Near the end of the file, the lines seen are the tail of the block before.
    return (opening or fallback) if stop < size else None


def _read_line(handle: BinaryIO, limit: int | None = None) -> bytes:
    """Read a line, which a carriage return may end."""
    line = handle.readline(limit or BLOCK)
    if b"\r" in line and 0 < (length := with_line_feeds(line).find(b"\n") + 1) < len(line):
        handle.seek(length - len(line), 1)
        return line[:length]
    return line


def _follows_huge_line(handle: BinaryIO, offset: int) -> bool:
    """A block with such a line may be cut short, so what follows must begin another."""
    resume = handle.tell()
    for length in (1024, MAX_BLOCK // 2):  # The short read settles it for nearly every line.
        handle.seek(max(offset - 1 - length, 0))
        if offset <= length or b"\n" in with_line_feeds(handle.read(length)):
            handle.seek(resume)
            return False
    return True
