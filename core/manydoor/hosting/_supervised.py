"""A worker's side of `serve --workers`. `_supervisor.py` describes what the two say to each other."""

import asyncio
import contextlib
import json
import os
import socket
import threading
from collections.abc import Mapping

from manydoor._app import App
from manydoor._model.errors import Failure
from manydoor.doors._launch import Launch, Options
from manydoor.hosting._exiting import WORKER_MARGIN_SECONDS, Watchdog
from manydoor.hosting._serving import addresses_when_ready, serve


class SupervisedServer:
    """Serves the doors that the supervisor at the other end of `link` names."""

    def __init__(self, app: App, stopping: asyncio.Event, link: socket.socket) -> None:
        link.set_inheritable(False)
        link.setblocking(True)
        self._app = app
        self._stopping = stopping
        self._link = link
        self._reader = link.makefile("rb", buffering=0)
        self._loop = asyncio.get_running_loop()
        self._has_reported = False

    async def run(self, options: Options) -> None:
        """Serve until told to stop, or until the supervisor dies.

        Raises:
            Failure: A door failed after it was ready. An earlier failure is the supervisor's to show.
        """
        order = json.loads(self._reader.readline())
        os.set_inheritable(order["counts"], False)
        options = options._replace(worker=order["worker"], token=order["token"], counts=order["counts"])
        # On a thread, so that a tool that blocks the loop cannot keep an orphaned worker alive.
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            await serve(self._app, order["doors"], self._stopping, options, announce=self._announce)
        except Failure as failure:
            if self._has_reported:
                raise
            self._report(failure=(f"Under --workers: {failure.message}", failure.code))

    def _listen(self) -> None:
        with contextlib.suppress(OSError), self._reader:
            while self._reader.readline():
                self._stop()
        Watchdog(self._app, self._loop).start(self._app.config.limits.grace_seconds + WORKER_MARGIN_SECONDS)
        self._stop()

    def _stop(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self._stopping.set)

    async def _announce(self, launches: Mapping[str, Launch]) -> None:
        ready = await addresses_when_ready(launches)
        self._report(ready=ready, doors={name: launch.address for name, launch in launches.items()})

    def _report(self, **report: object) -> None:
        self._has_reported = True
        with contextlib.suppress(OSError):
            self._link.sendall(json.dumps(report).encode() + b"\n")
