"""Takes on a caller's streams, folder and signals for the length of its command."""

import marshal
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from manydoor_cli.warm.client import LENGTH_BYTES, READY

_STANDARD_STREAMS = (0, 1, 2)
_MOST_DESCRIPTORS = 4
_SECONDS_TO_ASK = 5
_SECONDS_TO_UNWIND = 5
_CHUNK_BYTES = 64 * 1024
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Request(NamedTuple):
    """What a caller sends. Keep its form: after an upgrade, a new client speaks to an old process."""

    launcher: list[str]
    import_path: list[str]
    words: list[str]
    variables: dict[str, str]
    folder: str
    umask: int


class Caller:
    """A command's connection. Making it asks for the request.

    Raises:
        OSError: The caller has gone, or sent something that is no request.
    """

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        connection.settimeout(_SECONDS_TO_ASK)
        connection.sendall(READY)
        length, self._descriptors, _, _ = socket.recv_fds(connection, LENGTH_BYTES, _MOST_DESCRIPTORS)
        try:
            for descriptor in self._descriptors:
                os.set_inheritable(descriptor, False)
            self.request = Request._make(marshal.loads(self._read(int.from_bytes(length))))
        except (OSError, EOFError, ValueError, TypeError) as error:
            for descriptor in self._descriptors:
                os.close(descriptor)
            raise ConnectionError("No request came.") from error
        connection.settimeout(None)

    def tell(self, message: bytes) -> None:
        """Send a message, unless the caller has gone."""
        with suppress(OSError):
            self.connection.sendall(message)

    @contextmanager
    def streams(self) -> Iterator[None]:
        """Make the caller's standard streams this process's. Afterwards it holds none of them."""
        own = [os.dup(descriptor) for descriptor in _STANDARD_STREAMS]
        _flush()
        _move_to_standard_streams(self._descriptors)
        # Until a command claims them, these are as Python makes them.
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        sys.stdout = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
        try:
            yield
        finally:
            _flush()
            _move_to_standard_streams(own)

    def release(self) -> None:
        """Hang up. What a program that the command started prints from now on is dropped."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
        threading.Thread(target=self._drop_late_output, daemon=True).start()

    @contextmanager
    def signals(self) -> Iterator[None]:
        """Raise the caller's signals in the main thread. A caller that is killed interrupts its command."""
        is_over = threading.Event()
        lock = threading.Lock()

        def interrupt() -> None:
            with lock:
                if not is_over.is_set():
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

        def forward() -> None:
            with suppress(OSError):
                while self.connection.recv(1):
                    interrupt()
            interrupt()
            if not is_over.wait(_SECONDS_TO_UNWIND):
                interrupt()  # The second ends the process.

        handlers = {number: signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS}
        try:
            threading.Thread(target=forward, daemon=True).start()
            yield
        finally:
            for number in _STOP_SIGNALS:
                signal.signal(number, lambda number, frame: None)
            with lock:
                is_over.set()
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (chunk := self.connection.recv(size - len(data))):
            data += chunk
        return data

    def _drop_late_output(self) -> None:
        """Read the relay to its end, so that no writer is blocked or killed, once the caller has left it."""
        with self.connection, suppress(OSError):
            while self.connection.recv(1):
                pass
        for relay in self._descriptors[len(_STANDARD_STREAMS) :]:
            waiter = select.poll()
            waiter.register(relay, select.POLLIN)
            while waiter.poll() and os.read(relay, _CHUNK_BYTES):
                pass
            os.close(relay)


def _move_to_standard_streams(descriptors: list[int]) -> None:
    for descriptor, standard in zip(descriptors, _STANDARD_STREAMS, strict=False):
        os.dup2(descriptor, standard)
        os.close(descriptor)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError, AttributeError):  # A plugin may have closed or replaced it.
            stream.flush()  # type: ignore[union-attr]
