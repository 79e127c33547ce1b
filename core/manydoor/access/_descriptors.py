"""How many of the process's file descriptors connections may take."""

import contextlib
import logging
import os
import sys
import time

# One door leaves a quarter free and all doors an eighth: for health checks, and for the files of tools.
_SHARE_OF_ONE_DOOR = 3 / 4
_SHARE_OF_ALL_DOORS = 7 / 8
_NO_LIMIT = 2**30
_SECONDS_BETWEEN_WARNINGS = 600


class Descriptors:
    """Tells how near the process is to its limit of open files.

    The system gives each new socket the lowest free number, so that number says how many are in use.
    """

    def __init__(self) -> None:
        self.limit = _open_files_limit()
        """How many files and sockets the process may have open."""
        self.most_connections = int(self.limit * _SHARE_OF_ONE_DOOR)
        """The bound for a door whose library accepts connections for itself."""
        self._quiet_until = 0.0

    def check(self) -> None:
        """Log the warning of `are_scarce` if it is due, for a door that never sees its connections."""
        with contextlib.suppress(OSError):
            os.fstat(self.most_connections)  # It is open only if all below it have been.
            self.are_scarce(self.most_connections)

    def are_scarce(self, newest: int) -> bool:
        """Whether a door must close a connection in order to keep the one whose descriptor is `newest`.

        A warning is logged somewhat sooner, at most once in ten minutes.
        """
        if newest >= self.most_connections and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            logging.getLogger("manydoor").warning(
                "Near the limit of %d open files, so connections may be closed or refused. "
                "To serve more, raise `ulimit -n`.",
                self.limit,
            )
        return newest >= self.limit * _SHARE_OF_ALL_DOORS


def _open_files_limit() -> int:
    if sys.platform == "win32":
        return _NO_LIMIT
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _NO_LIMIT if limit == resource.RLIM_INFINITY else min(limit, _NO_LIMIT)
