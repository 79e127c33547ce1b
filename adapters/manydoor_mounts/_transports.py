"""The two ways to a server, as the streams that the SDK's client takes."""

import asyncio
import json
import logging
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import INTERNAL_ERROR, jsonrpc_message_adapter

from manydoor import App, Failure
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import read_mount
from manydoor_mounts._listing import mend

log = logging.getLogger("manydoor")

_TIMES_THE_LIMIT = 4  # A result may come twice in one message, as data and as escaped text.
_TOO_LONG = "%s sent too long a message. Raise limits.message_bytes to allow it."


@dataclass
class Status:
    """What a transport has learnt about its session."""

    lost: bool = False
    """Whether the process has ended, or the server has forgotten the session."""
    stateful: bool = False
    """Whether the server can keep anything for it. An HTTP server that gives no session id cannot."""


class Streams:
    """Both of a client's streams. Unlike the SDK's own, it shows when the server's side has ended."""

    def __init__(
        self, name: str, incoming: AsyncIterator[Any], send: Callable[[Any], Awaitable[None]]
    ) -> None:
        self._name, self._incoming = name, incoming
        self.send = send

    async def __aiter__(self) -> AsyncIterator[Any]:
        async for item in self._incoming:
            if isinstance(item, SessionMessage):
                mend(self._name, getattr(item.message, "result", {}))
            yield item

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *raised: object) -> None:
        pass


@asynccontextmanager
async def stdio(name: str, app: App, status: Status) -> AsyncIterator[Any]:
    """Run the mount's command, and yield its streams. Raises `Failure` if it cannot be run.

    The SDK's transport hides the process, so it could not end what a server leaves running.
    """
    mount, root = read_mount(app.config, name), app.config.root
    above, mark = os.environ.get("MANYDOOR_MOUNTS", ""), f"[{name} {root}]"
    if mark in above:
        raise Failure("It mounts its own project. Add --project DIR to its command.")
    env = get_default_environment() | expand_variables(mount.env) | {"MANYDOOR_MOUNTS": above + mark}
    program, *words = expand_variables(mount.command)
    found = shutil.which(root / program if os.path.dirname(program) else program, path=env.get("PATH"))
    if not found:
        raise Failure(f"There is no program {mount.command[0]}. Install it, or give its path.")
    status.stateful = True
    limit, pipe = _TIMES_THE_LIMIT * app.config.limits.message_bytes, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        found, *words, stdin=pipe, stdout=pipe, stderr=pipe,
        cwd=root, env=env, limit=limit, start_new_session=True,
    )  # fmt: skip
    stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
    assert stdin and stdout and stderr  # noqa: PT018

    def say(data: bytes) -> None:
        for line in app.redactor.text(data.decode(errors="replace"))[0].splitlines():
            log.info("%s: %s", name, line)

    async def relay_stderr() -> None:
        rest = b""
        while chunk := await stderr.read(65536):
            lines, _, rest = (rest[:65536] + chunk).rpartition(b"\n")
            say(lines)
        say(rest)

    async def incoming() -> AsyncIterator[SessionMessage]:
        try:
            while line := await stdout.readline():
                if message := _parse(line):
                    yield message
                else:
                    say(line)
        except ValueError:
            log.warning(_TOO_LONG, name)
        status.lost = True

    async def send(item: SessionMessage) -> None:
        stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
        with suppress(ConnectionError):  # The reading side reports it.
            await stdin.drain()

    async def finish() -> None:
        stdin.close()
        while await stdout.read(65536):  # Unread output would hold the pipe, and the server, open.
            pass
        await process.wait()

    def end(force: bool) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)

    relay = asyncio.create_task(relay_stderr())
    try:
        streams = Streams(name, incoming(), send)
        yield streams, streams
    finally:
        exited = asyncio.create_task(finish())
        try:
            await asyncio.wait([exited], timeout=1)
            end(force=False)
            await asyncio.wait([exited], timeout=0.5)
        finally:
            end(force=True)
            await asyncio.wait([exited, relay], timeout=0.5)


@asynccontextmanager
async def http(name: str, app: App, status: Status) -> AsyncIterator[Any]:
    """Yield the streams to the mount's URL. Raises `Failure` if a variable that it needs is not set."""
    mount = read_mount(app.config, name)
    url = httpx2.URL(expand_variables(mount.url))
    limit = _TIMES_THE_LIMIT * app.config.limits.message_bytes

    async def inspect(response: httpx2.Response) -> None:
        async def read() -> bytes:
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limit:
                    log.warning(_TOO_LONG, name)
                    raise httpx2.ReadError("The answer is too long.")
            return bytes(body)

        vars(response)["aread"] = read  # The SDK bounds an event, but reads a plain body whatever its size.
        if response.status_code in (401, 403):
            log.warning("%s answered HTTP %d. Check mounts.%s.headers.", name, response.status_code, name)
        if "mcp-session-id" in response.headers:
            status.stateful = True
        # The specification says 404 for a forgotten session, and many servers say 400.
        request = response.request
        if (
            response.status_code in (400, 404)
            and request.method == "POST"
            and "mcp-session-id" in request.headers
        ):
            status.lost = True

    web = httpx2.AsyncClient(
        headers={key: value.strip() for key, value in expand_variables(mount.headers).items()},
        timeout=None,
        # Sooner than servers close idle connections, since a call cut by that cannot be repeated.
        limits=httpx2.Limits(keepalive_expiry=1),
        trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
        event_hooks={"response": [inspect]},
    )
    transport = streamable_http_client(
        str(url), http_client=web, max_sse_event_size=limit, keep_open_on_network_error=True
    )
    async with web, transport as (read, write):
        yield Streams(name, aiter(read), write.send), write


def _parse(line: bytes) -> SessionMessage | None:
    data: Any = None
    with suppress(ValueError, RecursionError):
        data = json.loads(line.decode("utf-8-sig", errors="replace"))
        return SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))
    match data:
        case {"jsonrpc": _, "id": int(number)} if "method" not in data:  # Its caller must not wait for ever.
            error = {"code": INTERNAL_ERROR, "message": "The answer is not valid JSON-RPC."}
            return _parse(json.dumps({"jsonrpc": "2.0", "id": number, "error": error}).encode())
    return None
