"""The audit log: JSON lines that say who called what, and how it ended."""

import contextlib
import errno
import json
import os
import sys
import time
from typing import IO, Any

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._model.folders import data_dir
from manydoor._redaction import Redactor

_VERSION = 1
_ROOM_FOR_ARGUMENTS = 8000
_ROOM_FOR_NAME = 1000
_LOCK_SECONDS = 1


class Audit:
    """Appends to the file that the config's `audit` names. An entry may bring a redactor of its own.

    Raises:
        Failure: The file cannot be opened.
    """

    def __init__(self, config: Config, redactor: Redactor) -> None:
        self._file = config.root / (config.audit or "")
        self._redactor = redactor
        try:
            if config.root / ".manydoor" in self._file.parents:
                data_dir(config.root)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            os.close(self._open())
        except OSError as error:
            raise Failure(f"The audit log cannot be written: {error}.", "unavailable") from None

    def require(self, redactor: Redactor | None = None, **fields: Any) -> None:
        """Append an entry that must exist before a call runs.

        Raises:
            Failure: The entry could not be written, so the call must not run.
        """
        try:
            self._append(self._line(fields, redactor or self._redactor))
        except OSError as error:
            message = f"The call did not run, because the audit log cannot be written: {error.strerror}."
            raise Failure(message, "unavailable") from None

    def record(self, redactor: Redactor | None = None, **fields: Any) -> None:
        """Append an entry about something that is over. A failure to do so is logged, and never raised."""
        try:
            self._append(self._line(fields, redactor or self._redactor))
        except Exception as error:
            import logging

            logging.getLogger("manydoor").error(
                "The audit log lacks an entry with the outcome %s: %r", fields["outcome"], error
            )

    def _line(self, fields: dict[str, Any], redactor: Redactor) -> bytes:
        # Imported here, since every command opens the log but only a call writes to it.
        from datetime import UTC, datetime

        from manydoor._schema.abridging import shown

        entry = {"version": _VERSION, "time": datetime.now(UTC).isoformat(timespec="milliseconds"), **fields}
        entry["capability"] = shown(fields["capability"], redactor, _ROOM_FOR_NAME)
        for key in ("arguments", "ran_with"):
            if key in fields:
                entry[key] = shown(fields[key], redactor, _ROOM_FOR_ARGUMENTS)
        return json.dumps(entry).encode() + b"\n"

    def _open(self) -> int:
        return os.open(self._file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)

    def _append(self, line: bytes) -> None:
        """Add the whole line, or nothing. The file is opened each time, so that it can be rotated.

        Raises:
            OSError: The line was not written.
        """
        with open(self._open(), "r+b", buffering=0) as log:
            _lock(log)
            size = os.fstat(log.fileno()).st_size
            if size:
                log.seek(size - 1)
                if log.read(1) != b"\n":  # A writer was killed in mid-line.
                    line = b"\n" + line
            try:
                while line:
                    line = line[log.write(line) :]
            except OSError:
                with contextlib.suppress(OSError):  # A device or a pipe cannot take anything back.
                    log.truncate(size)
                raise


def _lock(log: IO[bytes]) -> None:
    """Keep other writers out until the file is closed. They hold it for microseconds, unless they are stuck.

    Raises:
        OSError: The lock did not come free in time.
    """
    if sys.platform == "win32":
        return
    import fcntl

    give_up = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < give_up:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.0005)
    raise OSError(errno.EWOULDBLOCK, "another process keeps it locked")
