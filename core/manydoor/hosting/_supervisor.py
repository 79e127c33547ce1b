"""`serve --workers`: copies of this command that share each TCP port.

Each worker has a socket pair to its supervisor. It reads one JSON line there, with its number, the token,
the rate limit's memory and the doors, and answers with its addresses or its failure. One more line asks it to
drain, and the end of the stream means that the supervisor has died. `_supervised.py` is the worker's side.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import signal
import socket
import sys
from asyncio.subprocess import Process
from collections.abc import Mapping
from typing import NamedTuple

from manydoor._app import App
from manydoor._model.errors import Failure
from manydoor.access._guard import Guard
from manydoor.access._rate import make_shared_counts
from manydoor.access._tokens import make_token
from manydoor.doors._launch import Options
from manydoor.doors._status import STATUS
from manydoor.hosting._supervised import SupervisedServer

_LINK_VARIABLE = "MANYDOOR_SUPERVISOR"
"""Set in a worker's environment, to the descriptor of its end of the socket pair."""

# A signal to the whole group may catch a worker that is still starting, which has nothing to lose.
_CLEAN_EXITS = (0, STATUS["cancelled"].exit, -signal.SIGINT, -signal.SIGTERM)
# The first pause also lets a signal that went to the whole group reach the supervisor.
_FIRST_RESTART_PAUSES = (0.1, 1, 3)
_LATER_RESTART_PAUSE = 10
_log = logging.getLogger("manydoor")


async def serve_workers(
    app: App, doors: Mapping[str, str | None], stopping: asyncio.Event, options: Options, count: int
) -> None:
    """Like `serve`, in `count` processes. A worker that dies is replaced.

    Each worker runs this program's command line again, and this call then serves instead of supervising.

    Raises:
        Failure: This is not Linux, a worker cannot start, or one did not exit cleanly at the end.
    """
    if sys.platform != "linux":
        message = "--workers needs Linux, which spreads a shared port's connections. Run replicas instead."
        raise Failure(message, "invalid_argument")
    if descriptor := os.environ.pop(_LINK_VARIABLE, None):
        with socket.socket(fileno=int(descriptor)) as link:
            await SupervisedServer(app, stopping, link).run(options)
    else:
        await _Supervisor(doors, stopping).run(app, options, count)


class _Started(NamedTuple):
    """A worker that is ready."""

    process: Process
    listening_on: dict[str, str | None]
    """The address that each door gave to `ready`."""
    doors: dict[str, str | None]
    """The addresses for later workers to ask for, in which port 0 has become a real port."""


class _Supervisor:
    def __init__(self, doors: Mapping[str, str | None], stopping: asyncio.Event) -> None:
        self._doors = doors
        self._stopping = stopping
        self._token = make_token()
        self._counts = make_shared_counts()  # It outlives each worker, and closes with this process.
        self._numbers = itertools.count()
        self._links: dict[Process, asyncio.StreamWriter] = {}

    async def run(self, app: App, options: Options, count: int) -> None:
        """Keep `count` workers running until `stopping` is set, then wait for them to drain.

        Raises:
            Failure: A worker cannot start, or one did not exit cleanly at the end.
        """
        supervising = asyncio.create_task(self._supervise(app, options, count))
        supervising.add_done_callback(lambda _: self._stopping.set())
        try:
            await self._stopping.wait()
        finally:
            supervising.cancel()
            await asyncio.wait([supervising])
            for link in self._links.values():
                link.write(b"\n")  # Not a signal: after the terminal's Ctrl-C, a second would end it at once.
            statuses = {process.pid: await self._reap(process) for process in list(self._links)}
        if not supervising.cancelled():
            supervising.result()
        unclean = [
            f"Worker {pid} exited with status {status}."
            for pid, status in statuses.items()
            if status not in _CLEAN_EXITS
        ]
        if unclean:
            raise Failure(f"{' '.join(unclean)} See stderr for any state that did not close.", "internal")

    async def _supervise(self, app: App, options: Options, count: int) -> None:
        first = await self._start()  # It claims the ports, which the others then share.
        self._doors = first.doors
        try:
            async with asyncio.TaskGroup() as group:
                starts = [group.create_task(self._start()) for _ in range(count - 1)]
        except* Failure as failures:
            raise failures.exceptions[0] from None
        others = [start.result() for start in starts]

        if not options.no_auth:
            Guard(app, token=self._token).publish_token()
        for name, address in first.listening_on.items():
            _log.info("%s listening on %s", name, address)
        async with asyncio.TaskGroup() as group:
            for worker in (first, *others):
                group.create_task(self._replace_on_exit(worker.process))

    async def _replace_on_exit(self, process: Process) -> None:
        while True:
            status = await self._reap(process)
            process = await self._restart(f"worker {process.pid} exited with status {status}")
            _log.info("worker %d is ready", process.pid)

    async def _restart(self, reason: str) -> Process:
        """Try to start a worker, with growing pauses, until one is ready."""
        pauses = iter(_FIRST_RESTART_PAUSES)
        while True:
            await asyncio.sleep(next(pauses, _LATER_RESTART_PAUSE))
            _log.warning("%s; starting another", reason)
            try:
                return (await self._start()).process
            except (Failure, OSError) as error:
                reason = str(error).rstrip(".")

    async def _start(self) -> _Started:
        """Start a worker, and wait until its doors are ready.

        Raises:
            Failure: The worker reported a failure, or exited.
        """
        ours, theirs = socket.socketpair()
        reader, link = await asyncio.open_connection(sock=ours)
        order = {
            "worker": next(self._numbers),
            "token": self._token,
            "counts": self._counts,
            "doors": self._doors,
        }
        link.write(json.dumps(order).encode() + b"\n")
        with theirs:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                *sys.orig_argv[1:],
                env={**os.environ, _LINK_VARIABLE: str(theirs.fileno())},
                pass_fds=[theirs.fileno(), self._counts],
            )
        self._links[process] = link

        report = {}
        with contextlib.suppress(ConnectionError, ValueError):  # It exited without a report.
            report = json.loads(await reader.readline())
        if "ready" in report:
            return _Started(process, report["ready"], report["doors"])
        status = await self._reap(process)
        if "failure" in report:
            raise Failure(*report["failure"])
        raise Failure(f"A worker exited with status {status} before it was ready.", "unavailable")

    async def _reap(self, process: Process) -> int:
        """Wait for a worker to exit, and return its status."""
        status = await process.wait()
        self._links.pop(process).close()
        return status
