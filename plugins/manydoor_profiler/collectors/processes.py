"""Child processes: the program and the time spent starting it and waiting for it, and never an argument."""

import os
from functools import partial
from importlib import import_module
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler._privacy.masking import program_of
from manydoor_profiler._recording.continuing import find_event, open_event
from manydoor_profiler._recording.tracing import Call, around

_COLLECTOR = "subprocess"


def _add(call: Call, command: Any, pid: int | None, exit_status: int | None = None) -> None:
    recording, failure = call.recording, call.failure
    entry = recording.add(
        _COLLECTOR,
        program_of(command),
        since=call.since,
        important=bool(failure),
        error=failure,
        exit_status=exit_status or None,
    )
    open_event(recording, (_COLLECTOR, pid), _COLLECTOR, entry, call.since)


def _note_wait(call: Call) -> None:
    process = call.args[0]
    if event := find_event(call.recording, (_COLLECTOR, process.pid)):
        event.add_time(call.recording, call.since, error=call.failure, exit_status=process.returncode or None)


class OsSystem(Collector):
    """Records the calls of `os.system`."""

    def install(self) -> None:
        """Trace the function."""

        def note(call: Call) -> None:
            status = call.result or 0
            exit_status = os.waitstatus_to_exitcode(status) if os.name == "posix" and status > 0 else status
            _add(call, call.argument(0, "command"), None, exit_status)

        around(os, "system", _COLLECTOR, note)


class Subprocess(Collector):
    """Records the processes of `subprocess`, and so of `os.popen`."""

    def install(self) -> None:
        """Trace the start of a process, and the methods that wait for it."""

        def note_start(call: Call) -> None:
            command = call.argument(1, "args")
            if call.kwargs.get("shell") and isinstance(command, list | tuple):
                command = command[0]
            elif not call.kwargs.get("shell") and isinstance(command, str) and os.name == "posix":
                command = [command]
            _add(call, command, getattr(call.args[0], "pid", None))

        popen = import_module("subprocess").Popen
        around(popen, "__init__", _COLLECTOR, note_start)
        for method in ("wait", "communicate"):
            around(popen, method, _COLLECTOR, _note_wait)


class AsyncSubprocess(Collector):
    """Records the processes of asyncio, on any event loop."""

    def install(self) -> None:
        """Trace the two functions that start a process, and the methods that wait for it."""

        def note_start(is_shell: bool, call: Call) -> None:
            command = call.argument(0, "program", "cmd")
            _add(call, command if is_shell else [command], getattr(call.result, "pid", None))

        asyncio = import_module("asyncio")
        for function, is_shell in (("create_subprocess_exec", False), ("create_subprocess_shell", True)):
            around(asyncio.subprocess, function, _COLLECTOR, partial(note_start, is_shell))
            setattr(asyncio, function, getattr(asyncio.subprocess, function))
        for method in ("wait", "communicate"):
            around(asyncio.subprocess.Process, method, _COLLECTOR, _note_wait)
