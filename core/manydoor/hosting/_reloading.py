"""`serve --reload`: picks up edits to plugins while clients stay connected."""

import asyncio
import contextlib
import importlib
import logging
import os
import sys
import time
from collections.abc import Coroutine, Iterable
from importlib.util import cache_from_source
from typing import TYPE_CHECKING, Any

from manydoor._catalog.stamps import NEVER, stamp
from manydoor._catalog.watched import is_installed, module_files

if TYPE_CHECKING:
    from manydoor._app import App

_POLL_SECONDS = 0.25
_log = logging.getLogger("manydoor")


def reload_on_edits(app: "App", stopping: asyncio.Event) -> Coroutine[Any, Any, None]:
    """Return a coroutine that reloads `app` after each edit, until `stopping` is set.

    Call it before the doors run. The modules imported by then hold the connections, and are never reloaded.
    """
    return _Reloader(app).watch(stopping)


class _Reloader:
    """Polls the files of the plugins' modules, and imports them anew when one changes."""

    def __init__(self, app: "App") -> None:
        self._app = app
        self._plugin_files = set(map(str, app.files))
        self._kept_modules = set(sys.modules)
        # What their packages import later is kept too, unless the package has a plugin beside its hook.
        imported_packages = {_top_package(name) for name in self._kept_modules}
        self._kept_packages = imported_packages - app.extensions.packages("plugins")
        self._stamps: dict[str, str | None] = {}
        self._last_poll = time.time_ns()

    async def watch(self, stopping: asyncio.Event) -> None:
        """Reload after each edit, until `stopping` is set."""
        await self._app.in_thread(self._app.catalog.live_plugins)  # Imports the modules that are watched.
        while not stopping.is_set():
            await asyncio.sleep(_POLL_SECONDS)
            modules = {name: file for name, file in module_files() if self._is_reloadable(name, file)}
            edited = self._edited({*modules.values(), *self._plugin_files, *self._failed_imports()})
            if edited:
                await self._reload(modules, edited)

    def _is_reloadable(self, name: str, file: str) -> bool:
        if name in self._kept_modules or _top_package(name) in self._kept_packages:
            return False
        return file.endswith(".py") and (file in self._plugin_files or not is_installed(file))

    def _failed_imports(self) -> set[str]:
        """The files of imports that failed, and their folders, where a new file may fix the import."""
        files = set(self._app.catalog.loader.suspects)
        return files | {os.path.dirname(file) for file in files}

    def _edited(self, paths: set[str]) -> list[str]:
        """The paths that have changed since the last poll."""
        previous_poll, self._last_poll = self._last_poll, time.time_ns()
        previous, self._stamps = self._stamps, {path: stamp(path, NEVER) for path in paths}
        # A file that is seen for the first time counts as edited if it is newer than the previous poll.
        return [
            path
            for path, current in self._stamps.items()
            if current != (previous.get(path) or stamp(path, previous_poll))
        ]

    async def _reload(self, modules: Iterable[str], edited: list[str]) -> None:
        for name in modules:
            _forget(name)
        for path in edited:
            with contextlib.suppress(OSError):  # A .pyc misses a same-size edit within one second.
                os.unlink(cache_from_source(path))
        importlib.invalidate_caches()
        await self._app.reload()
        plugins = await self._app.in_thread(self._app.catalog.live_plugins)
        _log.info("reloaded after an edit to %s", ", ".join(edited))
        for plugin in plugins:
            for problem in plugin.problems:
                _log.warning("%s", problem)


def _top_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def _forget(name: str) -> None:
    """Make the next import of a module run its file again."""
    module = sys.modules.pop(name, None)
    package, _, member = name.rpartition(".")
    # `from package import member` would still find the old module on a package that is kept.
    members = getattr(sys.modules.get(package), "__dict__", {})
    if member in members and members[member] is module:
        del members[member]
