"""Lines in and out of the standard streams, whatever they are attached to. All that is POSIX-only is here."""

import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from manydoor.doors import Host, LineSplitter, Overlong

_CHUNK = 256 * 1024


def _pollable(descriptor: int) -> bool:
    """Files and Windows pipes cannot be polled. A terminal, or the pipe of stderr, must keep blocking."""
    mode = os.fstat(descriptor).st_mode
    piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    return os.name == "posix" and piped and not os.path.sameopenfile(descriptor, 2)


async def read_lines(descriptor: int, app: Host) -> AsyncIterator[bytes | Overlong]:
    read: Callable[[], Awaitable[bytes]] = partial(app.in_thread, os.read, descriptor, _CHUNK)
    with contextlib.ExitStack() as stack:
        if _pollable(descriptor):
            reader = asyncio.StreamReader(_CHUNK)
            transport, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(descriptor), "rb", 0)
            )
            stack.callback(transport.close)
            read = partial(reader.read, _CHUNK)
        splitter = LineSplitter(app.config.limits.message_bytes)
        with contextlib.suppress(OSError):  # A reset socket or a closed terminal is an end of input too.
            while chunk := await read():
                for line in filter(_has_message, splitter.feed(chunk)):
                    yield line
        for line in filter(_has_message, splitter.finish()):
            yield line


def _has_message(line: bytes | Overlong) -> bool:
    return isinstance(line, Overlong) or (bool(line) and not line.isspace())


class Output:
    """Queues lines for `run`, so that a client that is slow to read never blocks the loop."""

    def __init__(self, descriptor: int, app: Host) -> None:
        self._descriptor = descriptor
        self._app = app
        self._polled = _pollable(descriptor)
        self._queued: list[bytes] = []
        self._filled = asyncio.Event()
        self._backlog = 0
        self.emptied = asyncio.Event()
        self.emptied.set()

    @property
    def full(self) -> bool:
        return self._backlog > self._app.config.limits.message_bytes

    def write(self, line: bytes) -> None:
        self._queued += (line, b"\n")
        self._backlog += len(line) + 1
        self._filled.set()
        self.emptied.clear()

    async def run(self) -> None:
        """Write until cancelled, or until nobody is reading any more."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self._polled:
                os.set_blocking(self._descriptor, False)
                stack.callback(os.set_blocking, self._descriptor, True)
            while await self._filled.wait():
                self._filled.clear()
                rest, self._queued = memoryview(b"".join(self._queued)), []
                while rest:
                    written = await self._write_some(rest)
                    rest, self._backlog = rest[written:], self._backlog - written
                if not self._backlog:
                    self.emptied.set()

    async def _write_some(self, data: memoryview) -> int:
        if not self._polled:
            return await self._app.in_thread(os.write, self._descriptor, data)
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            if sys.platform == "linux":  # A wider pipe takes a large reply in a few turns instead of dozens.
                import fcntl

                with contextlib.suppress(OSError):
                    fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 4 * _CHUNK)
            loop, writable = asyncio.get_running_loop(), asyncio.Event()
            loop.add_writer(self._descriptor, writable.set)
            try:
                await writable.wait()
            finally:
                loop.remove_writer(self._descriptor)
            return 0
