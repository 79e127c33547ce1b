"""The memory that a request, test or job took."""

import mmap
import sys

from manydoor_profiler import Collector, Recording


def _resident_megabytes() -> float | None:
    """The process's size in memory. On macOS the standard library tells only its peak, on Windows nothing."""
    if sys.platform == "linux":
        with open("/proc/self/statm", "rb", buffering=0) as sizes:
            resident_pages = int(sizes.read().split()[1])
        return resident_pages * mmap.PAGESIZE / 2**20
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
