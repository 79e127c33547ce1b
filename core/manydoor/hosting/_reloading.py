"""`serve --reload`: picks up edits to plugins while clients stay connected."""

import asyncio
import contextlib
import importlib
import logging
import os
import sys
import time
from collections.abc import Callable, Coroutine
from importlib.util import cache_from_source
from typing import TYPE_CHECKING, Any

from manydoor._catalog.stamps import NEVER, stamp
from manydoor._catalog.watched import is_installed, module_files

if TYPE_CHECKING:
    from manydoor._app import App

_POLL_SECONDS = 0.25


def reload_on_edits(app: "App", stopping: asyncio.Event) -> Coroutine[Any, Any, None]:
    """Return a coroutine that reloads `app` after each edit, until `stopping` is set.

    Call it before the doors run. The modules imported by then hold the connections, and are never reloaded.
    """
    held = set(sys.modules)
    # Nor is what their packages import later, unless the package has a plugin beside its hook.
    packages = {name.partition(".")[0] for name in held} - app.extensions.packages("plugins")
    return _watch(app, stopping, lambda name: name in held or name.partition(".")[0] in packages)


async def _watch(app: "App", stopping: asyncio.Event, stays: Callable[[str], bool]) -> None:
    log = logging.getLogger("manydoor")
    stamps: dict[str, str | None] = {}
    loaded_files = set(map(str, app.files))
    last_poll = time.time_ns()
    await app.in_thread(app.catalog.live_plugins)
    while not stopping.is_set():
        await asyncio.sleep(_POLL_SECONDS)
        modules = {
            name: file
            for name, file in module_files()
            if not stays(name) and file.endswith(".py") and (file in loaded_files or not is_installed(file))
        }
        # A failed import may be mended by a new file, which shows in its folder.
        suspects = {
            path for file in set(app.catalog.loader.suspects) for path in (file, os.path.dirname(file))
        }
        before, last_poll = last_poll, time.time_ns()
        now = {path: stamp(path, NEVER) for path in {*modules.values(), *loaded_files, *suspects}}
        # A file seen for the first time may have been edited since its import.
        edited = [path for path in now if now[path] != (stamps.get(path) or stamp(path, before))]
        stamps = now
        if not edited:
            continue
        for name in modules:
            _forget(name)
        for path in edited:
            with contextlib.suppress(OSError):  # A .pyc misses a same-size edit within one second.
                os.unlink(cache_from_source(path))
        importlib.invalidate_caches()
        await app.reload()
        listing = await app.in_thread(app.catalog.live_plugins)
        log.info("reloaded after an edit to %s", ", ".join(edited))
        for problem in (problem for info in listing for problem in info.problems):
            log.warning("%s", problem)


def _forget(name: str) -> None:
    module = sys.modules.pop(name, None)
    package, _, last = name.rpartition(".")
    # `from package import last` would find the old module on a package that stays.
    if (members := getattr(sys.modules.get(package), "__dict__", {})).get(last, ...) is module:
        del members[last]
