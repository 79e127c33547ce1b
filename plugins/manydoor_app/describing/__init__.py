"""Describes a booted app as a list of entries.

This runs in the app's interpreter, which may not have Manydoor, so it imports only the standard library and
what the app has imported. It must change nothing in the app.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import django, flask, sqlalchemy, starlette
from .code import Code
from .entries import Entry
from .objects import is_a, layers
from .settings import project_settings

_FACTORY_NAMES = ("create_app", "make_app")


def describe(application: object, root: Path) -> dict[str, Any]:
    """Return an app's snapshot, not yet redacted. Whatever importing Django's URLs raises passes on.

    Args:
        application: Any layer of the app, or None for Django. An unknown framework gives only settings and
            SQLAlchemy's models.
        root: The project's folder.
    """
    app = framework_app(application)
    django_settings = None if app else django.loaded_settings()
    code = Code(root)  # After Django has imported the views, so that they count as the project's modules.
    target, outermost = _import_target(app, code) if app else (None, None)
    outer_layers = [layer for layer in layers(outermost) if layer is not app]
    found: Iterator[Entry]
    if is_a(app, "flask.Flask"):
        framework, name = "flask", app.name
        found = flask.describe(app, outer_layers, code)
    elif app:
        framework = "fastapi" if is_a(app, "fastapi.FastAPI") else "starlette"
        name = vars(app).get("title")
        found = starlette.describe(app, outer_layers, code)
    elif django_settings:
        target = getattr(django_settings, "SETTINGS_MODULE", None)
        framework, name = "django", (target or "").partition(".")[0]
        found = django.describe(django_settings, code)
    else:
        framework, name = "unknown", None
        found = project_settings(code)
    all_entries = [*found, *sqlalchemy.describe(code)]
    _number_duplicates(all_entries)
    has_own_name = name and name != "FastAPI"
    import_path = [os.path.abspath(folder) for folder in sys.path if code.project_file(folder or ".")]
    return {
        "app": name if has_own_name else root.name,
        "framework": framework,
        "time": time.time(),
        "boot": {"target": target, "python": sys.executable, "cwd": os.getcwd(), "path": import_path},
        "files": sorted({code.project_file(vars(module)["__file__"]) for module in code.modules.values()}),
        "has_commands": True,
        "entries": all_entries,
    }


def _number_duplicates(found: list[Entry]) -> None:
    seen: Counter[str] = Counter()
    for entry in found:
        id = entry["id"]
        seen[id] += 1
        if seen[id] > 1:
            entry["id"] = f"{id} #{seen[id]}"


def framework_app(application: object) -> Any:
    """Return the Flask or Starlette app inside any middleware, or None."""
    innermost = layers(application)[-1] if application else None
    if is_a(innermost, "starlette.routing.Router"):
        return starlette.app_of(innermost)
    if is_a(innermost, "flask.Flask") or is_a(innermost, "starlette.applications.Starlette"):
        return innermost
    return None


def _import_target(app: object, code: Code) -> tuple[str | None, object]:
    """Return how to import the app again, such as `module:app`, and the app's outermost layer."""
    # A module moves to the end of `sys.modules` when its import ends, so the last one imported the rest.
    # `__main__` is still running, and is the outermost of all.
    outermost_first = sorted(code.modules, key=lambda name: name == "__main__")[::-1]
    factory = None
    for module in outermost_first:
        namespace = vars(code.modules[module])
        importable = _script_name(namespace) if module == "__main__" else module
        for name, value in reversed(namespace.copy().items()):
            if callable(value) and layers(value)[-1] is app:
                return f"{importable}:{name}", value
            if name in _FACTORY_NAMES and factory is None:
                factory = f"{importable}:{name}()"
    return factory, app


def _script_name(namespace: dict[str, Any]) -> str:
    """Return the name under which `__main__` can be imported."""
    spec = namespace["__spec__"]
    return str(spec.name) if spec else Path(namespace["__file__"]).stem
