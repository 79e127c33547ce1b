"""`serve --workers`: copies of this command that share each TCP port.

Each worker has a socket pair to its supervisor. It reads its order there, and answers with its addresses or
its failure. One more line asks it to drain, and the end of the stream means that the supervisor has died.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Mapping
from typing import Any

from manydoor._app import App
from manydoor._model.errors import Failure
from manydoor.doors._launch import Launch, Options
from manydoor.doors._status import STATUS
from manydoor.hosting._process import Watchdog
from manydoor.hosting._serving import serve

_LINE = "MANYDOOR_SUPERVISOR"
# A signal to the whole group may catch a worker that is still starting, which has nothing to lose.
_CLEAN_EXITS = (0, STATUS["cancelled"].exit, -signal.SIGINT, -signal.SIGTERM)
_log = logging.getLogger("manydoor")


async def serve_workers(
    app: App, doors: Mapping[str, str | None], stopping: asyncio.Event, options: Options, count: int
) -> None:
    """Like `serve`, in `count` processes. Each runs this program's command line again, up to this call."""
    if sys.platform != "linux":
        message = "--workers needs Linux, which spreads a shared port's connections. Run replicas instead."
        raise Failure(message, "invalid_argument")
    if descriptor := os.environ.pop(_LINE, None):
        await _work(app, stopping, options, socket.socket(fileno=int(descriptor)))
    else:
        await _Supervisor(doors, stopping).run(app, options, count)


class _Supervisor:
    def __init__(self, doors: Mapping[str, str | None], stopping: asyncio.Event) -> None:
        self._doors = doors
        self._stopping = stopping
        self._token = secrets.token_urlsafe(32)
        self._numbers = itertools.count()
        self._alive: dict[asyncio.subprocess.Process, asyncio.StreamWriter] = {}

    async def run(self, app: App, options: Options, count: int) -> None:
        keeping = asyncio.create_task(self._keep_all(app, options, count))
        keeping.add_done_callback(lambda _: self._stopping.set())
        try:
            await self._stopping.wait()
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])
            for line in self._alive.values():
                line.write(b"\n")  # Not a signal: after the terminal's Ctrl-C, a second would end it at once.
            statuses = {process.pid: await self._reap(process) for process in list(self._alive)}
        if not keeping.cancelled():
            keeping.result()
        unclean = [
            f"Worker {pid} exited with status {status}."
            for pid, status in statuses.items()
            if status not in _CLEAN_EXITS
        ]
        if unclean:
            raise Failure(f"{' '.join(unclean)} See stderr for any state that did not close.", "internal")

    async def _keep_all(self, app: App, options: Options, count: int) -> None:
        from manydoor.access import Guard

        first, report = await self._start()
        self._doors = report["doors"]
        try:
            async with asyncio.TaskGroup() as group:
                others = [group.create_task(self._start()) for _ in range(count - 1)]
        except* Failure as failures:
            raise failures.exceptions[0] from None
        if not options.no_auth:
            Guard(app, token=self._token).publish_token()
        for name, address in report["ready"].items():
            _log.info("%s listening on %s", name, address)
        async with asyncio.TaskGroup() as group:
            for process in (first, *(start.result()[0] for start in others)):
                group.create_task(self._keep(process))

    async def _keep(self, process: asyncio.subprocess.Process) -> None:
        while True:
            why = f"worker {process.pid} exited with status {await self._reap(process)}"
            # The first pause also lets a signal that went to the whole group reach us.
            for pause in itertools.chain((0.1, 1, 3), itertools.repeat(10)):
                await asyncio.sleep(pause)
                _log.warning("%s; starting another", why)
                try:
                    process, _ = await self._start()
                    break
                except (Failure, OSError) as error:
                    why = str(error).rstrip(".")
            _log.info("worker %d is ready", process.pid)

    async def _start(self) -> tuple[asyncio.subprocess.Process, dict[str, Any]]:
        ours, theirs = socket.socketpair()
        reader, line = await asyncio.open_connection(sock=ours)
        order = {"worker": next(self._numbers), "token": self._token, "doors": self._doors}
        line.write(json.dumps(order).encode() + b"\n")
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                *sys.orig_argv[1:],
                env={**os.environ, _LINE: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
            )
        self._alive[process] = line
        report = {}
        with contextlib.suppress(ConnectionError, ValueError):
            report = json.loads(await reader.readline())
        if "ready" in report:
            return process, report
        exited = f"A worker exited with status {await self._reap(process)} before it was ready."
        raise Failure(*report.get("failure", (exited, "unavailable")))

    async def _reap(self, process: asyncio.subprocess.Process) -> int:
        status = await process.wait()
        self._alive.pop(process).close()
        return status


async def _work(app: App, stopping: asyncio.Event, options: Options, line: socket.socket) -> None:
    line.set_inheritable(False)
    line.setblocking(True)
    loop, reader = asyncio.get_running_loop(), line.makefile("rb", buffering=0)
    order = json.loads(reader.readline())
    told = False

    def listen() -> None:  # On a thread, so that a tool that blocks the loop cannot keep an orphan alive.
        with contextlib.suppress(OSError, RuntimeError):
            while reader.readline():
                loop.call_soon_threadsafe(stopping.set)
        Watchdog(app, loop).start(app.config.limits.grace_seconds + 2)
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(stopping.set)

    def tell(**report: object) -> None:
        nonlocal told
        told = True
        with contextlib.suppress(OSError):
            line.sendall(json.dumps(report).encode() + b"\n")

    async def announce(launches: Mapping[str, Launch]) -> None:
        ready = {name: await asyncio.shield(launch.started) for name, launch in launches.items()}
        tell(ready=ready, doors={name: launch.address for name, launch in launches.items()})

    threading.Thread(target=listen, daemon=True).start()
    try:
        options = options._replace(worker=order["worker"], token=order["token"])
        await serve(app, order["doors"], stopping, options, announce=announce)
    except Failure as failure:
        if told:
            raise
        tell(failure=(f"Under --workers: {failure.message}", failure.code))
