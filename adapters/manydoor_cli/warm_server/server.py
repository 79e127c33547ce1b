"""The process that runs commands. When it is out of date it replaces itself, keeping its id and socket."""

import asyncio
import atexit
import gc
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from manydoor import Failure, hosting, load_config
from manydoor.doors import STATUS, printable
from manydoor_cli import invocation, root  # noqa: F401 (Loaded before any command needs it.)
from manydoor_cli.warm import client
from manydoor_cli.warm_server.caller import Caller, Request
from manydoor_cli.warm_server.session import OtherProject, WarmSession
from manydoor_cli.warm_server.waiting import WaitingLine

_POLL_SECONDS = 0.5
# How long a call may hold up other commands. Unasked, they lose no state by running cold.
_PATIENCE_SECONDS = 1
_UNASKED_PATIENCE_SECONDS = 0.1
_LISTING_VERBS = (["list"], ["search"])


class Server:
    """Runs one command at a time, since streams, folder, environment and signals are a whole process's.

    Args:
        project: The project's folder.
        descriptor: That of the listening socket.
    """

    def __init__(self, project: Path, descriptor: int) -> None:
        self._root = project
        self._launcher = client.launcher() or []
        self._import_path = list(sys.path)
        self._variables = dict(os.environ)
        self._folder = os.getcwd()
        self._loaded_files: list[str] | None = None
        self._listener = hosting.WarmListener(descriptor, project)
        self._process = hosting.WarmProcess(self._listener.folder, client.PROCESS_NAME)
        self._resident = hosting.Resident(project, str(self._listener.folder))
        self._arrival = asyncio.Event()
        self._is_stopping = False
        self._line = WaitingLine(self._listener, self._wake)
        self._log = os.dup(2)

    def serve(self, handed_over: socket.socket | None) -> NoReturn:
        """Run commands until there is no reason to stay. The first may be one that was `handed_over`."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        gc.freeze()
        # What a plugin prints between commands may hold a secret of a call that the redactor has forgotten.
        with open(os.devnull, "wb") as nowhere:
            _send_output_to(nowhere.fileno())
        try:
            self._answer_all(handed_over)
        except BaseException:
            _send_output_to(self._log)  # For the traceback.
            raise
        self._listener.close()
        _send_output_to(self._log)
        if failure := self._close():
            self._process.mark_unclosed(failure.message)
        os._exit(0)

    def _answer_all(self, handed_over: socket.socket | None) -> None:
        if handed_over:
            self._answer(handed_over, is_fit=True)
        while not (self._is_stopping or self._listener.is_dismissed()):
            if connection := self._line.take():
                self._answer(connection, is_fit=False)
            elif self._listener.should_end():
                break
            else:
                self._idle()

    def _wake(self) -> None:
        self._resident.loop.call_soon_threadsafe(self._arrival.set)

    def _stop(self, number: int, frame: object) -> None:
        self._is_stopping = True
        self._wake()

    def _idle(self) -> None:
        """Run the tasks of the plugins' state until a command comes, or for a moment."""
        with suppress(TimeoutError, SystemExit):
            self._resident.loop.run_until_complete(asyncio.wait_for(self._arrival.wait(), _POLL_SECONDS))
        self._arrival.clear()

    def _answer(self, connection: socket.socket, *, is_fit: bool) -> None:
        """Run a command, send it away, or start again for it. `is_fit` says that it just started again."""
        try:
            caller = Caller(connection)
        except OSError:
            connection.close()
            return
        request = caller.request
        status = objection = None
        with caller.streams():
            self._listener.note_use()
            if self._enter_project(request) and not self._is_better_cold(request):
                objection = None if is_fit else self._objection(request)
                if objection:
                    self._retire(objection)
                else:
                    status = self._run(caller)
        if objection:
            self._start_again(request.launcher, request.variables, connection)
        caller.tell(client.COLD if status is None else client.EXITED + bytes([status % 256]))
        caller.release()
        self._listener.note_use()
        if self._resident.spent:
            with suppress(OSError):
                os.chdir(self._folder)
            self._start_again(self._launcher, self._variables)

    def _enter_project(self, request: Request) -> bool:
        """Go to the caller's folder, and say whether its command may be for this project."""
        try:
            os.chdir(request.folder)
            os.umask(request.umask)
        except OSError:
            return False
        starts = [*client.values_of("--project", request.words), None]
        return any(self._root == _root_from(start) for start in starts)

    def _is_better_cold(self, request: Request) -> bool:
        """A cold list imports no plugin and costs no state. It lacks only what a plugin added as it ran."""
        if client.operands(request.words)[1:2] not in _LISTING_VERBS:
            return False
        return not self._resident.has_own_lists or self._objection(request) is not None

    def _objection(self, request: Request) -> str | None:
        """Why the command needs a new process, if it does."""
        if (request.launcher, request.import_path) != (self._launcher, self._import_path):
            return "the interpreter or its import path changed"
        if self._loaded_files not in (None, _files_to_load(request)):
            return "--load changed"
        return self._resident.objection(request.variables)

    def _run(self, caller: Caller) -> int | None:
        """Run the command and return its exit status, or None if it turns out to be another project's."""
        request = caller.request
        self._loaded_files = _files_to_load(request)
        sys.argv[1:] = request.words
        self._resident.begin(request.variables)
        if any(word == "-" or word.endswith(("=-", "@-", "/dev/stdin")) for word in request.words):
            self._limit_waiting()  # Its input may come from a command that is waiting.
        session = WarmSession(self._resident, self._root, self._limit_waiting)
        status: int | None
        caller.tell(client.STARTED)
        try:
            with caller.signals():
                status = root.run(request.words, session)
        except KeyboardInterrupt:
            status = session.finish(STATUS["cancelled"].exit)
        except OtherProject:
            session.finish(0)
            status = None
            if session.project is None:
                sys.stderr.write(client.cold_warning("its --project comes after the name"))
        self._line.turn_away_at = None
        self._resident.end()
        if self._resident.spent:
            self._retire(self._resident.spent)
        else:
            self._process.mark_state(self._resident.holds_state)
        return status

    def _limit_waiting(self) -> None:
        is_asked = (self._listener.folder / client.ASKED_FILE).exists()
        seconds = _PATIENCE_SECONDS if is_asked else _UNASKED_PATIENCE_SECONDS
        self._line.turn_away_at = time.monotonic() + seconds

    def _retire(self, reason: str) -> None:
        """Close everything, and tell the caller of what that loses."""
        if self._resident.holds_state:
            self._warn(f"The warm process starts again, without its plugin state, since {reason}.")
        if failure := self._close():
            self._warn(failure.message)
        self._process.mark_state(False)

    def _warn(self, message: str) -> None:
        print(f"warning: {printable(message)}", file=sys.stderr)

    def _close(self) -> Failure | None:
        """Do what the exit of a cold command does. Returns the failure if state did not close."""
        try:
            self._resident.close()
        except Failure as failure:
            return failure
        finally:
            atexit._run_exitfuncs()
            sys.stderr.flush()
        return None

    def _start_again(
        self, launcher: list[str], variables: dict[str, str], connection: socket.socket | None = None
    ) -> NoReturn:
        kept = [self._listener.socket, connection] if connection else [self._listener.socket]
        for kept_socket in kept:
            kept_socket.set_inheritable(True)
        descriptors = [str(kept_socket.fileno()) for kept_socket in kept]
        _send_output_to(self._log)
        os.execve(launcher[0], [*launcher, client.SERVER_FLAG, str(self._root), *descriptors], variables)


def _send_output_to(descriptor: int) -> None:
    for standard in (1, 2):
        os.dup2(descriptor, standard)


def _root_from(start: str | None) -> Path | None:
    try:
        return load_config(start).root
    except Failure:
        return None  # A cold command reports it.


def _files_to_load(request: Request) -> list[str]:
    return list(map(os.path.abspath, client.values_of("--load", request.words)))


def main(project: str, listening: str, handed_over: str | None = None) -> NoReturn:
    """Serve a project on an inherited socket, beginning with any inherited connection."""
    connection = socket.socket(fileno=int(handed_over)) if handed_over else None
    if connection:
        connection.set_inheritable(False)
    Server(Path(project), int(listening)).serve(connection)
