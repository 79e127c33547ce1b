"""The profile of a whole process, which is a command until it turns out to host other work."""

import atexit
import os
import threading
import time
from typing import Any

from manydoor_profiler._places.handled import raised_at
from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import after, before
from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._work import command_line, exits, termination
from manydoor_profiler._work.unit import Work, hide_arguments, is_clean_exit

# These only say that the program is to end, as click's and gunicorn's do, so they explain nothing.
_EXIT_SIGNALS = ("Exit", "Abort", "HaltServer", "SystemExit")


class Process:
    """This process. No method raises."""

    def __init__(self) -> None:
        self.program = ""
        self.name = ""
        self._arguments: list[dict[str, str]] = []
        self._work: Work | None = None
        self._began = time.perf_counter()
        self._has_crashed = False
        self._exit_cause: BaseException | None = None

    def name_program(self) -> None:
        """Read the command line, which the program may change later."""
        self.program = self.name = command_line.program_name(extensions.launch().get("project", ""))
        self._arguments = command_line.arguments()

    def begin(self) -> None:
        """Record the process as a command from here on."""
        self._work = self._new_work()
        if self._work.recording:
            termination.watch(self._work.recording, self._end_by_signal)

    def name_subcommand(self, subcommand: str) -> None:
        """Add a name that the program itself defines, and that is therefore no argument's value."""
        self.name = f"{self.program} {subcommand}"
        if self._work and self._work.recording:
            self._work.recording.parts["request"]["name"] = self.name

    def become_host(self) -> None:
        """Drop the command's profile, since the process serves requests, or runs jobs, tests or children."""
        if threading.current_thread() is threading.main_thread():
            work, self._work = self._work, None
            if work and work.recording:
                termination.stop_watching()
                work_recorder().discard(work.recording)

    def crash(self, error: BaseException | None) -> None:
        """Store the process as a failed command, even if it is a host. Only its first crash counts."""
        if isinstance(error, Exception) and not self._has_crashed:
            self._has_crashed = True
            work, self._work = self._work or self._work_since_start(), None
            work.end(error)
            termination.stop_watching()

    def note_exit(self, request: SystemExit) -> None:
        """Note the status with which the program is ending. The exception, with its frames, is not kept."""
        if is_clean_exit(request):
            return
        # A framework may print an error and exit while it handles it.
        cause = request.__cause__ or request.__context__
        self._exit_cause = None if type(cause).__name__ in _EXIT_SIGNALS else cause
        if self._work and (recording := self._work.recording):
            recording.outcome = "failed"
            recording.parts["command"] = {
                "exit_status": request.code if isinstance(request.code, int) else 1,
                "at": raised_at(recording.sites, request),
            }

    def end(self, error: BaseException | None = None) -> None:
        """Store the command, with the exception that ended it."""
        if isinstance(error, SystemExit):
            self.note_exit(error)
            error = None
        error, self._exit_cause = error or self._exit_cause, None
        work = self._work
        if work is None or work.recording is None:
            self.crash(error)
            return
        termination.postpone()
        work.end(error)
        termination.stop_watching()

    def end_at_once(self, status: int) -> None:
        """Store the command ahead of `os._exit`, which runs no exit handler."""
        if self._work and self._work.recording and not self._work.recording.closed:
            termination.LastSave().run(lambda: self.end(SystemExit(status)))

    def forget_parent(self) -> None:
        """After a fork, leave the command's profile to the parent."""
        if self._work and self._work.recording:
            self._work.recording.closed = True
        self._work = None
        self._began = time.perf_counter()
        self._has_crashed = False
        termination.stop_watching()

    def _new_work(self) -> Work:
        work = Work("command", self.name)
        hide_arguments(work.recording, self._arguments)
        return work

    def _work_since_start(self) -> Work:
        """Return a command that has the duration of a host, which was not recorded as it ran."""
        work = self._new_work()
        if work.recording:
            work.recording.began = self._began
        return work

    def _end_by_signal(self, places: tuple[str, ...]) -> None:
        if self._work and (recording := self._work.recording):
            recording.parts["command"] = {"signal": "SIGTERM", "places": places}
            # That is how a pool dismisses its workers.
            recording.outcome = "ok" if recording.state.get("is_pool_worker") else "failed"
            self._work.end()


process = Process()


def attach() -> None:
    """Record this process as a command, unless it is known to be a host. A host's crash is recorded too."""
    process.name_program()
    after("django.core.management:ManagementUtility.fetch_command", _name_django_command)
    for click in ("click.core", "typer._click.core"):
        after(f"{click}:Context.__init__", _name_click_command)
    with guard("follow the exit status"):
        exits.watch(process.note_exit)
    before("os:_exit", process.end_at_once)
    # Handlers run last to first, so the app's own are part of the profile.
    atexit.register(_end_at_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=process.forget_parent)
    # Collectors must be in place before the app opens its connections, even in a host.
    work_recorder().start()
    if not command_line.is_host():
        process.begin()


def _end_at_exit() -> None:
    with guard("save a command"):
        process.end(exits.uncaught_exception())


def _name_django_command(_utility: object, subcommand: str) -> None:
    if process.name == process.program:
        process.name_subcommand(subcommand)


def _name_click_command(context: Any, *_: object) -> None:
    names: list[str] = []
    while context.parent is not None:
        names.insert(0, context.command.name or "")
        context = context.parent
    subcommand = " ".join(names)
    # A command that calls another keeps its own name.
    if names and f"{process.program} {subcommand} ".startswith(f"{process.name} "):
        process.name_subcommand(subcommand)
