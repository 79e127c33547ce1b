"""What the SDK answered to the opening requests of earlier launches, kept in the user's cache folder.

Such an answer follows from three things: the code, the client's messages so far, and the `listing` that the
catalog gave the SDK. The first two name its file. The listing is made anew for every request, and the answer
counts only if it was given for the same one. A missing, damaged or read-only cache only costs time.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from manydoor.doors import Host
from manydoor.toolkit import cache_dir
from manydoor_mcp._lists import GREETINGS, LISTS
from manydoor_mcp._results import Json

INITIALIZED = "notifications/initialized"

given_listing: ContextVar[Json] = ContextVar("given_listing")
"""The listing that the SDK was given for the request that a task answers."""

_OPENING_METHODS = (*GREETINGS, INITIALIZED, *LISTS)
_LONGEST_OPENING = 16
_MOST_FILES = 256
_PACKAGES_THAT_ANSWER = ("manydoor_mcp", "mcp", "mcp_types", "pydantic", "pydantic_core")


class Answer(NamedTuple):
    """A remembered result as JSON text, and the digest that ties it to its listing."""

    digest: bytes
    result: bytes

    def is_for(self, listing: Json) -> bool:
        """Whether it is undamaged, and was given for `listing`."""
        return self.digest == _digest(listing, self.result)


class Memory:
    """Follows the opening of one connection, and names a file for each answer in it."""

    def __init__(self, app: Host) -> None:
        self._redactor = app.redactor
        self._folder = cache_dir() / "mcp"
        # With the project in it, two projects do not keep replacing each other's files.
        basis = (str(app.config.root), version("manydoor"), sorted(_code_stamps()))
        self._history = hashlib.sha256(ascii(basis).encode())
        self._messages_left = _LONGEST_OPENING

    def file_for(self, method: str, params: Mapping[str, Any] | None) -> Path | None:
        """Where the answer to the client's next message belongs, or None if the opening is over."""
        if not self._messages_left or method not in _OPENING_METHODS:
            return None
        history = self._history.copy()
        history.update(_as_bytes([method, params]))
        return self._folder / history.hexdigest()[:32]

    def follow(self, method: str, params: Mapping[str, Any] | None) -> Path | None:
        """As `file_for`, and add the message to those on which later answers depend."""
        file = self.file_for(method, params)
        if file:
            self._history.update(_as_bytes([method, params]))
            self._messages_left -= 1
        else:
            self.end()
        return file

    def end(self) -> None:
        """Name no more files, since the connection's state may no longer follow from its opening."""
        self._messages_left = 0

    def recall(self, file: Path) -> Answer | None:
        """The answer in `file`, if that can be read."""
        try:
            digest, _, result = file.read_bytes().partition(b"\n")
        except OSError:
            return None
        return Answer(digest, result)

    def keep(self, file: Path, listing: Json, result: bytes) -> None:
        """Remember an answer, and drop the oldest of the others. It may block, and never fails."""
        answer = Answer(_digest(listing, result), result)
        # Specs and instructions are redacted already. A skill's description is as its author wrote it.
        descriptions = (entry["description"] or "" for entry in listing.get("resources", ()))
        has_secret = any(self._redactor.text(text)[1] for text in descriptions)
        if has_secret or answer == self.recall(file):
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.write_bytes(b"\n".join(answer))  # Whoever reads half of it finds that the digest is wrong.
            for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                old.unlink()


def _digest(listing: Json, result: bytes) -> bytes:
    return hashlib.sha256(_as_bytes(listing) + result).hexdigest().encode()


def _as_bytes(data: object) -> bytes:
    return json.dumps(data).encode()


def _code_stamps() -> Iterator[tuple[str, int, int, int]]:
    """Yield a stamp for each file of the code that makes an answer, without importing it."""
    for package in _PACKAGES_THAT_ANSWER:
        spec = find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            yield from _stamps_in(folder)


def _stamps_in(folder: str) -> Iterator[tuple[str, int, int, int]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                status = entry.stat()
                yield entry.path, status.st_mtime_ns, status.st_size, status.st_ino
            elif entry.name != "__pycache__":
                yield from _stamps_in(entry.path)
