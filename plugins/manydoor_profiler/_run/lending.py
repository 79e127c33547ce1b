"""The environment that makes a command's Python processes load the recorder."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from manydoor.toolkit import entry_point_targets
from manydoor_profiler._launch import COLLECTORS, LAUNCH_VARIABLE, STARTUP_HOOKS

STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")

_GROUPS = (COLLECTORS, STARTUP_HOOKS)


def lent() -> dict[str, Any]:
    """Return the recorder's `entry_points` by group, and its `packages`, each with the folder it is in."""
    entry_points = {group: [target for _, target in entry_point_targets(group)] for group in _GROUPS}
    names = {"manydoor", "manydoor_profiler"}
    for targets in entry_points.values():
        names.update(target.partition(":")[0].partition(".")[0] for target in targets)
    packages = {}
    for name in sorted(names):
        spec = find_spec(name)
        if spec and spec.origin:
            home = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
            packages[name] = os.path.dirname(home)
    return {"packages": packages, "entry_points": entry_points}


def recording_environment(root: Path, *, has_symptom: bool = False) -> dict[str, str]:
    """Return this process's environment, with recording turned on for the project at `root`."""
    launch = {"project": str(root), "has_symptom": has_symptom, **lent()}
    own_path = os.environ.get("PYTHONPATH")
    folders = own_path.split(os.pathsep) if own_path else []
    python_path = [STARTUP_FOLDER, *(folder for folder in folders if folder != STARTUP_FOLDER)]
    return {**os.environ, LAUNCH_VARIABLE: json.dumps(launch), "PYTHONPATH": os.pathsep.join(python_path)}
