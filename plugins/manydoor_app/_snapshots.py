"""One redacted snapshot for each app, in `.manydoor/app/`."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from manydoor import Config, Failure, Redactor, data_dir
from manydoor_app._secrets import without_secrets

VERSION = 1
REFRESHING = "MANYDOOR_APP_REFRESHING"

Snapshot = dict[str, Any]


def on_startup(application: object, *, name: str, config: Config, redactor: Redactor) -> None:
    """Called by the profiler's middlewares, once in each process."""
    if config.enables("app") and REFRESHING not in os.environ:
        from manydoor_app.describing import describe

        write(config.root, describe(application, config.root) | {"app": name}, redactor)


def write(root: Path, snapshot: Snapshot, redactor: Redactor) -> None:
    for entry in snapshot["entries"]:
        if "value" in entry:
            name = entry["id"].removeprefix("setting:").partition(" #")[0]
            entry["value"] = without_secrets(name, entry["value"], redactor)
            entry["summary"] = json.dumps(entry["value"], ensure_ascii=False)[:200]
    snapshot["entries"] = redactor.data(snapshot["entries"])[0]
    folder = data_dir(root) / "app"
    folder.mkdir(exist_ok=True)
    file = folder / f"{hashlib.sha256(ascii(snapshot['app']).encode()).hexdigest()[:16]}.json"
    _read(file)  # Refuses to replace what a newer release wrote.
    with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".draft", delete=False) as draft:
        draft.write(json.dumps({"version": VERSION, **snapshot}))
    os.replace(draft.name, file)


def read_all(root: Path) -> dict[str, Snapshot]:
    """By app, newest first."""
    found = filter(None, map(_read, root.glob(".manydoor/app/*.json")))
    return {one["app"]: one for one in sorted(found, key=lambda one: -one["time"])}


def _read(file: Path) -> Snapshot | None:
    try:
        snapshot: Snapshot = json.loads(file.read_bytes())
        version = snapshot["version"]
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None  # The next start or refresh replaces it.
    if version != VERSION:
        raise Failure(f"{file} has version {version}, and this release reads {VERSION}. Upgrade manydoor.")
    return snapshot
