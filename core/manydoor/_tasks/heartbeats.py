"""`Heartbeats`: which workers of a shared store are alive."""

import time

from manydoor._tasks.storage import Storage


class Heartbeats:
    """Each worker keeps renewing the time until which it is alive. Use it within `storage.reaching`."""

    def __init__(self, storage: Storage) -> None:
        self._workers = storage.space("workers")

    def beat(self, worker: str, lease_seconds: float) -> None:
        """Say that `worker` is alive."""
        self._workers.put_data(worker, b"%f" % (time.time() + lease_seconds))

    def leave(self, worker: str) -> None:
        """Say that `worker` has stopped."""
        self._workers.delete_data(worker)

    def is_alive(self, worker: str) -> bool:
        """Whether `worker` has been heard from in time."""
        return any(map(_is_ahead, self._workers.peek_many([worker]).values()))

    def has_any(self) -> bool:
        """Whether any worker is alive."""
        return any(map(_is_ahead, self._workers.result_items().values()))

    def forget_the_dead(self) -> None:
        """Remove the workers whose time has passed."""
        for worker, until in self._workers.result_items().items():
            if not _is_ahead(until):
                self.leave(worker)


def _is_ahead(until: bytes) -> bool:
    return float(bytes(until)) > time.time()
