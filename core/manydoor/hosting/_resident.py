"""Keeps a project's app open from one shell command to the next."""

import asyncio
import os
import time
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from manydoor._app import App
from manydoor._catalog.extensions import Extensions
from manydoor._catalog.freshness import Freshness
from manydoor._model.config import Config
from manydoor._model.warmth import VOLATILE_VARIABLES, become_warm
from manydoor._runtime.background import keep_running
from manydoor.hosting._process import run_on
from manydoor.hosting._shell_app import ShellApp

T = TypeVar("T")

# Any call needs these. Imported early, they cost no command its time, and need no stamps of their own.
_CALL_MODULES = ("manydoor._calls.call", "manydoor._catalog.capability", "manydoor._runtime.runner")


class Resident:
    """The apps, event loop and plugin state of a process that runs one command after another.

    Call `begin` and `end` round each command, on the main thread. Once `objection` or `spent` gives a
    reason, only a new process would act as a cold command does.

    Args:
        root: The project's folder.
        folder: That of the project's warm processes.
    """

    def __init__(self, root: Path, folder: str) -> None:
        become_warm()
        for name in _CALL_MODULES:
            import_module(name)
        self.loop = asyncio.new_event_loop()
        """Holds the plugins' state. Run it between commands too."""
        self.spent: str | None = None
        """Why the process can run no further command, if so."""
        self.has_own_lists = False
        """Whether a plugin has changed its lists as it ran, so that no other process knows them."""
        self._folder = folder
        self._apps: dict[tuple[str, ...], ShellApp] = {}
        self._had_state = False
        self._variables = _lasting(os.environ)
        self._day = _today()
        self._freshness = Freshness(root)
        self._freshness.note()

    @property
    def holds_state(self) -> bool:
        """Whether any `@plugin.state` is open, or was when the process became `spent`."""
        return self._had_state or any(app.runtime.runner.states.owners() for app in self._apps.values())

    def objection(self, variables: Mapping[str, str]) -> str | None:
        """Why a command with this environment, in the current folder, needs a new process. None if not."""
        differences = _lasting(variables).items() ^ self._variables.items()
        if differences:
            name, _ = min(differences)
            return f"the variable {name} changed"
        if _today() != self._day:  # A default such as `date.today()` is common.
            return "the date changed"
        path = self._freshness.changed()
        return f"{path} changed" if path else None

    def begin(self, variables: Mapping[str, str]) -> None:
        """Start a command that has this environment."""
        self._variables = _lasting(variables)
        for name in VOLATILE_VARIABLES:
            if name in variables:
                os.environ[name] = variables[name]
            else:
                os.environ.pop(name, None)
        with warnings.catch_warnings():  # This makes Python forget which warnings it has shown.
            pass
        self._freshness.begin()

    def app(self, config: Config, load: Sequence[str]) -> ShellApp:
        """The app with these extra files, ready for a command. Raises `Failure` as `App` does."""
        files = tuple(map(os.path.abspath, load))
        if files in self._apps:
            self._apps[files].renew()
            return self._apps[files]
        with self._freshness.reads.watched():  # Only to learn what the hooks read as they are imported.
            Extensions(config, (), installed=True, owns_process=True)
        app = self._apps[files] = ShellApp(config, files, self._folder)
        app.catalog.loader.reads = self._freshness.reads
        app.on_change(lambda: setattr(self, "has_own_lists", True))
        return app

    def run(self, app: App, main: Callable[[asyncio.Event], Awaitable[T]]) -> T:
        """Like `hosting.run`, but `app` stays open unless the process is `spent` by the end."""

        async def may_stay_open(was_signalled: bool) -> bool:
            was_cut_short = was_signalled or app.runtime.runner.abandoned
            if not await app.runtime.pause() or (was_cut_short and _has_children()):
                self.spent = "a call was cut short, and may have left work running"
            self._check_imports()
            if self.spent:
                self._had_state = self.holds_state
            return not self.spent

        return run_on(self.loop, app, main, may_stay_open=may_stay_open)

    def end(self) -> None:
        """End a command, and note what it has read."""
        self._check_imports()
        self._freshness.note(file for app in self._apps.values() for file in app.catalog.loader.suspects)

    def close(self) -> None:
        """Close the apps. Raises `Failure` if plugin state did not close."""

        async def close_apps() -> None:
            for app in self._apps.values():
                await app.aclose()

        keep_running(self.loop.create_task(close_apps()))

    def _check_imports(self) -> None:
        if not self._freshness.reads.complete:
            self.spent = "an import opened a connection or started a process, which cannot be watched"
        elif any(app.catalog.loader.has_stopped_an_import for app in self._apps.values()):
            self.spent = "an import was stopped"


def _lasting(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in VOLATILE_VARIABLES}


def _today() -> tuple[int, int]:
    return time.localtime().tm_yday, time.gmtime().tm_yday


def _has_children() -> bool:
    import psutil

    return bool(psutil.Process().children())
