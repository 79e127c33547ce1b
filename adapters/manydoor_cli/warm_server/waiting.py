"""The commands that wait for their turn."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from manydoor.hosting import WarmListener
from manydoor_cli.warm.client import BUSY, WAIT

_POLL_SECONDS = 0.1


class WaitingLine:
    """Accepts connections on a thread of its own, since the main one may be running a command.

    Args:
        listener: Where the connections come from.
        on_arrival: Called on that thread, after each has joined the line.
    """

    def __init__(self, listener: WarmListener, on_arrival: Callable[[], object]) -> None:
        self.turn_away_at: float | None = None
        """When, by `time.monotonic`, those who wait had better run cold. They may even be waited for."""
        self._listener = listener
        self._on_arrival = on_arrival
        self._lock = threading.Lock()
        self._waiting: list[socket.socket] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def take(self) -> socket.socket | None:
        """The connection that has waited longest, if there is any."""
        with self._lock:
            return self._waiting.pop(0) if self._waiting else None

    def _accept(self) -> None:
        while self._listener.socket.fileno() >= 0:
            connection = self._listener.accept(_POLL_SECONDS)
            with self._lock:
                self._tell_those_waiting()
                if connection:
                    self._waiting.append(connection)
            if connection:
                self._on_arrival()

    def _tell_those_waiting(self) -> None:
        turn_away_at = self.turn_away_at
        is_too_late = turn_away_at is not None and time.monotonic() > turn_away_at
        for connection in self._waiting:
            with suppress(OSError):  # It has given up, or is stopped.
                connection.send(BUSY if is_too_late else WAIT, socket.MSG_DONTWAIT)
        while is_too_late and self._waiting:
            self._waiting.pop().close()
