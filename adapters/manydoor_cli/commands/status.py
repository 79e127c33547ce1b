"""`manydoor status`."""

import os
import time
from pathlib import Path

import click

from manydoor import Failure, load_config
from manydoor.hosting import WarmProcess
from manydoor_cli.session import Command, Session
from manydoor_cli.warm import client


@click.command("status", cls=Command)
@click.pass_obj
def command(session: Session) -> None:
    """Say whether the project's warm process is up, and which mounts are kept running."""
    show_status(session, project_root(session))


def project_root(session: Session) -> Path:
    """The project's folder.

    Raises:
        Failure: `--connect` is given, or a wrong config hides which it is.
    """
    session.require_project()
    try:
        return load_config(session.project).root
    except Failure:
        # A process must still be found, and ended, while its config is being mended.
        here = Path(session.project or ".").resolve()
        for folder in (here, *here.parents):
            if processes_of(folder):
                return folder
        raise


def processes_of(root: Path) -> list[WarmProcess]:
    """The project's warm processes, some of which may have ended."""
    return WarmProcess.all_in(client.folder_of(str(root))) if os.name == "posix" else []


def show_status(session: Session, root: Path) -> None:
    """Print what is running for a project."""
    pids = {process.name: pid for process in processes_of(root) if (pid := process.pid())}
    if not pids:
        session.emit({"running": False, "project": str(root)}, "No warm process is running.")
        return
    folder = Path(client.folder_of(str(root)))
    pid = pids.pop(client.PROCESS_NAME, None)
    serves = "commands" if pid and (folder / client.ASKED_FILE).exists() else "mounts"
    mounts = {name.removeprefix("mount-"): mount_pid for name, mount_pid in pids.items()}
    idle_seconds = round(time.time() - folder.stat().st_mtime)
    document = {"pid": pid, "serves": serves, "mounts": mounts, "idle_seconds": idle_seconds}
    lines = [
        f"The warm process is running, for the {serves} of {root}.",
        *([f"pid: {pid}"] if pid else []),
        *(f"mount {name}: pid {mount_pid}" for name, mount_pid in mounts.items()),
        f"idle: {idle_seconds} s",
    ]
    session.emit({"running": True, "project": str(root)} | document, lines)
