"""Tells a reader whether the process behind a running profile still exists."""

import os
import time
from pathlib import Path
from typing import Any

# How late a refresh may be, on a busy machine, before its process is taken for dead.
_GRACE_SECONDS = 10


def signature(next_update_in: float) -> dict[str, Any]:
    """Return the fields of a `running` part that `has_died` reads."""
    pid, now = os.getpid(), time.time()
    return {
        "pid": pid,
        "pid_space": _pid_space(),
        "started": _start_of(pid),
        "updated": now,
        "next_update": now + next_update_in,
    }


def has_died(running: dict[str, Any]) -> bool:
    """Whether the process that wrote a `running` part has ended without finishing that work.

    On Linux the system is asked. Elsewhere, and for a process in another container, the sign is that the
    part has not been refreshed in time.
    """
    if running.get("started") and running.get("pid_space") == _pid_space():
        return bool(_start_of(running["pid"]) != running["started"])
    return bool(time.time() > running.get("next_update", running["updated"]) + _GRACE_SECONDS)


def _pid_space() -> str | None:
    """Name the container and the boot within which a pid means one process."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return None


def _start_of(pid: int) -> int | None:
    """Return when a live process started, which tells it from a later one with the same pid."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    is_zombie = state == b"Z"
    return None if is_zombie else int(fields[18])
