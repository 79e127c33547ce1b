"""Run as a script by the project's interpreter: boots the app, and then runs actions in it.

Each line of stdin is a request in JSON, and gets one line of stdout with a `result`, an `error` or both. The
first request boots the app, and each later one names an action. The process ends when stdin closes. It needs
only the standard library, and leaves redaction and storage to its parent.

A boot with `keep` can serve many calls. It answers `check` with whether it is still good. It runs an action
with `fork` in a fork, and then sends one more line, with the fork's exit and whether it left no process.
"""

import faulthandler
import importlib
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

_PACKAGE = "manydoor_in_app"
_PR_SET_CHILD_SUBREAPER = 36


class _Server:
    """Answers the parent's requests in turn."""

    def __init__(self, replies: TextIO, output: int, root: Path) -> None:
        self._replies = replies
        self._output = output
        self._root = root
        self._errors = _import("actions.errors")
        self._booted: Any = None
        self._watch: Any = None
        self._pid = os.getpid()

    def answer_in_fork(self, request: dict[str, Any]) -> None:
        """Have a fork answer, so that the action leaves nothing behind in this process."""
        fork = os.fork()
        if fork == 0:
            self._pid = os.getpid()
            for name, value in request["fork"]["variables"].items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            try:
                self.answer(request)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
        is_alone = not _has_children()
        if is_alone:
            os.write(self._output, request["fork"]["last_words"].encode())
        error = {"type": "Exit", "message": f"The app's interpreter exited with status {status}."}
        print(json.dumps({"error": error, "is_alone": is_alone}), file=self._replies, flush=True)

    def answer(self, request: dict[str, Any]) -> None:
        """Send exactly one reply: the result, the exception, or the line that outran the time limit."""
        unanswered = threading.Lock()

        def send(reply: dict[str, Any]) -> None:
            line = json.dumps(reply)
            if os.getpid() != self._pid:  # The app has forked, and its child has come back here.
                os._exit(0)
            if unanswered.acquire(blocking=False):
                print(line, file=self._replies, flush=True)

        def fail(error: dict[str, Any]) -> None:
            send({"error": error, "result": self._booted and self._booted.progress()})

        def time_out(*_: object) -> None:
            doing = "The code was still running" if self._booted else "The app was still starting"
            fail(self._errors.of_timeout(f"{doing} after {request['time_limit']:g} s.", self._root))

        if "check" in request:
            send({"result": self._watch.is_current() and not _has_children()})
            return
        try:
            with _deadline(request["time_limit"], time_out):
                send({"result": self._run(request)})
        except BaseException as error:
            fail(self._errors.of_exception(error, self._root))

    def _run(self, request: dict[str, Any]) -> Any:
        if self._booted is None:
            self._watch = _import("actions.keeping").BootWatch() if request.get("keep") else None
            self._booted = _import("actions").boot(request)
            known = _import("actions.secrets").gather(self._booted)
            if self._watch:
                self._watch.stop()
            return known
        os.dup2(self._output, 1)
        os.dup2(self._output, 2)
        module, _, function = request["action"].partition(":")
        with self._booted.context():
            return getattr(_import(module), function)(self._booted, **request["arguments"])


def main() -> None:
    """Answer requests until stdin closes."""
    # The app gets an empty stdin. Its output is discarded until an action starts, and then goes to stderr.
    lines, replies, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w"), os.dup(2)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    faulthandler.enable(output, all_threads=False)
    _adopt_orphans()
    _write_bytecode_of_libraries_only()
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def read_requests() -> None:
        for line in lines:
            requests.put(json.loads(line))
        # The parent has gone, and cannot end the app's processes itself.
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=read_requests, daemon=True).start()
    # This package is lent by its path, since our site-packages on `sys.path` would mix with the app's.
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [os.path.dirname(__file__)]
    with suppress(ValueError):
        sys.path.remove(os.path.dirname(os.path.realpath(__file__)))
    request = requests.get()
    server = _Server(replies, output, Path(request["root"]))
    while True:
        if "fork" in request:
            server.answer_in_fork(request)
        else:
            server.answer(request)
        request = requests.get()


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _adopt_orphans() -> None:
    """Keep even a daemon that the app starts among this process's descendants, where the parent finds it."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):
            importlib.import_module("ctypes").CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _write_bytecode_of_libraries_only() -> None:
    """Spare each boot the compiling of libraries, which uv installs without bytecode.

    Bytecode of the project's own files would hide an edit of the same size within the second.
    """
    write = SourceFileLoader.set_data

    def write_if_library(loader: SourceFileLoader, *args: Any, **kwargs: Any) -> None:
        if loader.name.startswith(f"{_PACKAGE}.") or "site-packages" in Path(loader.path).parts:
            write(loader, *args, **kwargs)

    SourceFileLoader.set_data = write_if_library  # type: ignore[method-assign,assignment]


def _import(module: str) -> Any:
    return importlib.import_module(f"{_PACKAGE}.{module}")


@contextmanager
def _deadline(seconds: float, on_expiry: Callable[..., None]) -> Iterator[None]:
    """Call a function if the block takes too long.

    A thread does so while the block waits. A signal does so while the block holds the GIL, as a regular
    expression does.
    """
    timer = threading.Timer(seconds, on_expiry)
    timer.start()
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, on_expiry)
        signal.setitimer(signal.ITIMER_REAL, seconds + 0.5)
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # A boot with a thread too many is not kept.
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    main()
