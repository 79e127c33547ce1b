"""Tells whether a fork of the booted app is as good as a new boot. A wrong "no" costs only time."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# What these bring cannot be stamped.
_UNWATCHABLE_EVENTS = ("socket.connect", "socket.sendto", "sqlite3.connect", "subprocess.Popen", "os.system")
# Many libraries have these run `uname` or `ldconfig`, whose answers last as long as the machine.
_MACHINE_INFO_MODULES = ("platform", "ctypes.util", "uuid")
_KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/")
_PASSING_NAMES = ("__pycache__", "-wal", "-shm", "-journal")
_CLOCK_LAG_NANOSECONDS = 10_000_000
_OWN_THREADS = 2


class BootWatch:
    """Notes what a boot reads, from when it is made until `stop`."""

    def __init__(self) -> None:
        self._started = time.time_ns() - _CLOCK_LAG_NANOSECONDS
        self._day = time.localtime().tm_yday
        self._own_descriptors = _unshareable_descriptors()
        self._is_watching = True
        self._is_complete = True
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._stamps: list[object] = []
        sys.addaudithook(self._on_event)
        self._real_stat = os.stat
        os.stat = self._noting(os.stat)  # It raises no event, and tells `exists` and `isfile`.

    def stop(self) -> None:
        """Stamp what the boot has read."""
        self._is_watching = False
        os.stat = self._real_stat
        for module in list(sys.modules.values()):
            # Through __dict__, since lazy modules import on any other look-up.
            self._note(self._files, getattr(module, "__dict__", {}).get("__file__"))
        self._stamps = self._stamp_all()

    def is_current(self) -> bool:
        """Whether nothing that the boot read has changed, and a fork would lack or share nothing."""
        if not self._is_complete or time.localtime().tm_yday != self._day or None in self._stamps:
            return False
        if threading.active_count() > _OWN_THREADS or _unshareable_descriptors() - self._own_descriptors:
            return False
        return self._stamp_all() == self._stamps

    def _stamp_all(self) -> list[object]:
        return [*map(self._stamp, self._files), *map(_names_in, self._folders)]

    def _stamp(self, path: str) -> object:
        """None if the file has changed since the boot began."""
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return "absent"
        if stat.S_ISDIR(status.st_mode):
            return "folder"
        return (status.st_ino, status.st_ctime_ns) if status.st_ctime_ns < self._started else None

    def _noting(self, real: Callable[..., Any]) -> Callable[..., Any]:
        def probe(path: Any, **options: Any) -> Any:
            if self._is_watching:
                self._note(self._files, path)
            return real(path, **options)

        # The standard library looks its own functions up in these sets.
        for features in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            features.add(probe)
        return probe

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        if event == "open" and not arguments[2] & os.O_WRONLY:
            self._note(self._files, arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            self._note(self._folders, arguments[0] or ".")
        elif event in _UNWATCHABLE_EVENTS and not _asks_about_the_machine():
            self._is_complete = False

    def _note(self, paths: set[str], path: object) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            name = os.path.abspath(os.fsdecode(path))
            is_bytecode = (sys.pycache_prefix or "__pycache__") in name
            if not is_bytecode and not name.startswith(_KERNEL_FOLDERS):
                paths.add(name)


def _names_in(folder: str) -> set[str]:
    with suppress(OSError, ValueError):
        return {name for name in os.listdir(folder) if not name.endswith(_PASSING_NAMES)}
    return set()


def _unshareable_descriptors() -> set[str]:
    """The open sockets and pipes, such as a database's connection, which forks cannot take turns with."""
    targets = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            targets.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    return {target for target in targets if not target.startswith("/")}


def _asks_about_the_machine() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in _MACHINE_INFO_MODULES:
        frame = frame.f_back
    return frame is not None
