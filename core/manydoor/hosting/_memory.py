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

    options = {_M_MMAP_THRESHOLD: 32 * _MEBIBYTE, _M_TRIM_THRESHOLD: 64 * _MEBIBYTE}
    if _counts_reserved_memory():
        # Each thread would reserve 8 MiB for its stack, and many would reserve 64 MiB for an arena.
        threading.stack_size(threading.stack_size() or 2 * _MEBIBYTE)
        options[_M_ARENA_MAX] = 1
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not any(name.startswith("MALLOC_") for name in os.environ):
        for option, value in options.items():
            mallopt(option, value)


def _counts_reserved_memory() -> bool:
    """Whether `ulimit -v` or `ulimit -d` is set. Unlike a container's cap, they count untouched pages."""
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)
