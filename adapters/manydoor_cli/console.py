"""The way out to stdout and stderr, in the format that the user chose."""

import contextlib
import json
import os
import stat
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

# `doors` and `hosting` import a name on its first use, and `--help` uses none.
from manydoor import Failure, doors, hosting

if TYPE_CHECKING:
    from manydoor.doors import PluginInfo, Stdio

_STDERR = 2


class Console:
    """Prints results on stdout and notes on stderr. Writing to stdout raises `OSError` if that fails."""

    def __init__(self) -> None:
        self.json = False
        """Whether stdout is to be exactly one JSON document."""
        self._stdio: Stdio | None = None
        self._has_written = False

    @property
    def stdio(self) -> "Stdio":
        """The real standard input and output. From its first use, what plugins print goes to stderr."""
        if self._stdio is None:
            self._stdio = hosting.claim_stdio()
        return self._stdio

    def emit(self, data: Any, text: str | Iterable[str]) -> None:
        """Print a command's one result: `data` under `--format json`, else `text`, or its lines."""
        if self.json:
            self.write(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
        else:
            self.write(text if isinstance(text, str) else "\n".join(text))

    def write(self, text: str) -> None:
        """Print text, with control characters spelled out, and end its last line."""
        if text:
            self.write_bytes(doors.printable(text).removesuffix("\n").encode() + b"\n")

    def write_bytes(self, data: bytes) -> None:
        """Write to stdout exactly these bytes."""
        self.stdio.output.write(data)
        self.stdio.output.flush()
        self._has_written = True

    def stdout_is_redirected(self) -> bool:
        """Whether stdout is kept apart from what a reader sees: it is no terminal, and not also stderr."""
        output = self.stdio.output
        return not output.isatty() and not os.path.sameopenfile(output.fileno(), _STDERR)

    def stdout_is_a_file(self) -> bool:
        """Whether stdout is redirected to a regular file. A pipe may still lead to a terminal."""
        return self.stdout_is_redirected() and stat.S_ISREG(os.fstat(self.stdio.output.fileno()).st_mode)

    def close_stdout(self) -> None:
        """Let the reader see the end of the output. It never fails."""
        if self._stdio:
            with contextlib.suppress(OSError):  # The reader, such as `head`, may have left.
                self._stdio.output.close()

    def note(self, message: str) -> None:
        """Print a line on stderr, with control characters spelled out."""
        print(doors.printable(message), file=sys.stderr)

    def warn(self, message: str) -> None:
        """Print a warning on stderr."""
        self.note(f"warning: {message}")

    def warn_of_problems(self, plugins: Iterable["PluginInfo"]) -> None:
        """Warn of each plugin or capability that did not load."""
        for info in plugins:
            for problem in info.problems:
                self.warn(problem)

    def fail(self, failure: Failure) -> int:
        """Report a failure, and return its exit status. It goes to stderr if stdout has its document."""
        if self.json and not self._has_written:
            with contextlib.suppress(OSError):  # Stdout itself may be what failed.
                self.emit(doors.error_json(failure), "")
                return doors.STATUS[failure.code].exit
        self.note(f"error ({failure.code}): {failure.message}")
        return doors.STATUS[failure.code].exit
