"""Passes signals on to a command, each once, and ends this process as the command ended.

The command stays in this process's group, so the terminal and job control reach it directly. A signal for
the whole group, such as Ctrl-C, must therefore not be passed on, and one for this process alone must.
"""

import os
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_WITNESS_SECONDS = 1


class _Witness:
    """A process in this group that dies of the group's signals. A handler cannot tell whom one was for."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self._cat = subprocess.Popen(["cat"], stdin=pipe, stdout=pipe, bufsize=0, cwd="/")

    def is_alive(self) -> bool:
        """Ask for an echo, which a process with a fatal signal pending never gives."""
        assert self._cat.stdin
        assert self._cat.stdout
        try:
            self._cat.stdin.write(b".")
        except BrokenPipeError:
            return False
        has_answered = select.select([self._cat.stdout], [], [], _WITNESS_SECONDS)[0]
        return not has_answered or bool(self._cat.stdout.read(1))

    def close(self) -> None:
        with self._cat:
            self._cat.kill()


class Forwarder:
    """A context manager within which signals go to the command, and do not end this process."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._waiting: list[int] = []
        self._is_handling = False
        self._witness: _Witness | None = None
        known = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
        handlers = {number: signal.getsignal(number) for number in known}
        # A signal that is ignored, as under nohup, stays so for the command.
        self._previous = {
            number: handler for number, handler in handlers.items() if handler != signal.SIG_IGN
        }

    def __enter__(self) -> "Forwarder":
        for number in self._previous:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        self._child = None
        self._close_witness()
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def send_to(self, child: "subprocess.Popen[bytes]") -> None:
        """Name the command's process, which also gets the signals that came while it was started."""
        self._replace_witness()
        self._child = child
        for number in self._early:
            child.send_signal(number)

    @contextmanager
    def kept_from_new_threads(self) -> Iterator[None]:
        """Have threads that start in the block take no signal, since that would not wake the main thread."""
        if not hasattr(signal, "pthread_sigmask"):
            yield
            return
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._previous)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _handle(self, number: int, _: object) -> None:
        if self._child is None:
            self._early.append(number)
            return
        # A signal can interrupt the handling of another, whose dead witness it would take for its own.
        self._waiting.append(number)
        while self._waiting and not self._is_handling:
            self._is_handling = True
            if self._waiting:  # An interrupting handler may have emptied it.
                self._pass_on(self._child, self._waiting.pop(0))
            self._is_handling = False

    def _pass_on(self, child: "subprocess.Popen[bytes]", number: int) -> None:
        if not self._has_reached(child):
            child.send_signal(number)

    def _has_reached(self, child: "subprocess.Popen[bytes]") -> bool:
        if os.name != "posix":
            return True  # A console sends Ctrl-C to each of its processes.
        if self._witness is None or self._witness.is_alive():
            return False
        self._replace_witness()
        try:
            return os.getpgid(child.pid) == os.getpgrp()
        except ProcessLookupError:
            return True

    def _replace_witness(self) -> None:
        self._close_witness()
        with suppress(OSError):  # With no `cat`, every signal is passed on.
            self._witness = _Witness()

    def _close_witness(self) -> None:
        witness, self._witness = self._witness, None
        if witness:
            witness.close()


def end_as(returncode: int) -> int:
    """Die of the signal that killed the command, if one did. Otherwise return its exit status."""
    if returncode >= 0:
        return returncode
    import resource

    number = -returncode
    # A core file of this process would overwrite the command's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
