"""The memory that a request, test or job took."""

import mmap
import os
import sys
from functools import cache

from manydoor_profiler import Collector, Recording


@cache
def _sizes_file(pid: int) -> int:
    """Open a process's table of sizes. It stays open, because opening takes far longer than reading."""
    return os.open("/proc/self/statm", os.O_RDONLY)


def _resident_pages() -> int:
    _, resident, _, _, _, _, _ = os.pread(_sizes_file(os.getpid()), 200, 0).split()
    return int(resident)


def _resident_megabytes() -> float | None:
    """The process's size in memory. On macOS the standard library tells only its peak, on Windows nothing."""
    if sys.platform == "linux":
        try:
            pages = _resident_pages()
        except (OSError, ValueError):  # A daemon closes every descriptor, and may have reused this one.
            _sizes_file.cache_clear()
            pages = _resident_pages()
        return pages * mmap.PAGESIZE / 2**20
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None


class Memory(Collector):
    """Records the process's resident size, and its growth during the request."""

    def start(self, recording: Recording) -> None:
        """Note the size before the request."""
        recording.state[self] = _resident_megabytes()

    def finish(self, recording: Recording) -> None:
        """Add the `memory` part."""
        if now := _resident_megabytes():
            recording.parts["memory"] = {"process_mb": now, "growth_mb": now - recording.state.get(self, now)}
