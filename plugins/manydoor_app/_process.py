"""The process that `_boot.py` runs in: starting it, talking to it, keeping it and ending it."""

import asyncio
import atexit
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from manydoor import Failure
from manydoor.toolkit import VOLATILE_VARIABLES, is_warm_process
from manydoor_app._printed import Printed
from manydoor_app._targets import Launch

_MAX_REPLY_BYTES = 2**28
_GRACE_SECONDS = 5

_kept: dict[str | None, "AppProcess"] = {}
"""In the warm process, each app's last boot while no call is using it."""


class AppProcess:
    """One boot of an app."""

    def __init__(self, launch: Launch, process: asyncio.subprocess.Process) -> None:
        self.boot_reply: dict[str, Any] = {}
        """The reply to the boot."""
        self.can_fork = False
        """Whether the next action can run in a fork, and so leave this boot for another."""
        self._key = _key_of(launch)
        self._process = process
        self._last_words = f"\0{os.urandom(8).hex()}"
        self._reading: asyncio.Task[None] | None = None

    def print_to(self, printed: Printed) -> None:
        """Take in what the next action prints."""
        assert self._process.stderr
        self._reading = asyncio.create_task(printed.read(self._process.stderr, self._last_words.encode()))

    async def boot(self, request: Mapping[str, Any], seconds: float, *, keep: bool) -> None:
        """Boot the app, and set `boot_reply`."""
        self.boot_reply = await _ask(self._process, {**request, "keep": keep}, seconds)
        self.can_fork = keep and "error" not in self.boot_reply and await self._is_current()

    async def can_serve(self, launch: Launch) -> bool:
        """Whether a fork of this boot is as good as a new boot by `launch`."""
        return self._process.returncode is None and self._key == _key_of(launch) and await self._is_current()

    async def run(self, action: str, arguments: Mapping[str, Any], seconds: float) -> Any:
        """Run an action, and return the reply, which has a `result`, an `error` or both."""
        request: dict[str, Any] = {"action": action, "arguments": arguments}
        if not self.can_fork:
            return await _ask(self._process, request, seconds)
        self.can_fork = False
        variables = {name: os.environ.get(name) for name in VOLATILE_VARIABLES}
        request["fork"] = {"variables": variables, "last_words": self._last_words}
        reply = await _ask(self._process, request, seconds)
        if reply.get("error", {}).get("type") not in ("Exit", "Timeout"):
            self.can_fork = await self._has_fork_ended()
        return reply

    async def end(self) -> None:
        """End the app's processes, and read the rest of what they printed."""
        assert self._process.stdin
        self.kill()
        self._process.stdin.close()
        reading = [self._reading] if self._reading else []
        # A process that escaped could hold the pipes open for ever.
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*reading, self._process.wait()), _GRACE_SECONDS)

    def kill(self) -> None:
        """Kill the app's processes."""
        _kill_tree(self._process)

    async def _is_current(self) -> bool:
        reply = await _ask(self._process, {"check": True}, _GRACE_SECONDS)
        return reply.get("result") is True

    async def _has_fork_ended(self) -> bool:
        """Wait until the fork is gone and its output is read. False if it has left anything running."""
        assert self._process.stdout
        assert self._reading
        with suppress(TimeoutError, ValueError):
            async with asyncio.timeout(_GRACE_SECONDS):
                if json.loads(await self._process.stdout.readline()).get("is_alone"):
                    await asyncio.shield(self._reading)
                    return True
        return False


@asynccontextmanager
async def booted_app(
    launch: Launch, printed: Printed, seconds: float, *, anew: bool
) -> AsyncIterator[AppProcess]:
    """Yield a process that has booted the app or failed to, for one action.

    Args:
        launch: How to boot it.
        printed: Gets what the action prints.
        seconds: How long a boot may take.
        anew: Neither use a kept boot, nor keep this one.

    Raises:
        Failure: The app's interpreter cannot be run.
    """
    # Only on Linux does a process learn of all that its forks leave running.
    keep = is_warm_process() and sys.platform == "linux" and not anew
    process = await _take_kept(launch) if keep else None
    process = process or await _start(launch)
    process.print_to(printed)
    is_reusable = False
    try:
        if not process.boot_reply:
            await process.boot(launch.request, seconds, keep=keep)
        yield process
        is_reusable = process.can_fork and launch.app not in _kept
    finally:
        if is_reusable:
            _kept[launch.app] = process
        else:
            await process.end()


async def _take_kept(launch: Launch) -> AppProcess | None:
    process = _kept.pop(launch.app, None)
    can_serve = False
    try:
        can_serve = process is not None and await process.can_serve(launch)
    finally:
        if process and not can_serve:
            await process.end()
    return process if can_serve else None


@atexit.register
def _kill_kept() -> None:
    for process in _kept.values():
        process.kill()


def _key_of(launch: Launch) -> object:
    """All that a boot is started from."""
    lasting = {name: value for name, value in launch.environment.items() if name not in VOLATILE_VARIABLES}
    umask = os.umask(0o077) if is_warm_process() else None  # Elsewhere, other calls may be making files.
    if umask is not None:
        os.umask(umask)
    return launch._replace(environment=lasting), umask


async def _start(launch: Launch) -> AppProcess:
    try:
        process = await asyncio.create_subprocess_exec(
            launch.python,
            "-u",  # The process is killed, so nothing may wait in a buffer.
            Path(__file__).with_name("_boot.py"),
            cwd=launch.cwd,
            env=launch.environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=_MAX_REPLY_BYTES,
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"Cannot run {launch.python}: {error}. Set `python` in [plugins.app].") from None
    return AppProcess(launch, process)


async def _ask(process: asyncio.subprocess.Process, request: Mapping[str, Any], seconds: float) -> Any:
    """Send one request, and return the reply, which has a `result`, an `error` or both."""
    assert process.stdin
    assert process.stdout
    process.stdin.write(json.dumps({**request, "time_limit": seconds}).encode() + b"\n")
    try:
        # The child reports its own timeout, with the line it is stuck on, unless C code prevents that.
        async with asyncio.timeout(seconds + _GRACE_SECONDS):
            line = await process.stdout.readline()
            if line.endswith(b"\n"):
                return json.loads(line)
            _kill_tree(process)  # Its children would keep `wait` waiting.
            message = f"The app's interpreter exited with status {await process.wait()}."
            return {"error": {"type": "Exit", "message": message}}
    except TimeoutError:
        return {"error": {"type": "Timeout", "message": f"No answer after {seconds:g} s."}}
    except ValueError:
        message = "The app's interpreter sent something that is no reply."
        return {"error": {"type": "Exit", "message": message}}


def _kill_tree(process: asyncio.subprocess.Process) -> None:
    """Kill a process, its group, and on Linux its descendants that have left the group."""
    if sys.platform == "win32":
        with suppress(ProcessLookupError):
            process.kill()
        return
    descendants = _descendants(process.pid) if process.returncode is None else []
    for pid in (-process.pid, *descendants):  # A negative id names a group.
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def _descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # The process has ended meanwhile.
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [found for child in children for found in (child, *_descendants(child))]
