"""Takes standard input and output away from plugins, and redacts what they print."""

import contextlib
import io
import os
import sys
from collections import deque
from typing import Any, BinaryIO, NamedTuple

from manydoor._redaction import Redactor
from manydoor._redaction.loading import is_loading, loading
from manydoor._redaction.running import call_redactor

_STDIN = 0
_STDOUT = 1
_STDERR = 2

_claimed: list[BinaryIO] = []


class Stdio(NamedTuple):
    """The process's real standard input and output."""

    input: BinaryIO
    output: BinaryIO


def claim_stdio() -> Stdio:
    """Take the real standard input and output, so that no plugin or child process can reach them.

    Call it before any plugin loads. Afterwards descriptor 0 reads nothing, and descriptor 1 is stderr.
    """
    if sys.stdout:
        sys.stdout.flush()
    null = _open_null_device()
    stdio = Stdio(os.fdopen(os.dup(_STDIN), "rb"), os.fdopen(os.dup(_STDOUT), "wb"))
    os.dup2(null, _STDIN)
    os.dup2(_STDERR, _STDOUT)
    os.close(null)
    sys.stdout = sys.stderr
    _claimed[:] = [*(stream for stream in _claimed if not stream.closed), *stdio]
    return stdio


def _release_in_fork() -> None:
    # A fork that outlives this process must not keep the reader of our output waiting for its end.
    null = _open_null_device()
    for stream in _claimed:
        if not stream.closed:
            os.dup2(null, stream.fileno(), inheritable=False)
    os.close(null)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_release_in_fork)


def _open_null_device() -> int:
    """Return a descriptor above the standard three. Any of those that is closed gets the null device too."""
    while True:
        descriptor = os.open(os.devnull, os.O_RDWR)
        if descriptor > _STDERR:
            return descriptor
        os.set_inheritable(descriptor, True)


def redact_stderr(redactor: Redactor) -> None:
    """Redact, line by line, all that Python code prints or logs from now on."""
    sys.stdout = sys.stderr = _RedactedText(
        _RedactedStderr(redactor), encoding="utf-8", errors="backslashreplace", line_buffering=True
    )


class _RedactedText(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        # An unfinished line may leave the buffer when its call is over, so that call's secrets go first.
        redactor = call_redactor.get()
        if redactor is None or is_loading() or text.endswith("\n"):
            return super().write(text)
        super().write(redactor.known_only.text(text)[0])
        return len(text)


class _RedactedStderr(io.FileIO):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__(_STDERR, "w", closefd=False)
        self._redactor = redactor
        self._waiting: deque[tuple[str, Redactor | None]] = deque()

    def write(self, data: Any, /) -> int:
        text = bytes(data).decode(errors="replace")
        if is_loading():
            # A warning printed while the redactor sets itself up cannot be redacted until that is done.
            self._waiting.append((text, call_redactor.get()))
        else:
            self.flush()
            self._send(text, call_redactor.get())
            self.flush()
        return len(data)

    def flush(self) -> None:
        with contextlib.suppress(IndexError):  # Another thread may take the last one.
            while self._waiting and not is_loading():
                self._send(*self._waiting.popleft())

    def _send(self, text: str, of_call: Redactor | None) -> None:
        # A call's redactor may hide only known values, so the project's has its turn too.
        with loading():  # What is printed meanwhile, as by an import under `python -v`, waits its turn.
            if of_call:
                text, _ = of_call.text(text)
            text, _ = self._redactor.text(text)
        rest = memoryview(text.encode())
        # A closed or full stderr must not fail the tool that printed.
        with contextlib.suppress(OSError):
            while rest:
                written = os.write(_STDERR, rest)
                rest = rest[written:]
