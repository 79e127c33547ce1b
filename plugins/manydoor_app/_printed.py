"""Keeps the start and the end of what a process prints."""

import asyncio

from manydoor import Redactor
from manydoor.toolkit import without_echoes

# Far more is kept than is shown, so that a secret is whole when the redactor meets it.
_KEPT_BYTES = 32_000
_SHOWN_CHARACTERS = 2000


class Printed:
    """The two ends of a stream, in bounded memory."""

    def __init__(self) -> None:
        self._start = b""
        self._end = b""
        self._size = 0

    async def read(self, stream: asyncio.StreamReader, last_words: bytes) -> None:
        """Take in a stream until it ends, or until `last_words`, which are left out."""
        held = b""
        while not held.endswith(last_words) and (chunk := await stream.read(2**16)):
            held += chunk
            self._add(held[: -len(last_words)])
            held = held[-len(last_words) :]
        self._add(held.removesuffix(last_words))

    def _add(self, chunk: bytes) -> None:
        room = _KEPT_BYTES - len(self._start)
        self._start += chunk[:room]
        self._end = (self._end + chunk[room:])[-_KEPT_BYTES:]
        self._size += len(chunk)

    def kept(self) -> str:
        """Return all that was kept, not yet redacted."""
        gap = b"\n" if self._size > 2 * _KEPT_BYTES else b""
        return (self._start + gap + self._end).decode(errors="replace")

    def shown(self, redactor: Redactor) -> str:
        """Return the redacted text. A long one loses its middle, and says so there."""
        text = redactor.text(without_echoes(self.kept()))[0]
        if len(text) <= 2 * _SHOWN_CHARACTERS and self._size <= 2 * _KEPT_BYTES:
            return text
        gap = f"\n… the middle of {self._size:,} bytes is left out …\n"
        return text[:_SHOWN_CHARACTERS] + gap + text[-_SHOWN_CHARACTERS:]
