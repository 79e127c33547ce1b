"""The process that runs a command for `profiler_run`, and ends it in time even if the tool's server dies.

It reads a `Request` as a line of JSON on stdin, and writes the tool's `Outcome` as one on stdout.
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from manydoor import Failure, load_config
from manydoor_profiler._run.groups import end_group, start_group
from manydoor_profiler._run.recorded_run import RecordedRun
from manydoor_profiler._run.servers import listening_ports
from manydoor_profiler._run.streams import STDOUT, Channel, Relay, write_all

_POLL_SECONDS = 0.02
_START_SECONDS = 15
_PORT_POLL_SECONDS = 0.2
_OUTPUT_CHARACTERS = 3000


class Request(NamedTuple):
    """The arguments of `profiler_run`, and the project."""

    root: str
    command: list[str]
    watch: list[str]
    symptom: str
    seconds: float
    keep_running: bool


class Supervisor:
    """Runs one command in a process group of its own."""

    def __init__(self, request: Request, run: RecordedRun) -> None:
        self._request = request
        self._run = run
        self._deadline = time.monotonic() + request.seconds
        self._has_replied = False
        self._is_stopped = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: self._is_stopped.set())

    def supervise(self) -> None:
        """Run the command until it ends, its time is up or it is stopped, and reply once."""
        channel = Channel(None)
        try:
            child = start_group(self._request.command, self._run.environment(), channel)
        except OSError as error:
            status, message = self._run.failure_to_start(error)
            reply({"exit_status": status, "output": message, "findings": ""})
            return
        try:
            relay = Relay({channel}, self._run.log)
            self._run.log.start()
            self._run.prepare_findings()
            if self._request.keep_running:
                self._reply_once_started(child)
            self._wait(child, self._deadline)
            has_ended = child.poll() is not None
        finally:
            end_group(child)
        relay.finish()
        self._run.log.close()
        if self._has_replied or self._is_stopped.is_set():
            return
        status = child.returncode if child.returncode >= 0 else 128 - child.returncode
        findings = self._run.findings(child.returncode)
        outcome = {"exit_status": status, "output": self._output(), "findings": findings}
        if not has_ended:
            outcome["note"] = (
                f"It was stopped at the limit of {self._request.seconds:g} seconds. "
                "Raise `seconds`, or pass `keep_running` for a server."
            )
        reply(outcome)

    def _wait(self, child: "subprocess.Popen[bytes]", until: float) -> bool:
        """Wait for the command to end or be stopped, and return whether it is to run on."""
        while child.poll() is None and not self._is_stopped.is_set():
            if time.monotonic() >= min(until, self._deadline):
                return time.monotonic() < self._deadline
            # Before the reply, the end of stdin means that the call was cancelled.
            if select.select([] if self._has_replied else [sys.stdin], [], [], _POLL_SECONDS)[0]:
                self._is_stopped.set()
        return False

    def _reply_once_started(self, child: "subprocess.Popen[bytes]") -> None:
        latest = time.monotonic() + _START_SECONDS
        ports: list[int] = []
        while not ports and time.monotonic() < latest:
            ports = listening_ports(child.pid)
            if not self._wait(child, time.monotonic() + _PORT_POLL_SECONDS):
                return
        note = (
            f"It keeps running, recorded, for up to {self._request.seconds:g} seconds. The logs tools read "
            f'its output. To stop it, run ["sh", "-c", "kill {os.getpid()}"].'
        )
        reply({"ports": ports, "output": self._output(), "findings": "", "note": note})
        self._has_replied = True

    def _output(self) -> str:
        tail = self._run.log.tail
        if len(tail) <= _OUTPUT_CHARACTERS:
            return tail
        return f"[The logs tools have what came before.]\n{tail[-_OUTPUT_CHARACTERS:]}"


def reply(outcome: dict[str, Any]) -> None:
    """Answer the tool, if it is still there."""
    with suppress(BrokenPipeError):
        write_all(STDOUT, json.dumps(outcome).encode() + b"\n")


def main() -> None:
    """Serve one request."""
    request = Request(**json.loads(sys.stdin.readline()))
    try:
        with RecordedRun(load_config(request.root), request.command, request.watch, request.symptom) as run:
            Supervisor(request, run).supervise()
    except Failure as failure:
        reply({"error": {"message": failure.message, "code": failure.code}})


if __name__ == "__main__":
    main()
