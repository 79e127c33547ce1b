"""Starts the worker processes of the tasks in `.manydoor/`."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manydoor._model.config import Config
from manydoor._model.warmth import VOLATILE_VARIABLES
from manydoor._runtime.detaching import start_detached
from manydoor._tasks.seats import Seat

LOG_FILE = "worker.log"
"""What the workers print, in the project's folder for tasks."""

_LONGEST_LOG = 10 * 1024 * 1024
_PYTHON_FOLDERS = (os.path.join(sys.prefix, ""), os.path.join(sys.base_prefix, ""))


class Launcher:
    """A task must run as its command would have, so only like commands share a queue and its worker."""

    def __init__(self, config: Config, files: Sequence[Path]) -> None:
        self._config = config
        self._files = [str(file) for file in files]
        self._code: tuple[object, str] = (None, "")

    def placement(self, catalog: object) -> tuple[str, dict[str, Any]]:
        """The queue for a task that is accepted now, and how to start its worker.

        `catalog` stands for the code that is loaded, since a reload makes a new one.
        """
        launch = {"python": sys.executable, "folder": os.getcwd(), "files": self._files}
        imports = (id(catalog), len(sys.modules))
        if self._code[0] != imports:
            self._code = imports, self._stamp_of_code()
        variables = {name: value for name, value in os.environ.items() if name not in VOLATILE_VARIABLES}
        likeness = [repr(self._config), launch, variables, self._code[1]]
        return hashlib.sha256(json.dumps(likeness, sort_keys=True).encode()).hexdigest()[:16], launch

    def start_worker(self, seat: Seat, launch: dict[str, Any], variables: dict[str, str]) -> bool:
        """Start a worker unless the seat has one, and say whether it did. Raises `OSError` if it cannot.

        `launch` and `variables` are those of the command that began a task, which need not be this one.
        """
        descriptor = seat.take()
        if descriptor is None:
            return False
        program = [launch["python"], "-Pm", "manydoor.hosting._task_worker"]
        settings = {"root": str(self._config.root), "queue": seat.queue, "starter": os.getpid(), **launch}
        try:
            with seat.file.with_name(LOG_FILE).open("ab") as log:
                if log.tell() > _LONGEST_LOG:
                    log.truncate(0)
                start_detached([*program, json.dumps(settings)], descriptor, log, launch["folder"], variables)
        finally:
            os.close(descriptor)  # The worker's copy keeps the seat.
        return True

    def _stamp_of_code(self) -> str:
        """Changes when a file is edited that this process has imported, and that no installer wrote."""
        root = os.path.join(self._config.root, "")
        files = set(self._files)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or "site-packages" in file:
                continue
            # Which of its own modules Manydoor has imported differs from command to command.
            is_users_own = not (file.startswith(_PYTHON_FOLDERS) or name.startswith("manydoor"))
            if file.startswith(root) or is_users_own:
                files.add(file)
        return repr([(file, _time_of(file)) for file in sorted(files)])


def _time_of(file: str) -> int | None:
    try:
        return os.stat(file).st_mtime_ns
    except OSError:
        return None
