"""The transport to a server that is a child process.

The SDK's own hides the process, so it could not end what a server leaves running.
"""

import asyncio
import json
import logging
import os
import shutil
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import INTERNAL_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter
from pydantic_core import from_json

from manydoor import Failure, Redactor
from manydoor.doors import Host, LineSplitter, Overlong, offload, parse_in_pieces, secrets_in_credentials
from manydoor.hosting import ShellApp
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import Mount, folder_of
from manydoor_mounts._credentials import fill_credentials
from manydoor_mounts._stand_ins import without_stand_ins
from manydoor_mounts._streams import Status, Streams, message_limit, warn_too_long

_ANCESTORS_VARIABLE = "MANYDOOR_MOUNTS"
"""Names each mount that a process runs under, so that a project cannot start itself without end."""

_BROKEN_PLUGIN = "manydoor: Plugin "
"""How a server that is itself a Manydoor says why some of its tools are missing."""

_CHUNK = 256 * 1024
_LONGEST_LOG_LINE = 64 * 1024
_MOST_HELD_LINES = 100
_EXIT_SECONDS = 1
_SIGNAL_SECONDS = 0.5

_log = logging.getLogger("manydoor")


@asynccontextmanager
async def open_stdio(
    name: str, mount: Mount, app: Host, status: Status, credentials: Mapping[str, str]
) -> AsyncIterator[Any]:
    """Run the mount's command, with a caller's `credentials` if there are any, and yield its streams.

    Raises:
        Failure: It cannot be run.
    """
    filled = fill_credentials(name, mount.credentials, credentials) if credentials else {}
    process = await _start(name, mount, app.config.root, filled)
    status.stateful = True
    redactor = app.redactor.with_values(secrets_in_credentials(credentials.values()))
    server = _ServerProcess(name, process, app, status, redactor)
    try:
        streams = Streams(name, server.messages(), server.send)
        yield streams, streams
    finally:
        await server.stop()


async def _start(name: str, mount: Mount, root: Path, filled: dict[str, str]) -> Process:
    ancestors = os.environ.get(_ANCESTORS_VARIABLE, "")
    this_mount = f"[{name} {root}]"
    if this_mount in ancestors:
        raise Failure("It mounts its own project. Add --project DIR to its command.")
    fixed = {variable: value for variable, value in mount.env.items() if variable not in filled}
    env = get_default_environment() | expand_variables(fixed) | filled
    env[_ANCESTORS_VARIABLE] = ancestors + this_mount
    program, *arguments = expand_variables(mount.command)
    folder = folder_of(mount, root)
    if not folder.is_dir():
        raise Failure(f"Its cwd, {mount.cwd}, is not a folder.")
    is_path = bool(os.path.dirname(program))
    executable = shutil.which(folder / program if is_path else program, path=env.get("PATH"))
    if not executable:
        raise Failure(f"There is no program {mount.command[0]}. Install it, or give its path.")
    return await asyncio.create_subprocess_exec(
        executable,
        *arguments,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        cwd=folder,
        env=env,
        limit=_CHUNK,
        start_new_session=True,  # So that its own children can be ended with it.
    )


class _ServerProcess:
    """Exchanges messages with a process, and logs whatever else it prints.

    A shell command's stderr is read by an agent, so there the output is held back until the server fails.
    """

    def __init__(self, name: str, process: Process, app: Host, status: Status, redactor: Redactor) -> None:
        self._name = name
        self._process = process
        self._app = app
        self._status = status
        self._redactor = redactor
        self._stdin = cast(asyncio.StreamWriter, process.stdin)
        self._stdout = cast(asyncio.StreamReader, process.stdout)
        self._stderr = cast(asyncio.StreamReader, process.stderr)
        self._is_holding = isinstance(app, ShellApp)
        self._held_lines: deque[str] = deque(maxlen=_MOST_HELD_LINES)
        self._relaying = asyncio.create_task(self._relay_stderr())

    async def messages(self) -> AsyncIterator[SessionMessage]:
        """Yield its messages. The session is lost when its output ends, or a line is too long."""
        splitter = LineSplitter(message_limit(self._app))
        while not self._stdout.at_eof():
            chunk = await self._stdout.read(_CHUNK)
            lines = splitter.feed(chunk)
            if self._stdout.at_eof():
                lines += splitter.finish()
            for line in lines:
                if isinstance(line, Overlong):
                    warn_too_long(self._name)
                    self._status.lost = True
                    return
                if message := await offload(line, _parse, line):
                    yield message
                    del message  # A large one must not stay in memory until the next comes.
                else:
                    self._log_output(line)
        if self._is_holding:
            await asyncio.wait([self._relaying], timeout=_SIGNAL_SECONDS)  # Its last words may say why.
            self._stop_holding()
        self._status.lost = True

    async def send(self, item: SessionMessage) -> None:
        """Write one message. If the process has ended, `messages` reports that."""
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        self._stdin.write(without_stand_ins(line))
        with suppress(ConnectionError):
            await self._stdin.drain()

    async def stop(self) -> None:
        """End its input, then terminate it and its children, then kill them."""
        if self._status.lost:
            self._stop_holding()
        exited = asyncio.create_task(self._end_input_and_wait())
        try:
            await asyncio.wait([exited], timeout=_EXIT_SECONDS)
            self._signal(force=False)
            await asyncio.wait([exited], timeout=_SIGNAL_SECONDS)
        finally:
            self._signal(force=True)
            await asyncio.wait([exited, self._relaying], timeout=_SIGNAL_SECONDS)

    async def _end_input_and_wait(self) -> None:
        self._stdin.close()
        while await self._stdout.read(_CHUNK):  # Unread output would hold the pipe, and the server, open.
            pass
        await self._process.wait()

    def _signal(self, force: bool) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)

    async def _relay_stderr(self) -> None:
        """Log all the whole lines at hand together, so that a secret of several lines is still found."""
        unfinished = b""
        while chunk := await self._stderr.read(_LONGEST_LOG_LINE):
            lines, _, unfinished = (unfinished[:_LONGEST_LOG_LINE] + chunk).rpartition(b"\n")
            self._log_output(lines)
        self._log_output(unfinished)

    def _log_output(self, output: bytes) -> None:
        redacted, _ = self._redactor.text(output.decode(errors="replace"))
        for line in redacted.splitlines():
            if line.startswith(_BROKEN_PLUGIN):
                _log.warning("%s: %s", self._name, line)
            elif self._is_holding:
                self._held_lines.append(line)
            else:
                _log.info("%s: %s", self._name, line)

    def _stop_holding(self) -> None:
        self._is_holding = False
        while self._held_lines:
            _log.info("%s: %s", self._name, self._held_lines.popleft())


def _parse(line: bytes) -> SessionMessage | None:
    """The message on a line, or None if the line is other output."""
    try:
        data = _load(line)
    except (ValueError, RecursionError):
        return None
    with suppress(ValueError):
        return SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))
    match data:
        case {"jsonrpc": _, "id": int(request_id)} if "method" not in data and type(request_id) is int:
            # It is meant as an answer, and its caller must not wait for ever.
            error = ErrorData(code=INTERNAL_ERROR, message="The answer is not valid JSON-RPC.")
            return SessionMessage(JSONRPCError(jsonrpc="2.0", id=request_id, error=error))
    return None


def _load(line: bytes) -> Any:
    try:
        return parse_in_pieces(line, from_json)
    except ValueError:
        # The slower parser takes what servers also send: a BOM, bad UTF-8, or half a surrogate pair.
        return json.loads(line.decode("utf-8-sig", errors="replace"))
