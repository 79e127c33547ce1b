"""What runs inside a booted app. `_booting.py` says how to add an action, and what one may import."""

import ast
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from ..describing import describe, framework_app
from ..describing.objects import is_a


class Booted:
    """An app that has been imported and set up. Django's URLs are not imported yet, and no lifespan runs."""

    def __init__(self, application: object, root: Path) -> None:
        #: What the target names, with any middleware round it. It is None for a Django settings module.
        self.application = application
        #: The Flask, FastAPI or Starlette app inside that, or None.
        self.app = framework_app(application)
        #: The project's folder.
        self.root = root
        #: An action may replace this, to report what it had done when it failed or ran out of time.
        self.progress: Callable[[], Any] = lambda: None

    def context(self) -> AbstractContextManager[object]:
        """Return what an action runs inside: an app context for Flask, and otherwise nothing."""
        return self.app.app_context() if is_a(self.app, "flask.Flask") else nullcontext()


def boot(request: dict[str, Any]) -> Booted:
    """Import the app that a request's `target` names. Whatever the app raises passes on."""
    sys.path[:0] = request["path"]
    _load_dotenv(request["dotenv"], request["unset"])
    return Booted(_load(request["target"]), Path(request["root"]))


def take_snapshot(booted: Booted) -> dict[str, Any]:
    """The action of `app_refresh`."""
    return describe(booted.application, booted.root)


def _load_dotenv(files: list[str], unset: list[str]) -> None:
    """Load files with the app's python-dotenv if it has that, except the variables that its server lacked."""
    with suppress(ImportError, AttributeError):
        for file in filter(os.path.isfile, files):
            import_module("dotenv").load_dotenv(file)
    for name in unset:
        os.environ.pop(name, None)


def _load(target: str) -> object:
    """Return the app for `module:app` or `module:factory()`. For a settings module, set up Django."""
    module, _, expression = target.partition(":")
    if not expression:
        os.environ["DJANGO_SETTINGS_MODULE"] = module
        import_module("django.core.wsgi").get_wsgi_application()
        return None
    name, is_call, arguments = expression.removesuffix(")").partition("(")
    app = getattr(import_module(module), name)
    return app(*ast.literal_eval(f"[{arguments}]")) if is_call else app
