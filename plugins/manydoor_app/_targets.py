"""Which app to boot and how, from the settings, its last snapshot, or the conventions of its framework."""

import os
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from manydoor import Failure
from manydoor.toolkit import project_python
from manydoor_app._environment import for_refresh, ignored, lacking
from manydoor_app._settings import Settings
from manydoor_app._snapshots import REFRESHING, Snapshot, choose_app

_SETTINGS_IN_MANAGE_PY = re.compile(r"""DJANGO_SETTINGS_MODULE["']\s*,\s*["']([\w.]+)""")
_FLASK_APP = re.compile(r"""(?m)^\s*(?:export\s+)?FLASK_APP\s*=\s*(["']?)(.+?)\1\s*(?:#.*)?$""")
_FLASK_DOTENV_FILES = (".env", ".flaskenv")
# Where the `flask` command looks by default, and then the `fastapi` command.
_USUAL_MODULES = ("wsgi", "app", "main", "api", "app.main", "app.app", "app.api")
_MAKES_APP = re.compile(
    r"(?m)^(\w+)\s*(?::.*?)?=\s*(?:\w+\.)*(?:Flask|FastAPI|Starlette|create_app|make_app)\("
)
_APP_FACTORY = re.compile(r"(?m)^def (create_app|make_app)\(")
_NO_TARGET = """\
Nothing says how to boot the app. In manydoor.toml, under [plugins.app], set one of:
boot = "module:app"            Flask, FastAPI or Starlette
boot = "module:create_app()"   an app factory
boot = "project.settings"      Django's settings module"""


class Launch(NamedTuple):
    """How to start the process that boots an app."""

    app: str | None
    python: str
    cwd: Path
    environment: dict[str, str]
    lacking: list[str]
    """The variables that the app's server had and `environment` lacks."""
    ignored: list[str]
    """The caller's variables that gave way to the server's."""
    request: dict[str, Any]
    """The first request to `_boot.py`."""


def plan_launch(root: Path, app: str | None, snapshots: dict[str, Snapshot], settings: Settings) -> Launch:
    """Work out how to boot an app as its server did. By default it is the app that started last.

    Raises:
        Failure: The app is unknown, or nothing says how to boot it.
    """
    name, configured = _app_and_target(app, snapshots, settings)
    snapshot = snapshots.get(name or "", {})
    last = snapshot.get("boot", {})
    server = last.get("environment", {})
    environment = {**for_refresh(server, settings.env), REFRESHING: "1"}
    target = configured or last.get("target") or _conventional_target(root, environment)
    if not target:
        raise Failure(_NO_TARGET)
    # The project may have been moved or copied since, so only folders that are still inside it count.
    cwd = Path(last["cwd"]) if Path(last.get("cwd", "/")).is_relative_to(root) else root
    import_path = [folder for folder in last.get("path", ()) if Path(folder).is_relative_to(root)]
    request = {
        "root": str(root),
        "target": target,
        "path": [*import_path, str(cwd), str(root / "src")],
        "dotenv": _dotenv_files(cwd, target, is_flask=snapshot.get("framework") == "flask"),
        "unset": [variable for variable in server.get("unset", ()) if variable not in environment],
    }
    python = _python(root, settings.python, last.get("python"))
    return Launch(
        name, python, cwd, environment, lacking(server, settings.env), ignored(server, settings.env), request
    )


def _app_and_target(
    app: str | None, snapshots: dict[str, Snapshot], settings: Settings
) -> tuple[str | None, str | None]:
    """Return which app to boot, if it has a name yet, and its configured target, if it has one."""
    if isinstance(settings.boot, dict):
        name = choose_app(app, [*snapshots, *settings.boot])
        return name, settings.boot.get(name or "")
    # A single target belongs to the app that was last booted with it, or else to the only app.
    owners = [name for name, snapshot in snapshots.items() if snapshot["boot"]["target"] == settings.boot]
    if not owners and len(snapshots) == 1:
        owners = list(snapshots)
    owner = owners[0] if owners else None
    if not app or app == owner:
        return owner, settings.boot
    choose_app(app, list(snapshots))
    has_own_target = snapshots[app]["boot"]["target"]
    return app, None if has_own_target else settings.boot


def _python(root: Path, configured: str | None, last: str | None) -> str:
    if last and not configured and os.path.exists(last):
        return last
    found = project_python(root, configured)
    return found[0] if found else sys.executable


def _conventional_target(root: Path, environment: dict[str, str]) -> str | None:
    """Find the app as `manage.py`, `flask` or `fastapi` would, but by reading files and not running them."""
    if found := _SETTINGS_IN_MANAGE_PY.search(_text(root / "manage.py")):
        return environment.get("DJANGO_SETTINGS_MODULE") or found[1]
    if named := _flask_app(root, environment) or _fastapi_entrypoint(root):
        path, _, name = named.partition(":")
        module = path.removeprefix("./").removesuffix(".py").replace("/", ".").removesuffix(".__init__")
        if name in ("create_app", "make_app"):
            name += "()"
        return f"{module}:{name or _app_in(root, module) or 'app'}"
    return next((f"{module}:{app}" for module in _USUAL_MODULES if (app := _app_in(root, module))), None)


def _flask_app(root: Path, environment: dict[str, str]) -> str | None:
    found = _FLASK_APP.search("\n".join(_text(root / name) for name in _FLASK_DOTENV_FILES))
    return environment.get("FLASK_APP") or (found[2] if found else None)


def _fastapi_entrypoint(root: Path) -> str | None:
    with suppress(tomllib.TOMLDecodeError, LookupError, TypeError):
        return str(tomllib.loads(_text(root / "pyproject.toml"))["tool"]["fastapi"]["entrypoint"])
    return None


def _app_in(root: Path, module: str) -> str | None:
    """Return the name of the app that a module makes, or else a call of its factory."""
    text = _module_text(root, module)
    if names := _MAKES_APP.findall(text):
        return "app" if "app" in names else str(names[0])
    factory = _APP_FACTORY.search(text)
    return f"{factory[1]}()" if factory else None


def _dotenv_files(cwd: Path, target: str, *, is_flask: bool) -> list[str]:
    """Return the files that the command which usually starts the app loads before it imports the app."""
    module, _, name = target.partition(":")
    if not name:
        return [".env"] if "load_dotenv()" in _text(cwd / "manage.py") else []
    has_flask_signs = (cwd / ".flaskenv").exists() or "flask" in _module_text(cwd, module)
    is_loaded = (is_flask or has_flask_signs) and not os.environ.get("FLASK_SKIP_DOTENV")
    return list(_FLASK_DOTENV_FILES) if is_loaded else []


def _module_text(root: Path, module: str) -> str:
    path = module.replace(".", "/")
    return _text(root / path / "__init__.py") or _text(root / f"{path}.py")


def _text(file: Path) -> str:
    """Return a file's text, or "" if it cannot be read."""
    with suppress(OSError):
        return file.read_text("utf-8-sig", errors="replace")
    return ""
