"""Carries a command's output to where it was going, and to the log."""

import os
import select
import threading
from contextlib import suppress

from manydoor_profiler._run.log import OutputLog

STDOUT, STDERR = 1, 2

_PIPE_BYTES = 1024 * 1024
_READ_BYTES = 64 * 1024
_GATHER_SECONDS = 0.002
# More than a pipe holds. What comes after that much is a daemon's, and not the command's.
_MAX_BYTES_AFTER_EXIT = 2 * _PIPE_BYTES


def write_all(descriptor: int, data: bytes) -> None:
    """Write to a descriptor, even one that another process has made non-blocking. Raises `OSError`."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


class Channel:
    """A pipe that the command writes to in place of the descriptor `destination`."""

    def __init__(self, destination: int | None) -> None:
        self.destination = destination
        self.is_in_mid_line = False
        self.is_roomy = False
        self.reader, self.writer = self._open()

    def _open(self) -> tuple[int, int]:
        import fcntl

        reader, writer = os.pipe()
        # A large pipe lets the command write on while this process is busy. Only Linux has one.
        with suppress(AttributeError, OSError):
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            self.is_roomy = True
        return reader, writer

    def read(self) -> bytes:
        """Return what is there, or nothing once every writer has gone."""
        try:
            return os.read(self.reader, _READ_BYTES)
        except OSError:  # This is how a pseudo-terminal ends.
            return b""

    def write(self, data: bytes) -> None:
        """Pass output on. Raises `OSError` if the destination takes no more."""
        if data and self.destination is not None:
            self.is_in_mid_line = not data.endswith(b"\n")
            write_all(self.destination, data)


class TerminalChannel(Channel):
    """A pseudo-terminal for output alone. Input, Ctrl-C and job control stay with the real terminal."""

    def __init__(self, terminal: int) -> None:
        self._terminal = terminal
        super().__init__(terminal)

    def _open(self) -> tuple[int, int]:
        import termios

        reader, writer = os.openpty()
        modes = termios.tcgetattr(self._terminal)
        modes[1] &= ~termios.OPOST  # The real terminal translates line ends.
        termios.tcsetattr(writer, termios.TCSANOW, modes)
        termios.tcsetwinsize(writer, termios.tcgetwinsize(self._terminal))
        self._modes = termios.tcgetattr(writer)
        return reader, writer

    def write(self, data: bytes) -> None:
        """Pass output on, and also the input modes, which curses sets through its output."""
        import termios

        with suppress(termios.error):
            modes = termios.tcgetattr(self.reader)
            if modes != self._modes:
                self._modes = modes
                output_modes = termios.tcgetattr(self._terminal)[1]
                termios.tcsetattr(self._terminal, termios.TCSANOW, [modes[0], output_modes, *modes[2:]])
        super().write(data)

    def resize(self) -> None:
        """Take the real terminal's size."""
        import termios

        with suppress(termios.error):
            termios.tcsetwinsize(self.reader, termios.tcgetwinsize(self._terminal))


def own_channels() -> dict[int, Channel]:
    """Return a channel for this process's stdout and stderr. If they are one file, one keeps the order."""
    if os.name != "posix":
        return {}  # Windows cannot wait on pipes, so the command writes directly and leaves no log.
    channels = {STDOUT: _channel_to(STDOUT)}
    channels[STDERR] = channels[STDOUT] if os.path.sameopenfile(STDOUT, STDERR) else _channel_to(STDERR)
    return channels


def _channel_to(descriptor: int) -> Channel:
    return TerminalChannel(descriptor) if os.isatty(descriptor) else Channel(descriptor)


class Relay:
    """Copies from channels on a thread. Make it once the command holds their writing ends."""

    def __init__(self, channels: set[Channel], log: OutputLog) -> None:
        self._log = log
        self._open = {channel.reader: channel for channel in channels}
        for channel in channels:
            os.close(channel.writer)
        self._wake_reader, self._wake_writer = os.pipe()
        self._thread = threading.Thread(target=self._copy_until_woken, daemon=True)
        self._thread.start()

    @property
    def has_writers(self) -> bool:
        """Whether, after `finish`, a process that the command left behind can still write."""
        return bool(self._open)

    @property
    def destinations(self) -> set[int | None]:
        """Where the output of those writers goes."""
        return {channel.destination for channel in self._open.values()}

    def resize(self) -> bool:
        """Give each pseudo-terminal the size of the real one, and return whether there is any."""
        terminals = [
            channel for channel in self._open.copy().values() if isinstance(channel, TerminalChannel)
        ]
        for terminal in terminals:
            terminal.resize()
        return bool(terminals)

    def finish(self) -> None:
        """Copy what the command has written, without waiting for any process that it left behind."""
        os.write(self._wake_writer, b".")
        self._thread.join()
        for reader in list(self._open):
            copied = 0
            while reader in self._open and copied < _MAX_BYTES_AFTER_EXIT:
                if not select.select([reader], [], [], 0)[0]:
                    break
                copied += self._copy(reader)

    def copy_to_the_end(self) -> None:
        """Copy on this thread until every writer has gone."""
        while self._open:
            for reader in select.select(list(self._open), [], [])[0]:
                self._copy(reader)

    def _copy_until_woken(self) -> None:
        can_gather = all(channel.is_roomy for channel in self._open.values())
        while self._open:
            ready = select.select([*self._open, self._wake_reader], [], [])[0]
            if self._wake_reader in ready:
                return
            sizes = [self._copy(reader) for reader in ready]
            if can_gather and max(sizes) < _READ_BYTES:
                # Waking for each of many small writes would cost more than the writes do.
                select.select([self._wake_reader], [], [], _GATHER_SECONDS)

    def _copy(self, reader: int) -> int:
        channel = self._open[reader]
        data = channel.read()
        self._log.add(reader, data)
        try:
            channel.write(data)
        except OSError:
            data = b""  # Closing the channel gives the command the broken pipe.
        if not data:
            del self._open[reader]
            os.close(reader)
        return len(data)
