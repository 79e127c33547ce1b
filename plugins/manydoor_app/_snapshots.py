"""One redacted snapshot for each app, in `.manydoor/app/`."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from manydoor import Config, Failure, Redactor
from manydoor.toolkit import data_dir, replace_file
from manydoor_app._secrets import without_secrets

VERSION = 1
#: Set in the environment of an `app_refresh` boot, whose parent writes the snapshot.
REFRESHING = "MANYDOOR_APP_REFRESHING"

Snapshot = dict[str, Any]


def on_startup(application: object, *, name: str, config: Config, redactor: Redactor) -> None:
    """Write the snapshot of an app that has just started. The profiler's middlewares call this once.

    It fails as `write` does, and the middleware logs the error.
    """
    if config.enables("app") and REFRESHING not in os.environ:
        from manydoor_app.describing import describe

        write(config.root, describe(application, config.root) | {"app": name}, redactor)


def write(root: Path, snapshot: Snapshot, redactor: Redactor) -> None:
    """Redact a snapshot in place, and replace the app's file with it in one step.

    Raises:
        Failure: A newer release wrote the file.
        OSError: The file cannot be written.
    """
    for entry in snapshot["entries"]:
        if "value" in entry:
            name = entry["id"].removeprefix("setting:").partition(" #")[0]
            entry["value"] = without_secrets(name, entry["value"], redactor)
            entry["summary"] = json.dumps(entry["value"], ensure_ascii=False)[:200]
    snapshot["entries"] = redactor.data(snapshot["entries"])[0]
    folder = data_dir(root) / "app"
    folder.mkdir(exist_ok=True)
    # An app's name may hold any character, so its digest names the file.
    digest = hashlib.sha256(ascii(snapshot["app"]).encode()).hexdigest()
    file = folder / f"{digest[:16]}.json"
    _read(file)  # Refuses to replace what a newer release wrote.
    replace_file(file, json.dumps({"version": VERSION, **snapshot}).encode(), new_mode=0o600)


def read_all(root: Path) -> dict[str, Snapshot]:
    """Return each app's snapshot by its name, newest first. A damaged file is skipped.

    Raises:
        Failure: A newer release wrote a snapshot.
    """
    snapshots = [snapshot for file in root.glob(".manydoor/app/*.json") if (snapshot := _read(file))]
    snapshots.sort(key=lambda snapshot: -snapshot["time"])
    return {snapshot["app"]: snapshot for snapshot in snapshots}


def _read(file: Path) -> Snapshot | None:
    try:
        snapshot: Snapshot = json.loads(file.read_bytes())
        version = snapshot["version"]
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None  # The next start or refresh replaces it.
    if version != VERSION:
        raise Failure(f"{file} has version {version}, and this release reads {VERSION}. Upgrade manydoor.")
    return snapshot
