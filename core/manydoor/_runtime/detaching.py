"""Starts a process that outlives this one."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO

# The first process exits at once, so that the second is nobody's child, and no clean-up of children ends it.
_DETACH = """
import os, sys
if pid := os.fork():
    print(pid)
else:
    os.dup2(2, 1)
    os.execv(sys.argv[1], sys.argv[1:])
"""


def start_detached(
    command: Sequence[str],
    descriptor: int,
    log: IO[bytes],
    folder: str | os.PathLike[str] | None = None,
    variables: Mapping[str, str] | None = None,
) -> int:
    """Start `command` in a session of its own, and return its process id.

    Args:
        command: The program and its arguments, to which the number of `descriptor` is added.
        descriptor: The one open file that it inherits.
        log: Takes its output.
        folder: Its working folder, if that is not this process's.
        variables: Its environment, likewise.

    Raises:
        ChildProcessError: Or another `OSError`, if it cannot be started.
    """
    detaching = subprocess.run(
        [sys.executable, "-ISc", _DETACH, *command, str(descriptor)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=log,
        pass_fds=[descriptor],
        start_new_session=True,
        cwd=folder,
        env=variables,
    )
    if not detaching.stdout:
        raise ChildProcessError(f"it ended as it started; see {log.name}")
    return int(detaching.stdout)
