"""Lines in and out of the standard streams, whatever they are attached to. All that is POSIX-only is here."""

import asyncio
import contextlib
import os
import stat
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from manydoor.doors import Host, LineSplitter, Overlong

_CHUNK = 256 * 1024
_LARGE_PIECE = 32 * 1024
_WIDE_PIPE = 1024 * 1024  # The most that Linux allows by default.


def _pollable(descriptor: int) -> bool:
    """Files and Windows pipes cannot be polled. A terminal, or the pipe of stderr, must keep blocking."""
    mode = os.fstat(descriptor).st_mode
    piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    return os.name == "posix" and piped and not os.path.sameopenfile(descriptor, 2)


async def read_lines(descriptor: int, app: Host) -> AsyncIterator[bytes | Overlong]:
    """Yield each line that is not blank, until the input ends or breaks."""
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
        self._queued: deque[bytes] = deque()
        self._queued_bytes = 0
        self._filled = asyncio.Event()
        self.emptied = asyncio.Event()
        """Set while every line has been written."""
        self.emptied.set()
        self._on_emptied: list[Callable[[], None]] = []

    @property
    def full(self) -> bool:
        """Whether so much is unwritten that whoever makes more should wait for `emptied`."""
        return self._queued_bytes > self._app.config.limits.message_bytes

    def write(self, line: bytes) -> None:
        """Queue a line, which is given without its line feed. Never blocks or fails."""
        self._queued += (line, b"\n")
        self._queued_bytes += len(line) + 1
        self._filled.set()
        self.emptied.clear()

    def when_emptied(self, callback: Callable[[], None]) -> None:
        """Call `callback` once every line has been written."""
        if self.emptied.is_set():
            callback()
        else:
            self._on_emptied.append(callback)

    async def run(self) -> None:
        """Write until cancelled, or until nobody is reading any more."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self._polled:
                os.set_blocking(self._descriptor, False)
                stack.callback(os.set_blocking, self._descriptor, True)
            while await self._filled.wait():
                while self._queued:
                    await self._write_all(self._take_batch())
                self._filled.clear()
                self.emptied.set()
                while self._on_emptied:
                    self._on_emptied.pop()()

    def _take_batch(self) -> bytes:
        """Small pieces are joined, to save system calls. A large one goes alone, to save copying it."""
        if len(self._queued[0]) > _LARGE_PIECE:
            return self._queued.popleft()
        batch = []
        while self._queued and len(self._queued[0]) <= _LARGE_PIECE:
            batch.append(self._queued.popleft())
        return b"".join(batch)

    async def _write_all(self, data: bytes) -> None:
        unwritten = memoryview(data)
        while unwritten:
            try:
                if self._polled:
                    count = os.write(self._descriptor, unwritten)
                else:
                    count = await self._app.in_thread(os.write, self._descriptor, unwritten)
            except BlockingIOError:
                _widen_pipe(self._descriptor)
                await _until_writable(self._descriptor)
            else:
                unwritten = unwritten[count:]
                self._queued_bytes -= count


def _widen_pipe(descriptor: int) -> None:
    """A wider pipe takes a large reply in a few turns instead of dozens."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _WIDE_PIPE)


async def _until_writable(descriptor: int) -> None:
    loop = asyncio.get_running_loop()
    writable = asyncio.Event()
    loop.add_writer(descriptor, writable.set)
    try:
        await writable.wait()
    finally:
        loop.remove_writer(descriptor)
