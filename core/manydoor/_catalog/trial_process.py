"""Starts the child process of a trial, and waits for it.

A fork saves starting Python and importing Manydoor again, which is a third of a cold list. It is safe only
on Linux and with no other thread, so anywhere else the child is a new interpreter.
"""

import atexit
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from manydoor._catalog.deadline import LONGEST_SECONDS
from manydoor._model.config import Config

_SECONDS_TO_START = 30
_CHUNK_BYTES = 64 * 1024


class Order(NamedTuple):
    """What the child is to do."""

    config: Config
    files: list[Path]
    import_path: list[str]
    command_line: list[str]
    seconds: dict[str, float]
    """The origin of each source to describe, with its time limit."""
    cache_key: str | None
    """The cache entry to write, if any."""


class Ending(NamedTuple):
    """How a child ended."""

    output: bytes
    status: int | None
    """None if its own timer failed to end it, so that it was killed."""


CarryOut = Callable[[Order, BinaryIO], None]
"""Does a fork's work, given where to report."""


def can_fork() -> bool:
    """Whether a fork would find every lock free."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def run_fork(order: Order, carry_out: CarryOut) -> Ending:
    """Carry out the order in a fork. Raises `OSError` if there can be none."""
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as reports:
        with open(writing, "wb") as output:
            sys.stderr.flush()
            pid = os.fork()
            if pid == 0:
                reports.close()
                _live_as_fork(order, carry_out, output)
        received = bytearray()
        has_ended = False
        due = time.monotonic() + _longest(order)
        try:
            while not has_ended and select.select([reports], [], [], max(due - time.monotonic(), 0))[0]:
                chunk = reports.read(_CHUNK_BYTES)
                received += chunk
                has_ended = not chunk
        finally:
            if not has_ended:
                kill(pid)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status != 0:
        _kill_group(pid)
    return Ending(bytes(received), status if has_ended else None)


def run_interpreter(order: Order, running: set[int]) -> Ending:
    """Carry out the order in a new interpreter, whose pid is in `running` meanwhile. Raises `OSError`."""
    import pickle
    from subprocess import PIPE, Popen, TimeoutExpired

    command = [sys.executable, "-Pm", "manydoor.hosting._trial"]
    with Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True) as child:
        running.add(child.pid)
        try:
            output, _ = child.communicate(pickle.dumps(order), _longest(order))
            return Ending(output, child.returncode)
        except TimeoutExpired as expiry:
            return Ending(expiry.output or b"", None)
        finally:
            running.discard(child.pid)
            child.kill()
            if child.returncode != 0:
                _kill_group(child.pid)


def kill(pid: int) -> None:
    """Kill a running child, and whatever its imports started."""
    with suppress(OSError):
        os.kill(pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
    _kill_group(pid)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _live_as_fork(order: Order, carry_out: CarryOut, output: BinaryIO) -> NoReturn:
    """Never return into the parent's code, and run the plugins' exit handlers but not the parent's."""
    status = 1
    try:
        os.setsid()
        # A fork that an import leaves running must not keep the parent waiting for the end of the reports.
        null = os.open(os.devnull, os.O_WRONLY)
        os.register_at_fork(after_in_child=lambda: os.dup2(null, output.fileno(), inheritable=False))
        atexit._clear()
        carry_out(order, output)
        atexit._run_exitfuncs()
        sys.stderr.flush()
        status = 0
    finally:
        os._exit(status)


def _longest(order: Order) -> float:
    # A source has two steps: its import, and its description.
    return min(2 * sum(order.seconds.values()) + _SECONDS_TO_START, LONGEST_SECONDS)
