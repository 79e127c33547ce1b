"""Real `manydoor` processes for tests."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._model.credentials import credential_header, credential_variable

_DOOR_AND_ADDRESS = re.compile(r"(?P<door>\w[\w-]*)=")
# A plain log line ends at a line feed, and the message of a JSON one at a quote.
_LISTENING = re.compile(r'([\w-]+) listening on ([^"\n]+)["\n]')
_COMMAND_SECONDS = 60
_START_SECONDS = 60
_STOP_SECONDS = 30
_POLL_SECONDS = 0.02


class Server(NamedTuple):
    """A running `manydoor serve`."""

    process: "subprocess.Popen[bytes]"
    """The process. Its standard input and output are pipes."""
    addresses: dict[str, str]
    """Each door's real address."""
    token: str
    """The bearer token that its network doors accept."""
    log: Path
    """The file that holds its stderr."""


class Stage:
    """A project folder, and the way to run `manydoor` in it.

    Args:
        project: The folder.
        env: Variables to add to this process's environment. Unless they are given here, MANYDOOR_TOKEN is
            random, and MANYDOOR_WARM is 0, so that no process is left behind.
        credentials: What a door's client sends for `Credential` parameters, by their headers' names.
    """

    def __init__(
        self,
        project: str | Path,
        env: Mapping[str, str] | None = None,
        credentials: Mapping[str, str] | None = None,
    ) -> None:
        self.project = Path(project)
        """The project folder."""
        defaults = {"MANYDOOR_TOKEN": os.urandom(16).hex(), "MANYDOOR_WARM": "0"}
        self.env = {**os.environ, **defaults, **(env or {})}
        """The whole environment of each command."""
        given = (credentials or {}).items()
        self.credentials = dict(given)
        """The caller's credentials."""
        self.credential_headers = {credential_header(name).lower(): value for name, value in given}
        """The same, as a network door's client sends them. A server from `serve` is not given them."""
        self.credential_variables = {credential_variable(name): value for name, value in given}
        """The same, as `run` and a stdio client add them to `env`."""
        program = shutil.which("manydoor", path=sysconfig.get_path("scripts")) or "manydoor"
        self.command = [program, "--project", str(self.project)]
        """The words that each command starts with."""

    def run(self, *words: str, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Run `manydoor WORDS` to its end, whatever its exit status. `options` go to `subprocess.run`.

        Raises:
            subprocess.TimeoutExpired: It took over a minute, or over the `timeout` given.
        """
        env = self.env | self.credential_variables
        options = {"input": "", "timeout": _COMMAND_SECONDS, "cwd": self.project, "env": env, **options}
        return subprocess.run([*self.command, *words], capture_output=True, encoding="utf-8", **options)

    @contextmanager
    def serve(self, *words: str) -> Iterator[Server]:
        """Run `manydoor serve WORDS` for the length of a `with` block, once each `DOOR=ADDRESS` listens.

        Raises:
            RuntimeError: The server exited, or was not listening within a minute. The message holds its log.
            subprocess.TimeoutExpired: It did not stop when asked to, and was killed.
        """
        doors = {found["door"] for found in map(_DOOR_AND_ADDRESS.match, words) if found}
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "stderr")
            with log.open("wb") as stderr:
                process = subprocess.Popen(
                    [*self.command, "serve", *words],
                    cwd=self.project,
                    env=self.env,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                )
            with process:
                try:
                    addresses = _wait_for_addresses(process, log, doors)
                    yield Server(process, addresses, self.env["MANYDOOR_TOKEN"], log)
                finally:
                    _stop(process)


def _wait_for_addresses(process: "subprocess.Popen[bytes]", log: Path, doors: set[str]) -> dict[str, str]:
    give_up_at = time.monotonic() + _START_SECONDS
    while True:
        has_exited = process.poll() is not None  # Asked first, so that the log is whole if it has.
        logged = log.read_text(encoding="utf-8", errors="replace")
        addresses = dict(_LISTENING.findall(logged))
        if doors <= addresses.keys():
            return addresses
        if has_exited or time.monotonic() > give_up_at:
            raise RuntimeError(f"The server did not start:\n{logged}")
        time.sleep(_POLL_SECONDS)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    finally:
        process.kill()
