"""Lets a server reuse the memory of one large reply for the next."""

import os
import sys

# The parameters of glibc's mallopt(3).
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MEBIBYTE = 1024 * 1024


def keep_freed_memory() -> None:
    """Ask the C library to keep up to 16 MiB of freed memory. It does nothing where that cannot be asked.

    By default glibc gives the buffers of a 1 MB reply back to the kernel, and the next reply then spends a
    quarter of its time on page faults. An operator's own `MALLOC_*` variables are left in force.
    """
    if sys.platform != "linux" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 8 * _MEBIBYTE)
        mallopt(_M_TRIM_THRESHOLD, 16 * _MEBIBYTE)
