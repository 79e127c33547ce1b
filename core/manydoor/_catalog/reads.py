"""Notes what importing a plugin depends on, so that the cached catalog can tell when it is out of date.

Python's audit events tell of files that are opened, processes and sockets. `os.stat` and its kin raise no
event, so they are wrapped for as long as an import runs.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from manydoor._catalog.stamps import NEVER, STAMPERS, Dependency

_UNWATCHABLE_EVENTS = frozenset(
    {
        "socket.connect",
        "socket.sendto",
        "socket.getaddrinfo",
        "socket.gethostbyname",
        "subprocess.Popen",
        "os.system",
        "os.posix_spawn",
        "os.spawn",
        "os.fork",
        "os.forkpty",
        "os.chdir",  # Relative paths would be looked up in the wrong folder.
    }
)
_EVENTS = _UNWATCHABLE_EVENTS | {"open", "os.listdir", "os.scandir", "sqlite3.connect", "import"}
# Many libraries have these run `uname` or `ldconfig`, whose answers last as long as the machine.
_MACHINE_INFO_MODULES = ("platform", "ctypes.util", "uuid")
# These reach a database from C, where no audit event is raised.
_NATIVE_CLIENTS = frozenset({"psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb", "duckdb", "_duckdb"})
_NATIVE_CALLS = frozenset({"connect", "Connect", "sql", "execute"})

# Each function to wrap, and the aspect of a path that it reads. On Windows, `os.path` bypasses `os.stat`.
_PROBES = [
    (os, "stat", "status"),
    (os, "lstat", "status"),
    (os, "access", "kind"),
    (os, "readlink", "kind"),
    (os, "getcwd", "location"),
    *((os.path, name, "kind") for name in ("exists", "lexists", "isfile", "isdir", "islink")),
]
# These functions of the standard library call `os.stat`, but do not depend on a file's times or size.
_PATH_MODULES = ("pathlib", "posixpath", "ntpath", "genericpath")
_PATH_TESTS = frozenset({"exists", "lexists", "is_file", "is_dir", "is_symlink", "resolve", "realpath"})
# The standard library looks its own functions up in these sets.
_FEATURE_SETS = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class Reads:
    """What code depends on while it is `watched`, on its own thread and on those that it starts."""

    def __init__(self) -> None:
        self.dependencies: dict[Dependency, str | None] = {}
        """Each with its stamp as the code saw it, or None where a file's own times show a later change."""
        self.complete = True
        """False once the code has used something that cannot be stamped, such as a server."""
        self._lock = threading.Lock()
        self._watched_threads: list[int] = []
        self._older_threads: set[int | None] = set()
        self._probing_threads: set[int] = set()
        self._probes = [_Probe(self, *row) for row in _PROBES]
        sys.addaudithook(self._on_audit_event)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Note the dependencies of the code in this block."""
        with self._lock:
            if not self._watched_threads:
                self._older_threads = {thread.ident for thread in threading.enumerate()}
                for probe in self._probes:
                    probe.install()
            self._watched_threads.append(threading.get_ident())
        if not _NATIVE_CLIENTS.isdisjoint(sys.modules):
            self._watch_native_calls()
        try:
            yield
        finally:
            if sys.getprofile() == self._on_call:
                sys.setprofile(None)
            with self._lock:
                self._watched_threads.remove(threading.get_ident())
                if not self._watched_threads:
                    for probe in self._probes:
                        probe.remove()

    @contextmanager
    def probing(self, aspect: str, path: object, caller: FrameType) -> Iterator[None]:
        """Note one probe of `path`, and none of those that it makes in its turn."""
        if not self._is_watching():
            yield
            return
        self._probing_threads.add(threading.get_ident())
        try:
            if aspect == "status":
                self._note("kind", path)
            if aspect != "status" or not _ignores_times(caller):
                self._note(aspect, path)
            yield
        finally:
            self._probing_threads.remove(threading.get_ident())

    def _is_watching(self) -> bool:
        thread = threading.get_ident()
        if not self._watched_threads or thread in self._probing_threads:
            return False
        return thread in self._watched_threads or thread not in self._older_threads

    def _note(self, aspect: str, path: object) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return  # A descriptor, whose file was noted when it was opened.
        # A relative path stays so, and is looked up from where the next command runs.
        name = os.fsdecode(path)
        if (aspect, name) not in self.dependencies:
            is_timeless = aspect in ("kind", "location")
            self.dependencies[aspect, name] = STAMPERS[aspect](name, NEVER) if is_timeless else None

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._is_watching():
            return
        if event in _UNWATCHABLE_EVENTS:
            if not any(_module_of(frame) in _MACHINE_INFO_MODULES for frame in _stack(sys._getframe())):
                self.complete = False
        elif event == "import":
            module, *_ = arguments
            if module.partition(".")[0] in _NATIVE_CLIENTS:
                self._watch_native_calls()
        elif event == "open":
            path, _, flags = arguments
            if not flags & os.O_WRONLY:
                self._note("content", path)
        elif event == "sqlite3.connect":
            file = _sqlite_file(os.fsdecode(arguments[0]))
            self._note("content", file)
            self._note("content", f"{file}-wal")
        else:
            # Hidden files come and go in a project's folder, and mean nothing to the import system.
            aspect = "content" if _is_import_system(sys._getframe().f_back) else "names"
            self._note(aspect, arguments[0] or ".")

    def _watch_native_calls(self) -> None:
        """Profiling is slow, so it starts only once a native client is imported."""
        if threading.get_ident() not in self._watched_threads:
            return
        if sys.getprofile() is None:
            sys.setprofile(self._on_call)
        elif sys.getprofile() != self._on_call:
            self.complete = False

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code.co_name in _NATIVE_CALLS:
            module = _module_of(frame)
        elif event == "c_call" and function.__name__ in _NATIVE_CALLS:
            module = function.__module__ or ""
        else:
            return
        if module.partition(".")[0] in _NATIVE_CLIENTS:
            self.complete = False


class _Probe:
    """Stands in for a function such as `os.stat`. Like that, it does not bind as a method."""

    def __init__(self, reads: Reads, module: object, name: str, aspect: str) -> None:
        self._reads = reads
        self._module = module
        self._aspect = aspect
        self.__name__ = name
        self.__wrapped__: Callable[..., Any] = getattr(module, name)
        for features in _FEATURE_SETS:
            if self.__wrapped__ in features:
                features.add(self)

    def install(self) -> None:
        """Take the function's place, unless other code has replaced it meanwhile."""
        if getattr(self._module, self.__name__) is self.__wrapped__:
            setattr(self._module, self.__name__, self)

    def remove(self) -> None:
        """Put the function back, unless other code has replaced this probe meanwhile."""
        if getattr(self._module, self.__name__) is self:
            setattr(self._module, self.__name__, self.__wrapped__)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        path = arguments[0] if arguments else options.get("path", ".")
        with self._reads.probing(self._aspect, path, sys._getframe(1)):
            return self.__wrapped__(*arguments, **options)


def _ignores_times(caller: FrameType) -> bool:
    """Whether a call of `os.stat` only serves a test such as `Path.exists`, or the import system."""
    for frame in _stack(caller):
        if not _module_of(frame).startswith(_PATH_MODULES):
            break
        if frame.f_code.co_name in _PATH_TESTS:
            return True
    return _is_import_system(caller)


def _is_import_system(frame: FrameType | None) -> bool:
    return frame is not None and _module_of(frame).startswith(("importlib", "_frozen_importlib"))


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _sqlite_file(database: str) -> str:
    return unquote(urlsplit(database).path) if database.startswith("file:") else database
