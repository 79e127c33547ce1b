"""Keeps the watches of this process in step with those that runs have announced."""

import atexit
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from manydoor import Redactor
from manydoor_profiler import _watch_state as state
from manydoor_profiler._recording import extensions
from manydoor_profiler._watching import board
from manydoor_profiler._watching.hiding import Secrets
from manydoor_profiler._watching.probe import Probe, Run
from manydoor_profiler._watching.target import Target

if sys.version_info >= (3, 12):
    from manydoor_profiler._watching.monitoring import Monitor as Events
else:
    from manydoor_profiler._watching.tracing import Tracer as Events


class Watcher:
    """Owns the probes of each run, and the source of the interpreter's events."""

    def __init__(self) -> None:
        self._probes_of: dict[Path, list[Probe]] = {}
        self._active: list[Probe] = []
        self._events = Events()
        self._make_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._make_lock)
        # A trace function that outlives the modules it uses would fail during shutdown.
        atexit.register(self._events.close)

    def _make_lock(self) -> None:
        self._lock = threading.RLock()

    def refresh(self, root: str) -> None:
        """Take up a project's new watches, and drop those that have ended."""
        folder = Path(root, state.FOLDER)
        files = set()
        with suppress(OSError):
            files = {folder / name for name in os.listdir(folder) if name.endswith(".json")}
        with self._lock:
            for file in sorted(files - set(self._probes_of)):
                self._take_up(file, Path(root))
            for file, probes in list(self._probes_of.items()):
                if not probes[0].run.goes_on():
                    del self._probes_of[file]
            self._update()

    def _take_up(self, file: Path, root: Path) -> None:
        announced = board.read_announcement(file, root)
        if not announced:
            return
        secrets = Secrets(Redactor.for_project(extensions.project_config(root)))
        run = Run(file, root, secrets, self._drop_ended)
        targets = [Target(*fields) for fields in announced["targets"]]
        self._probes_of[file] = [Probe(run, number, target) for number, target in enumerate(targets)]
        run.write({"process": os.getpid()})

    def _drop_ended(self) -> None:
        # A hit may come while the app holds any lock, so it waits for none. The next refresh catches up.
        if self._lock.acquire(blocking=False):
            try:
                self._update()
            finally:
                self._lock.release()

    def _update(self) -> None:
        active = [probe for probes in self._probes_of.values() for probe in probes if probe.is_active]
        state.is_armed = bool(self._probes_of)
        if active != self._active:
            self._active = active
            self._events.watch(active)


watcher = Watcher()
