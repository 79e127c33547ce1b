"""The tool `profiler_run`: `manydoor run` for an agent that has no shell."""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Annotated, Any, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from manydoor import Context, Failure
from manydoor.toolkit import project_python

_COMMAND_SECONDS = 60
_SERVER_SECONDS = 1800
_MAX_SECONDS = 24 * 3600


class Outcome(TypedDict):
    """How a command ended, or that it keeps running."""

    findings: str
    exit_status: NotRequired[int]
    output: str
    ports: NotRequired[list[int]]
    note: NotRequired[str]


async def run(
    ctx: Context,
    command: Annotated[list[str], Field(min_length=1)],
    watch: tuple[str, ...] = (),
    seconds: Annotated[float, Field(gt=0, le=_MAX_SECONDS)] | None = None,
    keep_running: bool = False,
    symptom: str = "",
) -> Outcome:
    """Run a command with recording on, and get its exit status, the end of its output and the findings.

    Start a server once with keep_running. After that, a curl to it reproduces and explains in one call.

    Args:
        command: The program and its arguments. It runs in the project's folder and environment.
        watch: FILE:LINE or module.function, to see the values there.
        seconds: The time limit, at which all its processes end: 60, or 1800 with keep_running.
        keep_running: For a server or worker: return once it listens, or after 15 s, and leave it running.
        symptom: What is wrong, in plain words. The findings then quote the code that it depends on.

    Raises:
        Failure: A watch or the command is wrong, or the system has no process groups.
    """
    if os.name != "posix":
        raise Failure("profiler_run needs process groups. Use `manydoor run` in a shell.", "unavailable")
    if any("\0" in word for word in command):
        raise Failure("A command cannot hold a null character.", "invalid_argument")
    default_seconds = _SERVER_SECONDS if keep_running else _COMMAND_SECONDS
    request = {
        "root": str(ctx.root),
        "command": command,
        "watch": list(watch),
        "symptom": symptom,
        "seconds": seconds or default_seconds,
        "keep_running": keep_running,
    }
    outcome = await _ask_supervisor(ctx.root, request)
    if error := outcome.get("error"):
        raise Failure(error["message"], error["code"])
    return cast(Outcome, outcome)


async def _ask_supervisor(root: Path, request: dict[str, Any]) -> dict[str, Any]:
    """Start a supervisor and return its reply. Leaving early closes its stdin, which ends the command.

    Raises:
        Failure: The supervisor was killed.
    """
    import asyncio
    import socket
    import subprocess

    ours, theirs = socket.socketpair()
    with theirs:
        # Not asyncio's subprocess, which would be killed when the call's event loop ends.
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "manydoor_profiler._run.supervisor"],
            cwd=root,
            env=_environment(root),
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    threading.Thread(target=supervisor.wait, daemon=True).start()
    with ours:
        ours.setblocking(False)
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(ours, json.dumps(request).encode() + b"\n")
        line = b""
        while not line.endswith(b"\n"):
            data = await loop.sock_recv(ours, 65536)
            if not data:
                raise Failure("The command was stopped from outside, before it could be reported on.")
            line += data
    return dict(json.loads(line))


def _environment(root: Path) -> dict[str, str]:
    """Put the project's own programs first, since an agent with no shell cannot activate its environment."""
    environment = dict(os.environ)
    if found := project_python(root):
        programs = os.path.dirname(found[0])
        environment["PATH"] = os.pathsep.join([programs, environment.get("PATH", os.defpath)])
    return environment
