"""Keeps the files of a server's skills on disk, so that each is fetched once."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from manydoor.skills import SkillFile
from manydoor.toolkit import cache_dir, replace_file

_PRUNE_SECONDS = 24 * 3600
_UNUSED_SECONDS = 14 * 24 * 3600


class FileCache:
    """Fetched files, in the user's cache folder where no agent looks for skills. It may be unwritable."""

    def __init__(self, mount: str) -> None:
        self._folder = cache_dir() / "mounts" / mount
        self._next_prune = 0.0

    def read(self, file: SkillFile) -> bytes:
        """The bytes that are kept for `file`, unverified. Raises `OSError` if there are none."""
        path = self._path_of(file)
        data = path.read_bytes()
        self._mark_used(path)
        return data

    def write(self, file: SkillFile, data: bytes) -> None:
        """Keep the bytes of `file`. Does nothing if the cache cannot be written."""
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(self._path_of(file), data)
            self._mark_used(self._path_of(file))

    def _path_of(self, file: SkillFile) -> Path:
        return self._folder / hashlib.sha256(ascii((file.uri, file.digest)).encode()).hexdigest()

    def _mark_used(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path)
            os.utime(self._folder)
            if time.time() >= self._next_prune:
                self._next_prune = time.time() + _PRUNE_SECONDS
                self._prune()

    def _prune(self) -> None:
        """Remove the files of this mount, and the folders of others, that have long been unused."""
        for path in [*self._folder.iterdir(), *self._folder.parent.iterdir()]:
            if path.stat().st_mtime > time.time() - _UNUSED_SECONDS:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
