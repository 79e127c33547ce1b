"""Cuts a stream into lines without ever holding one that is too long."""

from typing import NamedTuple, Self

_END_BYTES = 1024


class Overlong(NamedTuple):
    """The two ends of a line that was over the limit. They may be enough to tell whom to answer."""

    head: bytes
    """Up to its first 1,024 bytes."""
    tail: bytes
    """Up to its last 1,024 bytes."""

    @classmethod
    def of(cls, line: bytes) -> Self:
        """The ends of a line that is at hand."""
        return cls(line[:_END_BYTES], line[-_END_BYTES:])


class LineSplitter:
    """Cuts the chunks of a stream into lines. It holds at most `limit` bytes and one chunk.

    A line of over `limit` bytes comes out as an `Overlong`, and the lines after it are unharmed.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held = bytearray()
        self._head: bytes | None = None
        """The start of the present line, once that line has passed the limit."""

    def feed(self, chunk: bytes) -> list[bytes | Overlong]:
        """The lines that `chunk` completes, blank ones too, each without its LF or CRLF."""
        *ended, unfinished = chunk.split(b"\n")
        lines: list[bytes | Overlong] = []
        for piece in ended:
            if not self._held and len(piece) <= self._limit:
                lines.append(piece.removesuffix(b"\r"))
            else:
                self._hold(piece)
                lines.append(self._take())
        if unfinished:
            self._hold(unfinished)
        return lines

    def finish(self) -> list[bytes | Overlong]:
        """The last line, if the stream ended without a line feed."""
        return [self._take()] if self._held else []

    def _hold(self, piece: bytes) -> None:
        self._held += piece
        size = len(self._held)
        if self._held.endswith(b"\r"):  # It may be the start of a CRLF, which is no part of the line.
            size -= 1
        if self._head is None and size > self._limit:
            self._head = bytes(self._held[:_END_BYTES])
        if self._head is not None:
            self._held = self._held[-_END_BYTES:]

    def _take(self) -> bytes | Overlong:
        held, head = bytes(self._held), self._head
        self._held, self._head = bytearray(), None
        return held.removesuffix(b"\r") if head is None else Overlong(head, held)
