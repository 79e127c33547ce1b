"""One redacted snapshot for each app, in `.manydoor/app/`."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from manydoor import Code, Config, Failure, Redactor
from manydoor.toolkit import access_problem, data_dir, give_to_owner, replace_file
from manydoor_app import _environment
from manydoor_app._secrets import without_secrets

VERSION = 1
#: Set in the environment of an app that a tool boots, which must write no snapshot itself.
REFRESHING = "MANYDOOR_APP_REFRESHING"

_FOLDER = Path(".manydoor", "app")
_TEST_RUNNERS = ("_pytest.main", "unittest.case", "unittest.suite", "unittest.loader", "django.test.runner")
_TEST_NOTE = "A test run took this, so its settings may be the tests'. app_refresh takes the app's own."

Snapshot = dict[str, Any]

# A test suite may start its app for each test.
_apps_under_test: set[tuple[Path, str]] = set()


def on_startup(application: object, *, name: str, config: Config, redactor: Redactor) -> None:
    """Write the snapshot of an app that has just started. The profiler's middlewares call this once.

    It fails as `write` does, and the middleware logs the error.
    """
    if not config.enables("app") or REFRESHING in os.environ:
        return
    root = config.root
    is_test = _is_test_run()
    if is_test:
        is_first = (root, name) not in _apps_under_test
        _apps_under_test.add((root, name))
        # Tests have settings of their own, which must not take the place of the app's.
        if not is_first or not all(snapshot.get("is_test") for snapshot in read_all(root).values()):
            return
    from manydoor_app.describing import describe

    snapshot: Snapshot = describe(application, root) | {"app": name}
    if is_test:
        snapshot.update(is_test=True, note=_TEST_NOTE)
        if snapshot["framework"] == "django":
            snapshot["boot"]["target"] = None  # It may be the tests' settings module.
    else:
        snapshot["boot"]["environment"] = _environment.of_server(root, snapshot, redactor)
    redact(snapshot, redactor)
    write(root, snapshot)


def _is_test_run() -> bool:
    from manydoor_app.describing.frames import main_thread_frames

    return any(frame.f_globals.get("__name__") in _TEST_RUNNERS for frame in main_thread_frames())


def redact(snapshot: Snapshot, redactor: Redactor) -> None:
    """Redact a snapshot in place."""
    for entry in snapshot["entries"]:
        if "value" in entry:
            name = entry["id"].removeprefix("setting:").partition(" #")[0]
            entry["value"] = without_secrets(name, entry["value"], redactor)
            entry["summary"] = json.dumps(entry["value"], ensure_ascii=False)[:200]
    snapshot["entries"] = redactor.data(snapshot["entries"])[0]


def write(root: Path, snapshot: Snapshot) -> None:
    """Replace an app's file with a redacted snapshot, in one step.

    Raises:
        Failure: The file cannot be written, or a newer release wrote it.
    """
    # An app's name may hold any character, so its digest names the file.
    digest = hashlib.sha256(ascii(snapshot["app"]).encode()).hexdigest()
    file = root / _FOLDER / f"{digest[:16]}.json"
    try:
        data_dir(root)
        file.parent.mkdir(exist_ok=True)
        _read(file)  # Refuses to replace what a newer release wrote.
        replace_file(file, json.dumps({"version": VERSION, **snapshot}).encode(), new_mode=0o600)
    except OSError as error:
        raise _failure("write", root, error) from error
    give_to_owner(root, [file.parent])


def read_all(root: Path) -> dict[str, Snapshot]:
    """Return each app's snapshot by its name, newest first. A damaged file is skipped.

    Raises:
        Failure: A snapshot cannot be read, or a newer release wrote one.
    """
    try:
        # `glob` would take a folder that it may not read for an empty one.
        files = [file for file in (root / _FOLDER).iterdir() if file.suffix == ".json"]
        snapshots = [snapshot for file in files if (snapshot := _read(file))]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise _failure("read", root, error) from error
    snapshots.sort(key=lambda snapshot: -snapshot["time"])
    return {snapshot["app"]: snapshot for snapshot in snapshots}


def choose_app(app: str | None, known: list[str]) -> str | None:
    """Return the app that the caller named, or else the first known one.

    Raises:
        Failure: The named app is not known.
    """
    if app is not None and app not in known:
        names = ", ".join(dict.fromkeys(known)) or "none"
        raise Failure(f"There is no app called {app!r}. Known apps: {names}.", "not_found")
    return app or next(iter(known), None)


def _failure(verb: str, root: Path, error: OSError) -> Failure:
    """Say what keeps this user from a snapshot, with the cure if it is a matter of owners or modes."""
    paths = [root / _FOLDER]
    if error.filename:
        paths.append(Path(error.filename))
    problem = access_problem(root, paths) or f"{error}."
    code: Code = "permission_denied" if isinstance(error, PermissionError) else "unavailable"
    return Failure(f"Cannot {verb} the app's snapshot: {problem}", code)


def _read(file: Path) -> Snapshot | None:
    try:
        snapshot: Snapshot = json.loads(file.read_bytes())
        version = snapshot["version"]
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None  # The next start or refresh replaces it.
    if version != VERSION:
        raise Failure(f"{file} has version {version}, and this release reads {VERSION}. Upgrade manydoor.")
    return snapshot
