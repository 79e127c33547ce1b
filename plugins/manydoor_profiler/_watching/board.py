"""The files by which a run announces its watches to the project's processes, and they report their hits.

`.manydoor/watches` exists only while a run has watches. It holds two files for each such run: `NAME.json`
describes the watches, and every process appends to `NAME.hits`. Each line is a JSON object, or the number
of a watch, which counts one hit. So a process that is killed loses nothing.
"""

import json
import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from manydoor_profiler._sampling.liveness import has_died

#: How often a run touches its file, for the processes that cannot ask the system whether it is alive.
HEARTBEAT_SECONDS = 1.0
#: A process stops watching a place after this many hits.
MAX_COUNTED = 10_000

# With these, opening a link fails and opening a pipe does not hang.
_PLAIN_FILE_ONLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_OTHERS_MAY_WRITE = stat.S_IWGRP | stat.S_IWOTH


def read_announcement(file: Path, root: Path) -> dict[str, Any] | None:
    """Return what a run announced, or None if it has ended or the file is not the project owner's."""
    try:
        with open(os.open(file, os.O_RDONLY | _PLAIN_FILE_ONLY), "rb") as opened:
            status = os.fstat(opened.fileno())
            if not is_owners(status, root):
                return None
            announced: dict[str, Any] = json.load(opened)
        last_beat = min(status.st_mtime, time.time())
        if not has_died({**announced["run"], "next_update": last_beat + HEARTBEAT_SECONDS}):
            return announced
    except (OSError, ValueError, KeyError, TypeError):
        return None
    withdraw(file)
    return None


def is_owners(status: os.stat_result, root: Path) -> bool:
    """Whether a file is a plain one that only the project's owner can have written."""
    is_shared = os.name == "posix" and status.st_mode & _OTHERS_MAY_WRITE
    return stat.S_ISREG(status.st_mode) and status.st_uid == root.stat().st_uid and not is_shared


def withdraw(file: Path) -> None:
    """Delete a run's files, and the folder unless another run is using it."""
    for remove in (file.unlink, hits_file(file).unlink, file.parent.rmdir):
        with suppress(OSError):
            remove()


def hits_file(file: Path) -> Path:
    """Return the file for the hits of an announcement."""
    return file.with_suffix(".hits")


def append(hits: Path, entry: int | dict[str, Any]) -> bool:
    """Add a line to a run's hits, and return False if that cannot be done, as when the run has ended."""
    try:
        # Opened each time, because apps close descriptors that they do not know.
        descriptor = os.open(hits, os.O_WRONLY | os.O_APPEND | _PLAIN_FILE_ONLY)
        try:
            os.write(descriptor, f"{json.dumps(entry)}\n".encode())
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True
