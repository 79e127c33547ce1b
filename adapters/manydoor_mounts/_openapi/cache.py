"""Keeps each translated document in the user's cache folder, so that a command need not parse it again."""

import io
import pickle
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from manydoor.toolkit import cache_dir, replace_file
from manydoor_mounts._openapi import model
from manydoor_mounts._openapi.document import digest_of

_KEPT_SECONDS = 14 * 24 * 3600


class Entry(NamedTuple):
    """An API, with what shows whether its document has changed."""

    api: model.Api
    digest: str
    """That of the document."""
    file_digests: dict[str, str]
    """Those of the files that it refers to. One that could not be read has an empty digest."""
    etag: str | None
    """What the server called this version, if it came from a URL."""


class Cache:
    """The entry for `key`, which holds all but the document that a translation depends on."""

    def __init__(self, key: object) -> None:
        code = [(file.name, file.stat().st_ctime_ns) for file in sorted(Path(__file__).parent.glob("*.py"))]
        self._file = cache_dir() / "openapi" / digest_of(ascii((key, code)).encode())

    def read(self) -> Entry | None:
        """The entry, or None if it is missing or damaged."""
        with suppress(Exception):  # Damaged data can raise nearly anything.
            entry = _RecordReader(io.BytesIO(self._file.read_bytes())).load()
            return entry if isinstance(entry, Entry) else None
        return None

    def write(self, entry: Entry) -> None:
        """Keep the entry, and drop those that are old. Does nothing if the folder cannot be written."""
        with suppress(OSError, RecursionError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._file, pickle.dumps(entry), new_mode=0o600)
            for file in self._file.parent.iterdir():
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()


class _RecordReader(pickle.Unpickler):
    """Makes only plain data and our own records, so that a file can run no code.

    Unlike JSON, a pickle keeps one copy of a schema that hundreds of operations share.
    """

    def find_class(self, module_name: str, name: str) -> Any:
        records = (Entry, model.Api, model.Operation, model.Parameter, model.Body, model.Scheme)
        return {(record.__module__, record.__name__): record for record in records}[module_name, name]
