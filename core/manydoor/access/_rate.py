"""A rate limit per caller, which worker processes can share."""

import mmap
import os
import struct
import tempfile
from hashlib import blake2b

# A caller's digest, the calls that the caller has spent, and when they were counted. Zeros are a full bucket.
_BUCKET = struct.Struct("8sdd")
_BUCKETS_IN_A_ROW = 8
_ROW_BYTES = _BUCKETS_IN_A_ROW * _BUCKET.size
_ROWS = 8192
_TABLE_BYTES = _ROWS * _ROW_BYTES


def make_shared_counts() -> int:
    """Return the descriptor of a table with no name, for the `RateLimit` of each worker."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("manydoor-rate")
    else:  # A Python that was built for an old glibc, as conda-forge's is, lacks it.
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, _TABLE_BYTES)
    return descriptor


class RateLimit:
    """A bucket for each caller that holds a minute's calls and refills evenly.

    The buckets are in a hash table of a fixed size. In a full row, a new caller takes the place of the one
    who has spent least.

    Args:
        per_minute: How many calls a bucket holds.
        shared: What `make_shared_counts` returned, to count together with other processes.
    """

    def __init__(self, per_minute: int, shared: int | None = None) -> None:
        self.per_minute = per_minute
        self._per_second = per_minute / 60
        self._shared = shared
        self._table = bytearray(_TABLE_BYTES) if shared is None else mmap.mmap(shared, _TABLE_BYTES)

    def take(self, caller: str, now: float) -> float:
        """Count a call and return 0, or return the seconds until one would be allowed."""
        if self._shared is None:
            return self._take(caller, now)
        os.lockf(self._shared, os.F_LOCK, 0)  # The system releases it if this worker dies.
        try:
            return self._take(caller, now)
        finally:
            os.lockf(self._shared, os.F_ULOCK, 0)

    def _take(self, caller: str, now: float) -> float:
        digest = blake2b(caller.encode(errors="surrogatepass"), digest_size=8).digest()
        offset, spent = self._find_bucket(digest, now)
        excess = spent + 1 - self.per_minute
        if excess > 0:
            return excess / self._per_second
        _BUCKET.pack_into(self._table, offset, digest, spent + 1, now)
        return 0

    def _find_bucket(self, digest: bytes, now: float) -> tuple[int, float]:
        """Where the caller's bucket is or may go, and how many calls it has yet to get back."""
        row = int.from_bytes(digest) % _ROWS * _ROW_BYTES
        others = []
        for offset in range(row, row + _ROW_BYTES, _BUCKET.size):
            owner, spent, counted_at = _BUCKET.unpack_from(self._table, offset)
            refill = (now - counted_at) * self._per_second
            spent = max(0, spent - refill)
            if owner == digest:
                return offset, spent
            others.append((spent, offset))
        _, offset_of_least_spent = min(others)
        return offset_of_least_spent, 0
