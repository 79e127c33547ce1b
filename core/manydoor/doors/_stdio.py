"""Takes standard input and output away from plugins, and redacts what they print."""

import contextlib
import io
import os
import sys
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

if TYPE_CHECKING:
    from manydoor._redaction import Redactor


class Stdio(NamedTuple):
    """The process's real standard input and output."""

    input: BinaryIO
    output: BinaryIO


def claim_stdio() -> Stdio:
    """Call before any plugin loads. Afterwards descriptor 0 is at its end and descriptor 1 is stderr."""
    if sys.stdout:
        sys.stdout.flush()
    while (empty := os.open(os.devnull, os.O_RDWR)) <= 2:  # The program was started with that one closed.
        os.set_inheritable(empty, True)
    stdio = Stdio(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(empty, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def let_go() -> None:
        """A fork that outlives us must not keep our reader waiting for the end."""
        for stream in (one for one in stdio if not one.closed):
            os.dup2(empty, stream.fileno(), inheritable=False)

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=let_go)
    return stdio


def redact_stderr(redactor: "Redactor") -> None:
    """Redact, line by line, all that Python code prints or logs from now on."""
    redactor.text("")  # It sets itself up on first use, and that must not be a line printed by the set-up.
    sys.stdout = sys.stderr = io.TextIOWrapper(
        _Redacting(redactor), encoding="utf-8", errors="backslashreplace", line_buffering=True
    )


class _Redacting(io.FileIO):
    def __init__(self, redactor: "Redactor") -> None:
        super().__init__(2, "w", closefd=False)
        self._redactor = redactor

    def write(self, data: Any, /) -> int:
        text = self._redactor.text(bytes(data).decode(errors="replace"))[0]
        rest = memoryview(text.encode())
        # A closed or full stderr must not fail the tool that printed.
        with contextlib.suppress(OSError):
            while rest:
                rest = rest[os.write(2, rest) :]
        return len(data)
