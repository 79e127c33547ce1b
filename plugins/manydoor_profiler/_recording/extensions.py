"""Finds and installs collectors and start-up hooks. Libraries' hooks are process-wide, so these are too."""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from manydoor import Config, Redactor, load_config
from manydoor.toolkit import entry_point_targets
from manydoor_profiler import _watch_state
from manydoor_profiler._launch import COLLECTORS, LAUNCH_VARIABLE, STARTUP_HOOKS
from manydoor_profiler._recording.collector import Collector
from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.imports import when_imported
from manydoor_profiler._recording.recording import Recording

# It stands on the recorder as a collector does, and is loaded only once there is a watch.
_WATCHER = "manydoor_profiler._watching.watcher:watcher"

Hook = Literal["start", "finish"]

# The methods that the installed collectors override. Most have neither, and so cost nothing.
# Each tuple is replaced and never changed, so that readers need no lock.
_hooks: dict[Hook, tuple[tuple[Callable[[Recording], None], guard], ...]] = {"start": (), "finish": ()}


@cache
def launch() -> dict[str, Any]:
    """Return what `manydoor run` passed down, or an empty dict if it did not start this process."""
    described: dict[str, Any] = json.loads(os.environ.get(LAUNCH_VARIABLE, "{}"))
    return described


def project_config(given: Path | None) -> Config:
    """Read the config of the project that this process records into. Raises `Failure`."""
    folder = given or launch().get("project")
    if folder:
        return load_config(folder)
    from manydoor_profiler._projects import project_of_app

    return project_of_app()


def tell_collectors(hook: Hook, recording: Recording) -> None:
    """Call a method of each collector that is installed by now. A failure is only logged."""
    for method, guarded in _hooks[hook]:
        with guarded:
            method(recording)


@cache
def install_collectors() -> None:
    """Install each collector of the entry points when its library is imported. A failure is only logged."""
    for target in _entry_points(COLLECTORS):
        add_collector(target)


def add_collector(target: str) -> None:
    """Make the collector `module:Class`, and install it when its library is imported."""
    with guard(f"load the collector {target}"):
        try:
            collector: Collector = _load(target)()
        except Exception as error:
            _note_failure(target, error)
            raise
        when_imported(collector.requires or "sys", partial(_install, collector))


def run_startup_hooks(application: object, name: str, config: Config, redactor: Redactor) -> None:
    """Tell each start-up hook of an app that has started. A failure is only logged."""
    for target in _entry_points(STARTUP_HOOKS):
        with guard(f"run the start-up hook {target}"):
            _load(target)(application, name=name, config=config, redactor=redactor)


def follow_watches(root: str) -> None:
    """Start and stop watching as a project's runs ask. With no watch, this costs one `access`."""
    if _watch_state.is_armed or os.access(f"{root}{os.sep}{_watch_state.FOLDER}", os.F_OK):
        with guard("follow the watches"):
            _load(_WATCHER).refresh(root)


def _load(target: str) -> Any:
    # `pkgutil.resolve_name` does the same, but adds milliseconds to the start of each recorded process.
    module, _, attribute = target.partition(":")
    return attrgetter(attribute)(import_module(module))


def _install(collector: Collector) -> None:
    try:
        collector.install()
    except Exception as error:
        _note_failure(type(collector).__name__, error)
        raise
    for hook in _hooks:
        if getattr(type(collector), hook) is not getattr(Collector, hook):
            _hooks[hook] += ((getattr(collector, hook), guard(f"{hook} {type(collector).__name__}")),)


def _note_failure(collector: str, error: Exception) -> None:
    note_gap(f"The collector {collector} did not start ({type(error).__name__}), so its part is missing.")


def _entry_points(group: str) -> list[str]:
    # An app that `manydoor run` started may have no Manydoor among its installed packages.
    lent = launch().get("entry_points", {}).get(group, [])
    installed = [target for _, target in entry_point_targets(group)]
    return list(dict.fromkeys([*lent, *installed]))
