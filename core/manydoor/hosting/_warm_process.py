"""Processes that outlive the shell command that started them, each behind a unix socket.

A project has one private folder for them, whose time of change says when any of them was last used.
"""

import json
import os
import shutil
import signal
import socket
import stat
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manydoor._runtime.detaching import start_detached

if TYPE_CHECKING:
    import psutil

IDLE_SECONDS = 15 * 60

_LONGEST_NAME = 48  # The whole path of a socket must fit in about 100 bytes.
_BACKLOG = 1024
_SECONDS_TO_MAKE_WAY = 10
_POLL_SECONDS = 0.01
_CLOCK_DRIFT_SECONDS = 2
_CREDENTIALS = struct.Struct("iII")


class WarmProcess:
    """A handle on one background process of a project, which may not be running.

    Args:
        folder: Where the project's processes keep their sockets. It and its parent are made private.
        name: Tells this process from the project's others.
    """

    def __init__(self, folder: str | Path, name: str) -> None:
        self.folder = Path(folder)
        """Where the project's processes keep their sockets."""
        self.name = name
        """What tells this process from the project's others."""
        stem = name if len(name) <= _LONGEST_NAME else f"{zlib.crc32(name.encode()):x}"
        self._socket = self.folder / f"{stem}.sock"
        self._record = self.folder / f"{stem}.json"
        self._log = self.folder / f"{stem}.log"
        self._state_mark = self.folder / f"{stem}.state"

    @classmethod
    def all_in(cls, folder: str | Path) -> list["WarmProcess"]:
        """Each process that was started in `folder` and not stopped, though it may have ended."""
        if not _is_private(Path(folder).parent):
            return []
        names = (_read_record(file).get("name") for file in sorted(Path(folder).glob("*.json")))
        return [cls(folder, name) for name in names if name]

    def pid(self) -> int | None:
        """Its process id, or None if it is not running."""
        running = self._running()
        return running.pid if running else None

    def reach(self, version: str = "") -> socket.socket | None:
        """Connect to it, if it is running and was started with this `version`."""
        if not _is_private(self.folder.parent) or _read_record(self._record).get("version") != version:
            return None
        connection = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            connection.connect(str(self._socket))
            return connection
        connection.close()
        return None

    def start(self, command: Sequence[str], version: str = "") -> bool:
        """Start it unless it is running, and say whether the state of an earlier one is lost.

        It can be reached at once, and answers when it is ready.

        Args:
            command: The program and its arguments, to which the descriptor for a `WarmListener` is added.
            version: Stands for all that the process depends on. One of another version is ended first.

        Raises:
            OSError: The folder is not private, or the process cannot be started.
        """
        with self._locked():
            if connection := self.reach(version):
                connection.close()
                return False
            self._socket.unlink(missing_ok=True)  # That tells an earlier process to end once it is free.
            self._wait_for_end(_SECONDS_TO_MAKE_WAY)
            self._spawn(command, version)
            has_lost_state = self._state_mark.exists()
            self.mark_state(False)
            return has_lost_state

    def stop(self, seconds: float) -> str | None:
        """End it, by force after `seconds`. Returns what went wrong, if its state did not close.

        Raises:
            OSError: The folder is not private.
        """
        with self._locked():
            self._socket.unlink(missing_ok=True)
            problem = None
            if self._running():
                self._signal(signal.SIGTERM)
                self._wait_for_end(seconds)
                if self._running():
                    self._signal(signal.SIGKILL)
                    self.mark_unclosed(f"The warm process did not end in {seconds:g} s, and was killed.")
                with suppress(FileNotFoundError):
                    problem = self._state_mark.read_text()
            self._record.unlink(missing_ok=True)
            self.mark_state(False)
            if problem:
                return f"{problem} Its log is {self._log}."
            self._log.unlink(missing_ok=True)
            return None

    def mark_unclosed(self, problem: str) -> None:
        """Leave word for `stop` that its state did not close."""
        with suppress(OSError):
            self._state_mark.write_text(problem)

    def mark_state(self, is_held: bool) -> None:
        """Note whether it holds state, of whose loss the next command would have to be told."""
        with suppress(OSError):  # The folder may have been cleared away.
            if is_held:
                self._state_mark.touch()
            else:
                self._state_mark.unlink()

    def _spawn(self, command: Sequence[str], version: str) -> None:
        import psutil

        with socket.socket(socket.AF_UNIX) as listener, self._log.open("ab") as log:
            log.truncate(0)
            listener.bind(str(self._socket))
            listener.listen(_BACKLOG)
            pid = start_detached(command, listener.fileno(), log)
        try:
            process = psutil.Process(pid)
            record = {
                "name": self.name,
                "version": version,
                "pid": process.pid,
                "born": process.create_time(),
            }
        except psutil.Error:
            raise ChildProcessError(f"it ended as it started; see {self._log}") from None
        self._record.write_text(json.dumps(record))

    def _running(self) -> "psutil.Process | None":
        import psutil

        record = _read_record(self._record)
        with suppress(KeyError, psutil.Error):
            process = psutil.Process(record["pid"])
            # Another process may have been given the same id since.
            is_same = abs(process.create_time() - record["born"]) < _CLOCK_DRIFT_SECONDS
            if is_same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _signal(self, number: int) -> None:
        if pid := self.pid():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _wait_for_end(self, seconds: float) -> None:
        give_up_at = time.monotonic() + seconds
        while self._running() and time.monotonic() < give_up_at:
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl

        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(self.folder.parent):
            raise PermissionError(f"{self.folder.parent} is not a folder that only you can use")
        self.folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


class WarmListener:
    """The socket of a `WarmProcess`, as that process holds it.

    Args:
        descriptor: The last of the process's arguments.
        root: The project's folder.
    """

    def __init__(self, descriptor: int, root: Path) -> None:
        self.socket = socket.socket(fileno=descriptor)
        """The listening socket."""
        self.socket.set_inheritable(False)
        # A fork that outlived this process would leave callers waiting for an answer.
        os.register_at_fork(after_in_child=self.socket.close)
        self._root = root
        self._path = Path(self.socket.getsockname())
        self._identities = (_identity(root), _identity(self._path))
        self.folder = self._path.parent
        """Where the project's processes keep their sockets."""

    def accept(self, seconds: float) -> "socket.socket | None":
        """The next connection of this user's, or None if none came in `seconds`."""
        try:
            self.socket.settimeout(seconds)
            connection, _ = self.socket.accept()
        except OSError:
            return None
        if hasattr(socket, "SO_PEERCRED"):  # Elsewhere, the private folder is the only guard.
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            _, user, _ = _CREDENTIALS.unpack(credentials)
            if user != os.geteuid():
                connection.close()
                return None
        return connection

    def note_use(self) -> None:
        """Start the idle time of all the project's processes again."""
        with suppress(OSError):
            os.utime(self.folder)

    def is_dismissed(self) -> bool:
        """Whether its socket or its project has been removed or replaced."""
        identities = (_identity(self._root), _identity(self._path))
        return None in identities or identities != self._identities

    def should_end(self) -> bool:
        """Whether it is dismissed, or the project's processes have been idle for 15 minutes."""
        try:
            return self.is_dismissed() or time.time() - self.folder.stat().st_mtime > IDLE_SECONDS
        except OSError:
            return True

    def close(self) -> None:
        """Refuse all callers from now on. A project that is gone takes its sockets' folder with it."""
        with suppress(OSError):  # Closing alone has no effect while another thread waits in `accept`.
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        if not self._root.exists():
            shutil.rmtree(self.folder, ignore_errors=True)


def _is_private(folder: Path) -> bool:
    with suppress(OSError):
        status = folder.lstat()
        return status.st_uid == os.geteuid() and status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700
    return False


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _read_record(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}
