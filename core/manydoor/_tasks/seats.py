"""Each queue in `.manydoor/` has one seat for a worker: a locked file, which the system frees if it dies."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from manydoor._model.errors import Failure

_POLL_SECONDS = 0.002
_STALE_SECONDS = 24 * 3600


class Seat:
    """The seat of one queue. Its file holds the name of the worker that has it.

    Raises:
        Failure: The system has no such locks.
    """

    def __init__(self, folder: Path, queue: str) -> None:
        if sys.platform == "win32":
            raise Failure("On Windows, set tasks.url and run `manydoor tasks work`.", "unavailable")
        self.queue = queue
        """The queue's name."""
        self.file = folder / f"{queue}.lock"
        """The file that is locked."""

    def holder(self) -> str | None:
        """The worker that has the seat, if any does."""
        import fcntl

        with suppress(FileNotFoundError), self.file.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().decode()
        return None

    def take(self) -> int | None:
        """Take the seat for a new worker, unless one has it. Closing the returned descriptor gives it up."""
        import fcntl

        while self.holder() is None:
            descriptor = os.open(self.file, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:  # Somebody has taken it, or is only looking.
                os.close(descriptor)
                time.sleep(_POLL_SECONDS)
                continue
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{self.queue}-{os.urandom(6).hex()}".encode())
            return descriptor
        return None


def is_seated(folder: Path, worker: str) -> bool:
    """Whether a local worker is alive."""
    return Seat(folder, worker.rpartition("-")[0]).holder() == worker


def remove_stale_seats(folder: Path) -> None:
    """Delete the files of the seats that nobody has taken for a day."""
    for file in folder.glob("*.lock"):
        with suppress(FileNotFoundError):
            is_old = file.stat().st_mtime + _STALE_SECONDS < time.time()
            if is_old and Seat(folder, file.stem).holder() is None:
                file.unlink()
