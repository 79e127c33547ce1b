"""Runs a command in the place of this process: with its streams, its terminal and its signals."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NoReturn

from manydoor import Config
from manydoor_profiler._run.log import OutputLog
from manydoor_profiler._run.recorded_run import RecordedRun
from manydoor_profiler._run.signals import Forwarder, end_as
from manydoor_profiler._run.streams import (
    STDERR,
    STDOUT,
    Channel,
    Relay,
    TerminalChannel,
    own_channels,
    write_all,
)

# Python's default of 5 ms would hold the output up for that long whenever another thread is busy.
_SWITCH_SECONDS = 0.0005


def run_recorded(
    config: Config, command: Sequence[str], watches: Sequence[str], starts: Sequence[str], symptom: str
) -> int:
    """Run the command to its end, write the findings to stderr, and end as the command did.

    Raises:
        Failure: A watch is wrong, or a server does not start.
    """
    _fill_closed_streams()
    sys.setswitchinterval(_SWITCH_SECONDS)
    channels = own_channels()
    with RecordedRun(config, command, watches, symptom, starts) as run, _started(starts, command, run):
        with Forwarder() as signals:
            try:
                child = _start(command, run.environment(), channels)
            except OSError as error:
                status, message = run.failure_to_start(error)
                _say(f"manydoor run: {message}")
                return status
            signals.send_to(child)
            with signals.kept_from_new_threads():
                relay = Relay(set(channels.values()), run.log)
                run.log.start()
            _follow_window_size(relay, child)
            run.prepare_findings()
            returncode = child.wait()
        with suppress(KeyboardInterrupt):  # Ctrl-C gives up the findings, and still ends the watches.
            _finish_output(relay, run.log)
            is_in_mid_line = STDERR in channels and channels[STDERR].is_in_mid_line
            if findings := run.findings(returncode):
                _say(f"\n{findings}" if is_in_mid_line else findings)
    return end_as(returncode)


def _started(starts: Sequence[str], command: Sequence[str], run: RecordedRun) -> AbstractContextManager[None]:
    if not starts:
        return nullcontext()
    from manydoor_profiler._run.starting import started

    return started(starts, command, run)


def _start(
    command: Sequence[str], environment: dict[str, str], channels: dict[int, Channel]
) -> "subprocess.Popen[bytes]":
    if any(isinstance(channel, TerminalChannel) for channel in channels.values()):
        # A pager would wait for keys on its stderr's terminal, which carries only output.
        environment = environment | dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat")
    writers = {descriptor: channel.writer for descriptor, channel in channels.items()}
    # Other descriptors stay open, since make and socket activation pass theirs down.
    return subprocess.Popen(
        command, env=environment, stdout=writers.get(STDOUT), stderr=writers.get(STDERR), close_fds=False
    )


def _fill_closed_streams() -> None:
    """Open the null device for each closed standard stream, whose number a pipe would otherwise get."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _follow_window_size(relay: Relay, child: "subprocess.Popen[bytes]") -> None:
    def resize(number: int, _: object) -> None:
        # The terminal has told the command too, which may have read the old size.
        if relay.resize():
            child.send_signal(number)

    if hasattr(signal, "SIGWINCH"):
        signal.signal(signal.SIGWINCH, resize)


def _finish_output(relay: Relay, log: OutputLog) -> None:
    relay.finish()
    log.close(streams_go_on=relay.has_writers)
    if relay.has_writers and os.fork() == 0:
        _relay_for_daemon(relay, log)


def _relay_for_daemon(relay: Relay, log: OutputLog) -> NoReturn:
    """Carry the output of what the command left running, which would die of a closed pipe."""
    try:
        os.setsid()
        # Whoever reads a stream that the daemon does not hold is waiting for its end.
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in {0, STDOUT, STDERR} - relay.destinations:
            os.dup2(null, descriptor)
        log.start()
        relay.copy_to_the_end()
        log.close()
    finally:
        os._exit(0)


def _say(text: str) -> None:
    with suppress(OSError):  # The command's exit status matters more than a closed stderr.
        write_all(STDERR, f"{text}\n".encode())
