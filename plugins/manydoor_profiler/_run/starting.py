"""`manydoor run --start`: the servers and workers that run, recorded, for as long as the command does."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import psutil

from manydoor import Failure
from manydoor_profiler._run.groups import end_group, start_group
from manydoor_profiler._run.recorded_run import RecordedRun
from manydoor_profiler._run.servers import listening_ports, local_port, server_at
from manydoor_profiler._run.streams import Channel, Relay

_START_SECONDS = 60
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 1.0
# A reloader or a worker that only polls uses less of a core than this.
_IDLE_SHARE = 0.1
_SHOWN_CHARACTERS = 1500


class _Service:
    """A shell command that runs in the background. Its output goes only to a log."""

    def __init__(self, line: str, run: RecordedRun) -> None:
        self.line = line
        self._log = run.new_log(line.split())
        output = Channel(None)
        self.process = start_group(["sh", "-c", line], run.environment(), output)
        self._relay: Relay | None = Relay({output}, self._log)
        self._log.start()

    def cpu_seconds(self) -> float:
        """Return the processor time that its living processes have used."""
        with suppress(psutil.Error):
            leader = psutil.Process(self.process.pid)
            times = [process.cpu_times() for process in (leader, *leader.children(recursive=True))]
            return sum(used.user + used.system for used in times)
        return 0

    def stop(self) -> str:
        """End all its processes, and return the end of their output, redacted."""
        if self._relay:
            end_group(self.process)
            self._relay.finish()
            self._log.close()
            self._relay = None
        return self._log.tail[-_SHOWN_CHARACTERS:].rstrip()


@contextmanager
def started(lines: Sequence[str], command: Sequence[str], run: RecordedRun) -> Iterator[None]:
    """Start each shell line, wait until they are ready for `command`, and end them afterwards.

    Raises:
        Failure: The command's port is taken, or what was started fails or does not listen there in time.
    """
    if os.name != "posix":
        raise Failure("--start needs process groups. Start the server in another terminal.", "unavailable")
    port = local_port(command)
    if port and server_at(port):
        message = f"Something already listens on port {port}. Stop it, or leave out --start."
        raise Failure(message, "unavailable")
    with ExitStack() as stack:
        services = []
        for line in lines:
            services.append(_Service(line, run))
            stack.callback(services[-1].stop)
        if port:
            _wait_for_port(services, port, run)
        else:
            _wait_until_idle(services, run)
        yield


def _wait_for_port(services: list[_Service], port: int, run: RecordedRun) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not server_at(port):
        _check(services, run)
        has_ended = all(service.process.poll() is not None for service in services)
        if has_ended or time.monotonic() > deadline:
            others = [other for service in services for other in listening_ports(service.process.pid)]
            elsewhere = f" It listens on {', '.join(map(str, others))}." if others else ""
            raise _failure(f"What was started does not listen on port {port}.{elsewhere}", services[0], run)
        time.sleep(_POLL_SECONDS)


def _wait_until_idle(services: list[_Service], run: RecordedRun) -> None:
    """With no port to wait for, a server or a worker is ready once it has stopped computing."""
    deadline = time.monotonic() + _START_SECONDS
    used = 0.0
    while time.monotonic() < deadline:
        time.sleep(_IDLE_SECONDS)
        _check(services, run)
        used_before, used = used, sum(service.cpu_seconds() for service in services)
        if used - used_before < _IDLE_SECONDS * _IDLE_SHARE:
            return


def _check(services: list[_Service], run: RecordedRun) -> None:
    for service in services:
        if status := service.process.poll():
            raise _failure(f"`{service.line}` ended with status {status}.", service, run)


def _failure(problem: str, service: _Service, run: RecordedRun) -> Failure:
    output = service.stop()
    printed = f"\nIt printed:\n{output}" if output else ""
    return Failure(run.safe(problem + printed), "unavailable")
