"""Notes in the user's cache on imports that hung or crashed, which warn the next process.

A note never condemns a plugin: it only has it tried in a child process first, and briefly if it hung. A
missing, corrupt or read-only folder only costs time.
"""

import json
import os
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from manydoor._catalog.stamps import NEVER, stamp
from manydoor._model.config import Config
from manydoor._model.folders import cache_dir

_SECONDS_UNTIL_FULL_WAIT = 300


class Notes:
    """The notes on one project's sources, each of which is named by its origin."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def is_suspect(self, origin: str) -> bool:
        """Whether the last import hung or crashed, or its process died before it ended."""
        return os.path.exists(self._file(origin)) or bool(self._abandoned_marks(origin))

    def hung_lately(self, origin: str) -> str | None:
        """The cause of a recent hang, unless the config or a file on its stack has changed since."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            note = json.loads(self._file(origin).read_bytes())
            is_recent = 0 <= time.time() - note["time"] < _SECONDS_UNTIL_FULL_WAIT
            if is_recent and note["stamps"] == self._stamps(note["stamps"]):
                cause: str | None = note["hang"]
                return cause
        return None

    def write(self, origin: str, hang: str | None, files: Iterable[str]) -> None:
        """Note a failed import, with the cause if it hung, and the files on its stack."""
        note = {"time": time.time(), "hang": hang, "stamps": self._stamps(files)}
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file(origin).write_text(json.dumps(note))

    def clear(self, origin: str) -> None:
        """Forget what is noted of a source."""
        for file in (self._file(origin), *self._abandoned_marks(origin)):
            with suppress(OSError):
                file.unlink()

    @contextmanager
    def marking(self, origin: str) -> Iterator[None]:
        """Leave a mark that outlasts the block only if the process dies in it."""
        mark = self._file(origin).with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            mark.touch()
        try:
            yield
        finally:
            with suppress(OSError):
                mark.unlink()

    def _abandoned_marks(self, origin: str) -> list[Path]:
        marks = []
        own_name = self._file(origin).name
        with suppress(OSError):
            for entry in os.listdir(self._folder):
                name, _, pid = entry.partition(".")
                if name == own_name and pid.isdecimal() and not _is_running(int(pid)):
                    marks.append(self._folder / entry)
        return marks

    def _stamps(self, files: Iterable[str]) -> dict[str, str | None]:
        return {file: stamp(file, NEVER) for file in (*files, str(self._config.file))}

    def _file(self, origin: str) -> Path:
        return self._folder / str(zlib.crc32(ascii((sys.executable, self._config.root, origin)).encode()))

    @cached_property
    def _folder(self) -> Path:
        return cache_dir() / "imports"


def _is_running(pid: int) -> bool:
    import psutil

    return bool(psutil.pid_exists(pid))
