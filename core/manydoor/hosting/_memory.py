"""Fits a server's use of memory to its work, and to any limit that `ulimit` has set."""

import os
import sys
import threading

# The parameters of glibc's mallopt(3).
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MEBIBYTE = 1024 * 1024


def tune_memory() -> None:
    """Keep up to 64 MiB of freed memory, and reserve little under a `ulimit`. It acts only on Linux.

    By default glibc gives the buffers of a large message back to the kernel, and the next one then spends up
    to half of its time on page faults. An operator's own `MALLOC_*` variables are left in force.
    """
    if sys.platform != "linux":
        return
    import ctypes

    if _counts_reserved_memory():
        # At the usual 8 MiB each, the stacks of 128 threads would fill a gigabyte.
        threading.stack_size(threading.stack_size() or 2 * _MEBIBYTE)
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not any(name.startswith("MALLOC_") for name in os.environ):
        mallopt(_M_MMAP_THRESHOLD, 32 * _MEBIBYTE)
        mallopt(_M_TRIM_THRESHOLD, 64 * _MEBIBYTE)
        mallopt(_M_ARENA_MAX, 1)  # Or else each of many arenas would keep that much.


def _counts_reserved_memory() -> bool:
    """Whether `ulimit -v` or `ulimit -d` is set. Unlike a container's cap, they count untouched pages."""
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)
