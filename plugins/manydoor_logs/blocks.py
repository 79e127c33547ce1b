"""Cutting a file into entries, from its end.

A file is cut into blocks at places that depend on its content alone, and each block is read forwards.
So an entry has the same edges whichever query or cursor led to it, and no caller can make one begin
in the middle of a secret.
"""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from manydoor_logs.records import TRACEBACK, Parser

BLOCK = 256 << 10
MAX_BLOCK = 4 << 20
_PLAIN_RUN = 32
_TRACEBACK = TRACEBACK.encode()
_RUNS_ON = re.compile(
    rb"(?:\x1b\[[0-9;]*m)*(?:[\s}\])]|Traceback \(|During handling of|The above exception|Stack \(most"
    rb'|> (?:\x1b\[[0-9;]*m)*File "'  # The frame at which loguru caught the exception.
    rb"|\xe2[\x94\x95]"  # The boxes that Rich draws.
    rb"|(?:(?:[A-Za-z0-9+/=]*+|(?:Proc-Type|DEK-Info):.*)\r?\n){0,200}+-----END )"  # A key is redacted whole.
)


class Block(NamedTuple):
    start: int
    end: int
    line: bytes
    """Its first line."""


def backwards(handle: BinaryIO, size: int, before: int, parser: Parser) -> Iterator[Block]:
    """The blocks that hold the bytes before an offset, last first."""
    last = (min(before, size) - 1) // BLOCK
    later = (_edge(handle, n, size, parser) for n in range(last + 1, size // BLOCK + 1))
    end = next((edge[0] for edge in later if edge), size)
    for n in range(last, -1, -1):
        if edge := _edge(handle, n, size, parser):
            if edge[0] < before:
                yield Block(edge[0], end, edge[1])
            end = edge[0]


def _edge(handle: BinaryIO, n: int, size: int, parser: Parser) -> tuple[int, bytes] | None:
    """The best line at which to begin block n; None inside a line that spans it."""
    if n == 0:
        handle.seek(0)
        return 0, handle.readline(BLOCK)
    place = handle.seek(n * BLOCK - 1) + len(handle.readline(BLOCK + 1))
    stop = min((n + 1) * BLOCK, size)
    fallback, plain = None, 0
    while place < stop and (line := handle.readline(BLOCK)):
        if parser.opening(line) or (fallback is None and _follows_huge_line(handle, place)):
            return place, line
        plain = 0 if _RUNS_ON.match(line) or re.fullmatch(rb"[A-Za-z0-9+/]{64}\r?\n", line) else plain + 1
        if plain == _PLAIN_RUN:
            return place, line
        if fallback is None or plain == 2:
            fallback = place, line
        place += len(line)
    # Near the end of the file, the lines seen are the tail of the block before.
    return fallback if stop < size else None


def _follows_huge_line(handle: BinaryIO, place: int) -> bool:
    """A block with such a line may be cut short, so what follows must begin another."""
    resume = handle.tell()
    for length in (1024, MAX_BLOCK // 2):
        handle.seek(max(place - 1 - length, 0))
        if place <= length or b"\n" in handle.read(length):
            handle.seek(resume)
            return False
    return True


def spans(data: bytes, hits: Sequence[int] | None, parser: Parser) -> list[tuple[int, int]]:
    """Where each entry of a block begins and ends; with hits, only the entries that hold one."""
    if hits is None:
        return list(_entries(data, 0, parser))
    found: list[tuple[int, int]] = []
    done = 0
    for hit in hits:
        if hit < done:
            continue
        end = data.find(b"\n", hit) + 1 or len(data)
        while (start := max(data.rfind(b"\n", done, end - 1) + 1, done)) > done:
            if parser.opening(data[start:end]):
                break
            end = start
        found.append(next(span for span in _entries(data, start, parser) if span[1] > hit))
        done = found[-1][1]
    return found


def _entries(data: bytes, start: int, parser: Parser) -> Iterator[tuple[int, int]]:
    place, kind, in_frames = start, None, False
    while place < len(data):
        end = data.find(b"\n", place) + 1 or len(data)
        line = data[place:end]
        opening = parser.opening(line)
        if opening or kind == "text":
            begins = bool(opening)
        elif _TRACEBACK in line:
            begins, in_frames = kind == "access", True
        elif _RUNS_ON.match(data, place):
            begins = False
        else:
            # The first line to the left of a traceback's frames is its exception.
            begins, in_frames = not in_frames, False
        if begins or place == start:
            if place > start:
                yield start, place
            start, kind, in_frames = place, opening, in_frames and not opening
        place = end
    if start < len(data):
        yield start, len(data)
