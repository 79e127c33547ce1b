"""One log file, and how to open it safely."""

import errno
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO, NamedTuple

from manydoor import REDACTED

MAX_DECOMPRESSED = 4 << 30
COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zip|zst)$")
_CHUNK = 1 << 20


class LogFile(NamedTuple):
    """A file as it was when it was listed. Its `name` is the one that callers see."""

    name: str
    path: Path
    stat: os.stat_result

    @property
    def compressed(self) -> bool:
        """Whether the name ends in the suffix of a compressed format."""
        return bool(COMPRESSED_SUFFIX.search(self.name))

    def matches(self, pattern: str) -> bool:
        """Whether a caller's name or glob chooses this file."""
        names = (self.name, self.path.name, str(self.path))
        glob = pattern.removeprefix("./").replace(REDACTED, "*")
        return any(name == pattern or fnmatch(name, glob) for name in names)

    @contextmanager
    def open(self, limit: int = MAX_DECOMPRESSED) -> Iterator[tuple[BinaryIO, int, str | None]]:
        """Yield the content, its size, and a phrase that says what is wrong with it, if anything is.

        At most `limit` bytes of a gzip are decompressed. A damaged gzip gives what could be read.

        Raises:
            OSError: The file cannot be read, or was removed after it was listed.
        """
        with self._open_listed_file() as handle:
            if not self.compressed:
                yield handle, self.stat.st_size, None
                return
            # gzip reads only forwards, and the newest entries are at the end.
            with tempfile.TemporaryFile() as content, gzip.open(handle) as source:
                problem = None
                try:
                    while chunk := source.read1(min(_CHUNK, limit - content.tell())):
                        content.write(chunk)
                except (EOFError, gzip.BadGzipFile, zlib.error):
                    problem = "is damaged or is not a gzip, and was not read to its end"
                if content.tell() >= MAX_DECOMPRESSED:
                    problem = "unpacks to over 4 GB, and only that much was read; unpack it to read the rest"
                yield content, content.tell(), problem

    def _open_listed_file(self) -> BinaryIO:
        """Open the file that was listed, even if it was renamed since, and never one put in its place.

        Raises:
            FileNotFoundError: It is no longer in its folder.
        """
        for path in self._possible_paths():
            if os.path.lexists(path) and os.path.samestat(path.lstat(), self.stat):
                handle = path.open("rb")
                if os.path.samestat(os.fstat(handle.fileno()), self.stat):
                    return handle
                handle.close()
        raise FileNotFoundError(errno.ENOENT, "It was removed during the call")

    def _possible_paths(self) -> Iterator[Path]:
        yield self.path
        yield from self.path.parent.iterdir()
