"""Replies that were over a budget, kept in the user's cache folder so that any process can read on."""

import json
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from manydoor._model.errors import Failure
from manydoor._model.files import replace_file
from manydoor._model.folders import cache_dir
from manydoor._model.spec import Spec

KEPT_SECONDS = 3600
MOST_BYTES = 256 * 1024 * 1024
# A small file counts as this much, which bounds the number of files too.
_LEAST_FILE_BYTES = 256 * 1024
_ID = re.compile(r"[0-9a-f]{16}")
# All that a door's policy and a reply's marks go by.
_SPEC_FIELDS = ("kind", "name", "read_only", "untrusted", "development", "privileged", "tags", "credentials")

Block = dict[str, str]


class Part(NamedTuple):
    """Some bytes of a kept reply, and what is known of the whole."""

    spec: Spec
    redacted: int
    size: int
    data: bytes
    media: list[Block]
    """The blocks that are not text. It is empty unless `data` reaches the end of the text."""


class _File(NamedTuple):
    written: float
    size: int
    path: Path


class KeptReplies:
    """One caller's replies on one door of a project. Its methods block.

    A file holds a line of JSON that describes the reply, then its text, and then its media as JSON.
    """

    def __init__(self, root: Path, door: str, caller: str) -> None:
        self._folder = cache_dir() / "replies"
        self._owner = sha256(json.dumps([str(root), door, caller]).encode()).hexdigest()

    def keep(self, spec: Spec, redacted: int, text: bytes, media: list[Block]) -> str:
        """Keep a reply, and return its id. Raises `OSError` if it cannot be written."""
        reply_id = os.urandom(8).hex()
        fields = {name: getattr(spec, name) for name in _SPEC_FIELDS}
        header = json.dumps({"spec": fields, "redacted": redacted, "size": len(text)})
        content = b"".join([header.encode(), b"\n", text, json.dumps(media).encode()])
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(len(content))
        replace_file(self._file(reply_id), content, new_mode=0o600)
        return reply_id

    def read(self, reply_id: str, offset: int, length: int) -> Part:
        """Read up to `length` bytes of a reply's text.

        Raises:
            Failure: With `not_found`, if the reply has gone or is another's. The two look alike.
        """
        if _ID.fullmatch(reply_id):
            with suppress(FileNotFoundError):
                file = self._file(reply_id)
                if not _has_expired(file.stat().st_mtime):
                    return _read_part(file, offset, length)
                file.unlink()
        raise Failure(
            "No reply is kept under that id for this caller and door. "
            f"One is kept for at most {KEPT_SECONDS // 60} minutes.",
            "not_found",
        )

    def _file(self, reply_id: str) -> Path:
        return self._folder / f"{self._owner}-{reply_id}"

    def _make_room(self, needed: int) -> None:
        """Delete what has expired, and then the oldest replies of whoever holds the most."""
        by_owner: dict[str, list[_File]] = defaultdict(list)
        for file in sorted(self._files()):
            if _has_expired(file.written):
                file.path.unlink(missing_ok=True)
            else:
                by_owner[file.path.name.partition("-")[0]].append(file)
        held = {owner: sum(file.size for file in files) for owner, files in by_owner.items()}
        room = max(MOST_BYTES - max(needed, _LEAST_FILE_BYTES), 0)
        while sum(held.values()) > room:
            owner = max(held, key=held.__getitem__)
            oldest = by_owner[owner].pop(0)
            oldest.path.unlink(missing_ok=True)
            held[owner] -= oldest.size

    def _files(self) -> list[_File]:
        files = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another process deleted it meanwhile.
                status = path.stat()
                files.append(_File(status.st_mtime, max(status.st_size, _LEAST_FILE_BYTES), path))
        return files


def _has_expired(written: float) -> bool:
    return time.time() - written > KEPT_SECONDS


def _read_part(file: Path, offset: int, length: int) -> Part:
    with file.open("rb") as stream:
        header = json.loads(stream.readline())
        size = header["size"]
        start = min(offset, size)
        stream.seek(start, os.SEEK_CUR)
        data = stream.read(min(length, size - start))
        media = json.load(stream) if start + len(data) == size else []
    return Part(Spec(**header["spec"]), header["redacted"], size, data, media)
