"""The run's side of its watches: checks them, announces them for as long as it lasts, and reads the hits."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from manydoor import Config, Failure, Redactor
from manydoor.toolkit import give_to_owner, project_python
from manydoor_profiler._folders import make_folder
from manydoor_profiler._launch import LAUNCH_VARIABLE
from manydoor_profiler._sampling.liveness import signature
from manydoor_profiler._watch_state import FOLDER
from manydoor_profiler._watching import board
from manydoor_profiler._watching.report import report
from manydoor_profiler._watching.target import Target

_LOCATE_SECONDS = 60
# An empty package in the place of the profiler's, whose imports the app's Python may not have.
_LOCATE = """
import sys, types
package = sys.modules["manydoor_profiler"] = types.ModuleType("manydoor_profiler")
package.__path__ = [sys.argv[1]]
from manydoor_profiler._watching.locating import main
main(*sys.argv[2:])
"""


class Watches:
    """A context manager within which the project's recorded processes obey some watches.

    Raises:
        Failure: On entry, if a watch can never be hit or cannot be announced.
    """

    def __init__(self, config: Config, command: Sequence[str], watches: Sequence[str]) -> None:
        self._config = config
        self._command = command
        self._watches = list(dict.fromkeys(watches))
        self._file = config.root / FOLDER / f"{os.urandom(6).hex()}.json"
        self._has_ended = threading.Event()
        self._redactor = Redactor.for_project(config)

    def __enter__(self) -> Self:
        if not self._config.enables("profiler"):
            raise Failure(f"Cannot watch: {self._config.file} turns the profiler off.", "unavailable")
        self._targets = self._locate()
        try:
            self._announce()
        except OSError as error:
            board.withdraw(self._file)
            raise Failure(f"Cannot watch: {error}.", "permission_denied") from error
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        board.withdraw(self._file)

    def report(self) -> str:
        """Describe the hits so far."""
        try:
            lines = board.hits_file(self._file).read_bytes().splitlines()
        except OSError as error:
            return f"The watches' hits are lost: {error}."
        entries = []
        for line in lines:
            with suppress(ValueError):  # A full disk leaves half a line.
                entries.append(json.loads(line))
        targets = [target._replace(source=self._redactor.text(target.source)[0]) for target in self._targets]
        return report(targets, entries)

    def _locate(self) -> list[Target]:
        if any("\0" in watch for watch in self._watches):
            raise Failure("A watch cannot hold a null character.", "invalid_argument")
        arguments = [str(Path(__file__).parent.parent), str(self._config.root), *self._watches]
        environment = {name: value for name, value in os.environ.items() if name != LAUNCH_VARIABLE}
        for python in self._interpreters():
            try:
                done = subprocess.run(
                    [python, "-P", "-W", "ignore", "-c", _LOCATE, *arguments],
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_LOCATE_SECONDS,
                    check=True,
                )
                located = json.loads(done.stdout.splitlines()[-1])
            except (OSError, subprocess.SubprocessError, ValueError, IndexError):
                continue  # It is broken or too old, which the report on the command will say.
            if located["problems"]:
                raise Failure(self._redactor.text("\n".join(located["problems"]))[0], "invalid_argument")
            return [Target(*fields) for fields in located["targets"]]
        raise Failure(f"Cannot watch {', '.join(self._watches)}: no Python could read the source.")

    def _interpreters(self) -> Iterator[str]:
        """Yield the Pythons that may be the app's, likeliest first."""
        if program := shutil.which(self._command[0]):
            folder, name = os.path.split(program)
            if name.startswith("python"):
                yield program
            elif os.path.isfile(os.path.join(folder, os.pardir, "pyvenv.cfg")):
                yield os.path.join(folder, "python")
        if found := project_python(self._config.root):
            yield found[0]
        yield sys.executable

    def _announce(self) -> None:
        root = self._config.root
        # A line of source may hold a secret, and the processes have no use for it.
        targets = [target._replace(source="") for target in self._targets]
        announced = json.dumps({"run": signature(board.HEARTBEAT_SECONDS), "targets": targets})
        hits, draft = board.hits_file(self._file), self._file.with_suffix(".draft")
        while not hits.exists():
            make_folder(root, self._file.parent.name)
            with suppress(FileNotFoundError):  # Another run has just ended, and removed the folder.
                hits.touch(0o600)
        draft.touch(0o600)
        draft.write_text(announced)
        give_to_owner(root, [hits, draft])
        draft.rename(self._file)
        if not board.is_owners(self._file.lstat(), root):
            raise PermissionError(f"only the owner of {root} may, from a file that no one else can write")

    def _beat(self) -> None:
        while not self._has_ended.wait(board.HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._file)
