"""The project's functions that ran. Only `manydoor run` records them, since that has a small cost."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks.hooks import monitor
from manydoor_profiler._recording.extensions import launch
from manydoor_profiler._trail.steps import STEPS, ProjectFiles, Steps

if TYPE_CHECKING:
    from manydoor_profiler._trail.monitoring import Monitor
    from manydoor_profiler._trail.tracing import Tracer


class Trail(Collector):
    """Adds the `trail` part: each function that returned, with its line and its caller's."""

    def __init__(self) -> None:
        self._files: ProjectFiles | None = None
        self._source: Monitor | Tracer | None = None
        self._modules_seen = 0
        self._settings: list[str] = []

    def start(self, recording: Recording) -> None:
        """Follow the project's functions for this work."""
        if not launch():
            return
        if self._files is None:
            self._files = ProjectFiles(recording.sites)
            self._source = _source(self._files)
        if self._source and recording.sites.root == self._files.root:
            recording.state[STEPS] = Steps(self._files)
            self._source.begin(recording)

    def finish(self, recording: Recording) -> None:
        """Add what has returned so far."""
        if (steps := recording.state.get(STEPS)) and self._source and self._files is not None:
            self._source.end(recording)
            part = steps.export()
            if (module_count := len(sys.modules)) != self._modules_seen:
                self._settings = _loaded_settings(self._files)
                self._modules_seen = module_count
            if self._settings:
                part["settings"] = self._settings
            recording.plain_parts["trail"] = part


def _loaded_settings(files: ProjectFiles) -> list[str]:
    """Return the project's settings modules that are imported. A package has others for other deployments."""
    loaded = [module for name, module in sys.modules.copy().items() if ".settings." in f".{name}."]
    filenames = [vars(module).get("__file__") for module in loaded if type(module) is ModuleType]
    return [file for filename in filenames if filename and (file := files[filename])]


def _source(files: ProjectFiles) -> "Monitor | Tracer | None":
    if monitored := monitor():
        from manydoor_profiler._trail.monitoring import Monitor

        return Monitor(files, *monitored)
    if hasattr(sys, "monitoring"):  # Other tools hold every free id.
        return None
    from manydoor_profiler._trail.tracing import Tracer

    return Tracer(files, has_symptom=bool(launch().get("has_symptom")))
