"""Starts the process that runs commands."""

from contextlib import suppress
from pathlib import Path

from manydoor.hosting import WarmProcess
from manydoor_cli.warm.client import ASKED_FILE, PROCESS_NAME, SERVER_FLAG, folder_of, launcher


def commands_process(root: Path) -> WarmProcess:
    """The project's process for commands, which may not be running."""
    return WarmProcess(folder_of(str(root)), PROCESS_NAME)


def start(root: Path, *, is_asked: bool) -> WarmProcess:
    """Start the process unless it is running. Unasked, it runs only the calls of mounts.

    Raises:
        ChildProcessError: There is no telling how to start it.
        OSError: It cannot be started.
    """
    program = launcher()
    if program is None:
        raise ChildProcessError("this command was not started as a program")
    process = commands_process(root)
    asked_file = process.folder / ASKED_FILE
    if connection := process.reach():
        connection.close()
    else:
        with suppress(OSError):
            asked_file.unlink()
        process.start([*program, SERVER_FLAG, str(root)])
    if is_asked:
        asked_file.touch()
    return process
