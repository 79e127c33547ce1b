"""The recorder's calls into watching. Without a watch they cost one `access`, and import nothing."""

import os

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._watching import state


def follow_watches(root: str) -> None:
    """Start and stop watching as the runs in a project ask. It raises nothing."""
    if state.is_armed or os.access(f"{root}{os.sep}{state.FOLDER}", os.F_OK):
        with guard("follow the watches"):
            from manydoor_profiler._watching.watcher import watcher

            watcher.refresh(root)


def follow_from_start(root: str) -> None:
    """Watch a process that has just started, also before its first profile. It raises nothing."""
    follow_watches(root)
    if state.trace_this_thread:
        state.trace_this_thread()
