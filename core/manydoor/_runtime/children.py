"""Ends the processes that a plugin has started."""

import contextlib
import os
import signal
import sys

_SECONDS_TO_EXIT = 0.2


def end_children(pid: int) -> None:
    """Terminate every descendant of a process, and kill those that linger. Never raises."""
    import psutil

    with contextlib.suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for child in children:
                with contextlib.suppress(psutil.Error):
                    end(child)
            _, children = psutil.wait_procs(children, timeout=_SECONDS_TO_EXIT)


def end_group(leader: int) -> None:
    """Kill the orphans of a process that led its own session, which no search for children finds."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
