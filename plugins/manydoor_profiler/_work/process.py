"""The profile of a whole process, which is a command until it turns out to host other work."""

import atexit
import os
import sys
import threading
from types import FrameType
from typing import Any, NoReturn

from manydoor_profiler._recording import extensions
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.patches import after
from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._work import command_line, termination
from manydoor_profiler._work.unit import Work

# Click and gunicorn use these to leave their loops, so they explain nothing.
_EXIT_SIGNALS = ("Exit", "Abort", "HaltServer")


class Process:
    """This process. No method raises."""

    def __init__(self) -> None:
        self.program = ""
        self.name = ""
        self._arguments: list[dict[str, str]] = []
        self._work: Work | None = None
        self._has_crashed = False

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
            work, self._work = self._work or self._new_work(), None
            work.end(error)
            termination.stop_watching()

    def end(self, error: BaseException | None, status: object = None) -> None:
        """Store the command, with the exception that ended it and the argument of `sys.exit`."""
        work = self._work
        if work is None or work.recording is None:
            self.crash(error)
            return
        if status not in (0, None):
            work.recording.outcome = "failed"
            work.recording.parts["command"] = {"exit_status": status if isinstance(status, int) else 1}
        termination.postpone()
        work.end(error)
        termination.stop_watching()

    def forget_parent(self) -> None:
        """After a fork, leave the command's profile to the parent."""
        if self._work and self._work.recording:
            self._work.recording.closed = True
        self._work = None
        self._has_crashed = False
        termination.stop_watching()

    def _new_work(self) -> Work:
        work = Work("command", self.name)
        work.hide_arguments(self._arguments)
        return work

    def _end_by_signal(self, places: tuple[str, ...]) -> None:
        if self._work and (recording := self._work.recording):
            recording.parts["command"] = {"signal": "SIGTERM", "places": places}
            # That is how a pool dismisses its workers.
            recording.outcome = "ok" if recording.state.get("is_pool_worker") else "failed"
            self._work.end()


class _Exit:
    """Stands in for `sys.exit`, because Python tells an exit handler nothing of the status."""

    def __init__(self) -> None:
        self._exit = sys.exit
        self.status: object = None
        #: What was being handled at the call, such as the error that a framework prints before it exits.
        self.error: BaseException | None = None
        self._outermost: FrameType | None = None
        self.__module__, self.__name__, self.__doc__ = "sys", "exit", sys.exit.__doc__

    def __call__(self, status: Any = None, /) -> NoReturn:
        __tracebackhide__ = True  # pytest leaves this frame out.
        if threading.current_thread() is threading.main_thread():
            error = sys.exception()
            is_cause = status not in (0, None) and type(error).__name__ not in _EXIT_SIGNALS
            self.status, self.error = status, error if is_cause else None
            self._outermost = sys._getframe()
            while self._outermost.f_back:
                self._outermost = self._outermost.f_back
        self._exit(status)

    def __reduce__(self) -> str:
        return "exit"

    def has_ended_program(self) -> bool:
        """Whether the last call took effect. If the program caught it, its outermost frame has returned."""
        if self._outermost is None:
            return False
        from opcode import opname

        last_instruction = self._outermost.f_code.co_code[self._outermost.f_lasti]
        return not opname[last_instruction].startswith("RETURN")


process = Process()


def attach() -> None:
    """Record this process as a command, unless it is known to be a host. A host's crash is recorded too."""
    process.name_program()
    after("django.core.management:ManagementUtility.fetch_command", _name_django_command)
    for click in ("click.core", "typer._click.core"):
        after(f"{click}:Context.__init__", _name_click_command)
    sys.exit = exit_call = _Exit()
    # Handlers run last to first, so the app's own are part of the profile.
    atexit.register(_end_at_exit, exit_call)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=process.forget_parent)
    # Collectors must be in place before the app opens its connections, even in a host.
    work_recorder().start()
    if not command_line.is_host():
        process.begin()


def _end_at_exit(exit_call: _Exit) -> None:
    with guard("save a command"):
        if error := _uncaught_exception():
            process.end(error)
        elif exit_call.has_ended_program():
            process.end(exit_call.error, exit_call.status)
        else:
            process.end(None)


def _uncaught_exception() -> BaseException | None:
    # Python leaves it here, whatever hook prints it. So do pytest and consoles, with those that they caught.
    error: BaseException | None = getattr(sys, "last_value", None)
    stack = getattr(sys, "last_traceback", None)
    was_caught = stack is not None and stack.tb_frame.f_back is not None
    return None if was_caught or hasattr(sys, "ps1") else error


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
