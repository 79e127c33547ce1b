"""Runs a command in a process group of its own, so that all that it starts can be ended."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from manydoor_profiler._run.streams import Channel

_GRACE_SECONDS = 2
_POLL_SECONDS = 0.02


def start_group(
    command: Sequence[str], environment: Mapping[str, str], output: Channel
) -> "subprocess.Popen[bytes]":
    """Start a command with no input, and with both of its outputs on one channel. Raises `OSError`."""
    return subprocess.Popen(
        command,
        env={**environment, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=output.writer,
        stderr=output.writer,
        process_group=0,
    )


def end_group(leader: "subprocess.Popen[bytes]") -> None:
    """Ask a command's whole group to end, and after a moment make it."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            leader.poll()
            os.killpg(leader.pid, 0)  # This raises once the group is empty.
            time.sleep(_POLL_SECONDS)
        os.killpg(leader.pid, signal.SIGKILL)
    leader.wait()
