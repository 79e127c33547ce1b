"""Says what a run could not record, why, and what to change."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from manydoor import Config
from manydoor_profiler._folders import access_problem
from manydoor_profiler._projects import project_around
from manydoor_profiler._run import container, servers
from manydoor_profiler._run.settling import count, wait_for_request
from manydoor_profiler._store import id_prefix, reading

_START_SERVER = "Start the server with: manydoor run -- COMMAND"
_MAX_NOTES = 3
_MAX_NOTE_BYTES = 1000
# A file's time comes from a coarser clock than `time.time`.
_CLOCK_SLACK_SECONDS = 0.02
_PYTHON_WITH_FLAG = r"\bpython[\d.]*(?: +-[A-Za-z]+| +-[XW] +\S+)*? +-[bBdiOPqsuv]*([IES])"
_SETS_PYTHONPATH = r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|\benv +(?:-i|-u +PYTHONPATH)\b"
# As `collectors.project` notes it in a profile.
_CODE_ELSEWHERE = r"the code that ran is in (.+), outside the project"
_LATEST_WORK = "SELECT body FROM profiles WHERE id >= ? ORDER BY id DESC LIMIT 3"


def gaps(config: Config, command: Sequence[str], since: float, returncode: int) -> list[str]:
    """Return a sentence or two for each thing that was not recorded since a time.

    Raises:
        Failure: The store cannot be read.
    """
    root = config.root
    if not config.enables("profiler"):
        return [f"Nothing was recorded: {config.file} turns the profiler off."]
    notes = _notes_since(root, since)
    port = servers.local_port(command)
    if port and not count(root, since, "kind = 'request'"):
        notes += _about_server(root, port, since)
    if returncode < 0 and not count(root, since):
        notes.append(
            f"Nothing was recorded. Signal {-returncode} killed the command before it stored a profile."
        )
    elif not notes and not count(root, since):
        notes.append(f"Nothing was recorded. {_why_nothing(root, command)}")
    elif not notes and not Path.cwd().is_relative_to(root):
        notes.append(f"The profiles are in the project {root}. Use the tools there, or pass --project.")
    return notes


def other_project(root: Path, since: float) -> Path | None:
    """Return the folder to record into, if the latest work since a time ran only code outside the project.

    Raises:
        Failure: The store cannot be read.
    """
    with reading(root) as db:
        rows = db.execute(_LATEST_WORK, (id_prefix(since),)).fetchall() if db else []
    for row in rows:
        notes = json.loads(row["body"]).get("unrecorded", {}).get("notes", ())
        found = re.search(_CODE_ELSEWHERE, "\n".join(notes))
        # A container's folder may not exist here.
        if found and os.path.isdir(found[1]):
            project = project_around(Path(found[1])) or Path(found[1])
            if not root.is_relative_to(project):
                return project
    return None


def _notes_since(root: Path, since: float) -> list[str]:
    """Return what processes wrote when they could not start the recorder, newest first."""
    with suppress(OSError):
        files = sorted((root / ".manydoor" / "notes").glob("*.txt"), key=os.path.getmtime, reverse=True)
        recent = [file for file in files if file.lstat().st_mtime >= since - _CLOCK_SLACK_SECONDS]
        texts = [file.read_bytes()[:_MAX_NOTE_BYTES] for file in recent[:_MAX_NOTES] if not file.is_symlink()]
        return [f"Not recorded: {text.decode(errors='replace')}" for text in texts]
    return []


def _about_server(root: Path, port: int, since: float) -> list[str]:
    import shlex

    server = servers.server_at(port)
    if server is None:
        return [f"No request was recorded, and nothing listens on port {port}. Add: --start 'SERVER COMMAND'"]
    if server.project == root or (server.project and server.is_in_container):
        if wait_for_request(root, since):
            return []
        causes = _notes_since(root, server.started)
        no_request = (
            f"The server on port {port} was started with recording on, but stored no request. Its framework "
            "may be one that is not recorded, or `ignore` under [plugins.profiler] may match the path."
        )
        return causes or [_why_not_loaded(server, port) or no_request]
    if server.project:
        project = shlex.quote(str(server.project))
        return [f"The server on port {port} records into another project. Add: --project {project}"]
    if server.is_of_this_run and (reason := _why_not_loaded(server, port)):
        return [reason]
    unrecorded = f"The server on port {port} is not recorded."
    may_be_in_container = server.pid is None and container.uses_containers(root)
    if server.is_in_container or may_be_in_container:
        return [f"{unrecorded} {container.advice(root)}", *_notes_since(root, server.started)]
    if server.pid is None:
        return [f"The server on port {port} is another user's, and stored no request here. {_START_SERVER}"]
    start = f"manydoor run -- {shlex.join(server.command)}"
    if server.folder != os.getcwd():
        start = f"cd {shlex.quote(str(server.folder))} && {start}"
    return [f"{unrecorded} Stop it (process {server.pid}), and start it with: {start}"]


def _why_not_loaded(server: servers.Server, port: int) -> str | None:
    """Say what kept the recorder out of a server that was started with recording on, if anything did."""
    problem = f"The recorder did not load in the server on port {port}"
    if flag := re.search(_PYTHON_WITH_FLAG, " ".join(server.command)):
        return f"{problem}, because of Python's -{flag[1]}. Start it without that flag."
    if not server.can_load_recorder:
        return (
            f"{problem}, because what started it cleared or replaced PYTHONPATH. "
            "Keep that variable, or extend it: PYTHONPATH=$PYTHONPATH:src"
        )
    return None


def _why_nothing(root: Path, command: Sequence[str]) -> str:
    if problem := access_problem(root):
        return problem
    if not os.path.isdir(root / ".manydoor"):
        return f"The folder {root / '.manydoor'} could not be made. Pass --project with a writable folder."
    if container.is_container_command(command):
        return container.advice(root)
    text = f"{' '.join(command)}\n{_first_line(command[0])}"
    if flag := re.search(_PYTHON_WITH_FLAG, text):
        return f"Python's -{flag[1]} keeps the recorder from loading. Run the command without that flag."
    if re.search(_SETS_PYTHONPATH, text):
        return "The command replaces PYTHONPATH, which loads the recorder. Set it before `manydoor run`."
    if servers.is_http_client(command):
        reason = f"No server that records into {root} got a request. {_START_SERVER}"
    else:
        reason = (
            "No process of Python 3.11 or later did work that is recorded. A server or a worker has none "
            "until it gets a request or a job. A Python is out of reach if it is given -I, -E or -S, or if a "
            "script, a Makefile, sudo or tox replaces its PYTHONPATH."
        )
    return f"{reason}\n{container.advice(root)}" if container.uses_containers(root) else reason


def _first_line(program: str) -> str:
    """Return a script's `#!` line, which may hold Python's flags."""
    folders = [os.curdir] if os.sep in program else os.get_exec_path()
    for folder in folders:
        with suppress(OSError), open(os.path.join(folder, program), "rb") as file:
            return file.readline(200).decode(errors="replace") if file.read(2) == b"#!" else ""
    return ""
