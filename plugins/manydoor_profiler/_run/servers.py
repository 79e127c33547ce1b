"""Finds the server that a command's URL leads to, from this machine's list of processes."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manydoor_profiler._launch import LAUNCH_VARIABLE
from manydoor_profiler._store import FILE

if TYPE_CHECKING:
    import psutil

_LOCAL_URL = r"""(?x) (?: ^ | [\s'"=@] | (?P<scheme>https?):// )
    (?: (?:[\w.-]+\.)?localhost | 127(?:\.\d+){3} | 0\.0\.0\.0 | \[::1\] )
    (?: :(?P<port>\d{1,5}) )? (?=[/?\s'"]|$)"""
#: A URL after one of these is the value of a header, such as Origin, or of a field.
_BEFORE_MENTION = r"""(?:(?<=\S): ?|=|(?<!\S)(?:-e|--referer) )\\?['"]?(?=https?://)"""
#: How the recorder's folder ends, in any installation and as the copy for containers.
_RECORDER_FOLDERS = (("_run", "startup"), (".manydoor", "recorder"))
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HTTP_CLIENTS = ("curl", "wget", "http", "https", "xh", "hey", "ab", "wrk")


class Server(NamedTuple):
    """A listening process. Of another user's, nothing but its being there may be known."""

    pid: int | None = None
    command: Sequence[str] = ()
    folder: str | None = None
    project: Path | None = None
    """The project that it records into, if it records."""
    is_in_container: bool = False
    started: float = 0
    can_load_recorder: bool = True
    """False if its PYTHONPATH is known to lack the recorder."""
    is_of_this_run: bool = False
    """Whether this process started it."""


def is_http_client(command: Sequence[str]) -> bool:
    """Whether the command is a program whose job is to send requests."""
    return Path(command[0]).stem in _HTTP_CLIENTS


def local_port(command: Sequence[str]) -> int | None:
    """Return the port of the first local URL that a command goes to, or else of one that it mentions."""
    line = " ".join(command[1:])
    # For any other program, a bare address may be one to listen on, or a database's.
    urls = [url for url in re.finditer(_LOCAL_URL, line) if url["scheme"] or is_http_client(command)]
    mentions = {found.end() for found in re.finditer(_BEFORE_MENTION, line)}
    urls.sort(key=lambda url: url.start() in mentions)
    return int(urls[0]["port"] or _DEFAULT_PORTS[urls[0]["scheme"] or "http"]) if urls else None


def server_at(port: int) -> Server | None:
    """Describe the process that listens on a port, or return None if none does."""
    import psutil

    try:
        sockets = psutil.net_connections("tcp")
    except psutil.AccessDenied:
        return Server()
    listeners = [found for found in sockets if found.status == "LISTEN" and found.laddr[1:] == (port,)]
    if not listeners:
        return None
    with suppress(psutil.Error):
        if pid := listeners[0].pid:
            return _described(psutil.Process(pid), port)
    return Server()


def listening_ports(pid: int) -> list[int]:
    """Return the ports on which a process and its descendants listen."""
    import psutil

    ports: set[int] = set()
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in (leader, *leader.children(recursive=True)):
            ports |= _ports_of(process)
    return sorted(ports)


def _ports_of(process: "psutil.Process") -> set[int]:
    return {found.laddr.port for found in process.net_connections("tcp") if found.status == "LISTEN"}


def _described(process: "psutil.Process", port: int) -> Server:
    import psutil

    open_project = _project_of_open_store(process)
    variables = {} if open_project else process.environ()
    project = open_project or _project_of_launch(variables)
    can_load_recorder = bool(open_project) or _has_recorder_on_path(variables)
    is_of_this_run = any(parent.pid == os.getpid() for parent in process.parents())
    # A worker or a reloader's child was started by a command that is not the user's.
    with suppress(psutil.Error):
        while (parent := process.parent()) and _is_same_server(parent, process, port):
            process = parent
    is_proxy = process.name().startswith(("docker", "com.docker", "rootlessport", "gvproxy", "pasta"))
    is_in_container = is_proxy or _has_other_mounts(process.pid)
    # The time of a process's start is known only to the second.
    started = process.create_time() - 1
    return Server(
        process.pid,
        process.cmdline(),
        process.cwd(),
        project,
        is_in_container,
        started,
        can_load_recorder,
        is_of_this_run,
    )


def _is_same_server(parent: "psutil.Process", child: "psutil.Process", port: int) -> bool:
    return parent.cmdline()[1:] == child.cmdline()[1:] or port in _ports_of(parent)


def _project_of_open_store(process: "psutil.Process") -> Path | None:
    for file in process.open_files():
        if file.path.endswith(str(FILE)):
            return Path(file.path).parents[len(FILE.parts) - 1]
    return None


def _project_of_launch(variables: dict[str, str]) -> Path | None:
    launch = json.loads(variables.get(LAUNCH_VARIABLE, "{}"))
    return Path(launch["project"]) if launch else None


def _has_recorder_on_path(variables: dict[str, str]) -> bool:
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    return any(Path(folder).parts[-2:] in _RECORDER_FOLDERS for folder in folders)


def _has_other_mounts(pid: int) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    except OSError:
        return False
