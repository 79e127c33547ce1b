"""Keeps what a command prints as a log. The command never waits for it."""

import os
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from manydoor import Redactor
from manydoor.toolkit import give_to_owner
from manydoor_profiler._folders import make_folder
from manydoor_profiler._run.cleaning import Cleaner

MAX_LOGS = 20
#: A log that reaches this size is renamed to `.1`, in place of the one before.
MAX_FILE_BYTES = 4 * 1024 * 1024

_MAX_BACKLOG_BYTES = 4 * 1024 * 1024
_BATCH_BYTES = 64 * 1024
_GATHER_SECONDS = 0.05
_CLOSING_SECONDS = 1.0
# The thread that copies the output shares Python's lock, so redaction rests for longer than it works.
_REST_PER_SECOND_OF_WORK = 5
_TAIL_CHARACTERS = 8000


class LogFile:
    """A command's file in `.manydoor/logs`. It is made at the first write, which also drops old logs."""

    def __init__(self, root: Path, command: Sequence[str]) -> None:
        self._root = root
        # The `logs` tools take files that differ only in their dates for rotations of one log.
        now = time.time()
        date = time.strftime("%Y%m%d-%H%M%S", time.localtime(now)) + f"-{int(now % 1 * 1e6):06}"
        self._name = f"{_label(command)}-{date}.log"
        self._file: BinaryIO | None = None

    def write(self, text: str) -> None:
        """Append text. Raises `OSError` if the file cannot be made or written."""
        if self._file and (self._file.tell() >= MAX_FILE_BYTES or not os.path.exists(self._file.name)):
            with suppress(FileNotFoundError):
                os.replace(self._file.name, f"{self._file.name}.1")
            self.close()
        self._file = self._file or self._open()
        self._file.write(text.encode())

    def close(self) -> None:
        """Close the file. A later write opens it again."""
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> BinaryIO:
        import fcntl

        path = make_folder(self._root, "logs") / self._name
        file = path.open("ab", buffering=0)
        give_to_owner(self._root, [path])
        with suppress(OSError):  # Some network folders have no locks.
            fcntl.flock(file, fcntl.LOCK_SH)
        with suppress(FileNotFoundError):  # Another run is dropping them.
            _drop_old_logs(path.parent)
        return file


def _label(command: Sequence[str]) -> str:
    """Name a log after the script or else the program, and never after an argument that may be a value."""
    script = command[1] if len(command) > 1 and command[1].endswith(".py") else command[0]
    return re.sub(r"[^A-Za-z0-9]+", "_", Path(script).stem)[:40] or "command"


def _drop_old_logs(folder: Path) -> None:
    import fcntl

    newest_first = sorted(folder.glob("*.log"), key=os.path.getmtime, reverse=True)
    for path in newest_first[MAX_LOGS:]:
        # A command that is still running holds a lock, and keeps its log.
        with suppress(BlockingIOError, PermissionError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
            Path(f"{path}.1").unlink(missing_ok=True)


class OutputLog:
    """Redacts and stores output on a thread. If that falls behind, it skips ahead and says so in the log."""

    def __init__(self, file: LogFile, redactor: Redactor) -> None:
        self.tail = ""
        """The end of what has been stored."""
        self.error: OSError | None = None
        """Why some output could not be stored."""
        self._file = file
        self._cleaners: dict[int, Cleaner] = defaultdict(lambda: Cleaner(redactor))
        self._lock = threading.Lock()
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._backlog_bytes = 0
        self._skipped_bytes: dict[int, int] = defaultdict(int)
        self._has_output = threading.Event()
        self._is_closing = threading.Event()

    def start(self) -> None:
        """Start storing, also after `close`."""
        self._is_closing.clear()
        self._thread = threading.Thread(target=self._store_until_closed, daemon=True)
        self._thread.start()

    def add(self, stream: int, data: bytes) -> None:
        """Queue some output of a stream, which any number may stand for."""
        if not data:
            return
        with self._lock:
            self._backlog.append((stream, data))
            self._backlog_bytes += len(data)
            self._skip_to_last(_MAX_BACKLOG_BYTES)
        self._has_output.set()

    def close(self, *, streams_go_on: bool = False) -> None:
        """Store the rest, or only its end if that takes too long.

        With `streams_go_on`, a line that has not ended is held for a later `start`.
        """
        self._is_closing.set()
        self._has_output.set()
        self._thread.join()
        deadline = time.monotonic() + _CLOSING_SECONDS
        while self._store_batch():
            if time.monotonic() > deadline:
                self._skip_to_last(2 * _BATCH_BYTES)
        if not streams_go_on:
            self._store("".join(cleaner.flush() for cleaner in self._cleaners.values()))
        self._file.close()

    def _store_until_closed(self) -> None:
        while self._has_output.wait() and not self._is_closing.is_set():
            self._has_output.clear()
            while not self._is_closing.is_set():
                started = time.thread_time()
                if not self._store_batch():
                    break
                self._is_closing.wait((time.thread_time() - started) * _REST_PER_SECOND_OF_WORK)
            if self._is_closing.wait(_GATHER_SECONDS):
                return

    def _skip_to_last(self, size: int) -> None:
        while self._backlog_bytes > size and len(self._backlog) > 1:
            stream, data = self._take()
            self._skipped_bytes[stream] += len(data)

    def _take(self) -> tuple[int, bytes]:
        stream, data = self._backlog.popleft()
        self._backlog_bytes -= len(data)
        return stream, data

    def _take_batch(self) -> tuple[int, bytes]:
        """Take the oldest output, and what follows it on the same stream."""
        stream, data = self._take()
        batch = bytearray(data)
        while self._backlog and self._backlog[0][0] == stream and len(batch) < _BATCH_BYTES:
            batch += self._take()[1]
        return stream, bytes(batch)

    def _store_batch(self) -> bool:
        """Store the oldest output, and return whether there was any."""
        with self._lock:
            if not self._backlog:
                return False
            stream, data = self._take_batch()
            skipped, self._skipped_bytes = self._skipped_bytes, defaultdict(int)
        for skipped_stream, size in skipped.items():
            self._cleaners[skipped_stream].skip()
            self._store(f"WARNING manydoor run: {size} bytes of output came too fast to be kept.\n")
        self._store(self._cleaners[stream].feed(data))
        return True

    def _store(self, text: str) -> None:
        if not text:
            return
        self.tail = (self.tail + text)[-_TAIL_CHARACTERS:]
        try:
            self._file.write(text)
        except OSError as error:
            self.error = error
