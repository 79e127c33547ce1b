"""Remembers the catalog's listing, so that listing imports no plugin.

An entry is found by the interpreter, environment, config and plugin sources, and is believed only while
everything that went into it is unchanged. A missing, corrupt or read-only cache only costs time.
"""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from manydoor._catalog.stamps import STAMPERS, Dependency, names_in
from manydoor._catalog.watched import is_editable, is_installed, module_files
from manydoor._model.config import Config
from manydoor._model.folders import cache_dir
from manydoor._model.spec import PluginInfo, Spec
from manydoor._model.warmth import VOLATILE_VARIABLES

if TYPE_CHECKING:
    from manydoor._catalog.reads import Reads

_VERSION = 7
_MOST_ENTRIES = 32
# File times come from a clock that may lag by a tick.
_CLOCK_LAG_NANOSECONDS = 20_000_000
# What these hold describes the machine or the process, and their times mean nothing.
_KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/")
_SHARED_MEMORY = "/dev/shm/"


class Cache:
    """Make it before any plugin is imported: it notes the time, the environment and the import path.

    Args:
        config: The project's config.
        origins: Those of all the app's sources.
        key: Another process's `key`, to write the entry that it reads.
    """

    def __init__(self, config: Config, origins: Iterable[str] = (), *, key: str | None = None) -> None:
        environment = sorted(
            (name, value) for name, value in os.environ.items() if name not in VOLATILE_VARIABLES
        )
        # Reading the clock cannot be watched, but a default such as `date.today()` is common.
        today = [(now.tm_year, now.tm_yday) for now in (time.localtime(), time.gmtime())]
        self.key = key or repr(
            (_VERSION, sys.executable, sys.path, environment, today, config, list(origins))
        )
        """All that the entry belongs to."""
        self._config = config
        self._imported_earlier = set(sys.modules)
        self.renew()

    def renew(self) -> None:
        """Forget what has been read, as if the cache had just been made."""
        self._started = time.time_ns() - _CLOCK_LAG_NANOSECONDS
        self._stamps: dict[Dependency, str | None] = {}
        self._entries: dict[str, list[PluginInfo]] | None = None

    def read(self) -> dict[str, list[PluginInfo]]:
        """Return the remembered plugins by origin, or none if anything has changed."""
        try:
            if self._entries is None:
                self._entries = {}
                stored = json.loads(self._file().read_bytes())
                self._stamps = {(aspect, path): stamp for aspect, path, stamp in stored["stamps"]}
                self._entries = {
                    origin: list(map(read_plugin_info, rows)) for origin, rows in stored["plugins"].items()
                }
            if all(self._stamp(dependency) == known for dependency, known in self._stamps.items()):
                return self._entries
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass  # The file is missing, or is not what `write` wrote.
        self.distrust()
        return {}

    def distrust(self) -> None:
        """Read as empty from now on."""
        self._entries, self._stamps = {}, {}

    def write(self, plugins: dict[str, list[PluginInfo]], reads: "Reads") -> None:
        """Add `plugins` to the entry, by origin, unless they depend on something that cannot be watched."""
        watched = {origin: infos for origin, infos in plugins.items() if not self._ran_unwatched(origin)}
        if not (reads.complete and watched):
            return
        stamps = {("content", path): self._stamp(("content", path)) for path in self._code_and_settings()}
        for (aspect, path), seen in reads.dependencies.copy().items():
            if may_change(path):
                stamps[aspect, path] = seen or self._stamp((aspect, path))
        if None in stamps.values():
            return  # A file changed after the start, perhaps after it was imported.
        watched = self.read() | watched
        rows = [(*dependency, stamp) for dependency, stamp in (stamps | self._stamps).items()]
        self._store(json.dumps({"stamps": rows, "plugins": watched}, separators=(",", ":")))

    def _store(self, text: str) -> None:
        """Write the entry in one step, and drop the oldest of the others."""
        file = self._file()
        draft = file.with_suffix(f".{os.urandom(4).hex()}")
        with contextlib.suppress(OSError):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_text(text)
            draft.replace(file)
            for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-_MOST_ENTRIES]:
                old.unlink()

    def _ran_unwatched(self, origin: str) -> bool:
        """Whether a hook had imported some of a plugin's package, or its file, before any watching."""
        if os.path.isabs(origin):
            return any(file == origin and name in self._imported_earlier for name, file in module_files())
        module = origin.partition(":")[0].strip()
        return module.partition(".")[0] in self._imported_earlier

    def _code_and_settings(self) -> Iterator[str]:
        """Yield modules, the folders of those that can be edited, `.env` files and the import path."""
        for name, file in module_files():
            if not is_installed(file):
                yield file
                yield os.path.dirname(file)
            elif name not in self._imported_earlier:  # An upgrade of the rest shows in the import path.
                yield file
        root = self._config.root
        for name in {".env", *names_in(root)}:
            if name.startswith(".env"):
                yield str(root / name)
        yield from filter(None, sys.path)

    def _stamp(self, dependency: Dependency) -> str | None:
        aspect, path = dependency
        return STAMPERS[aspect](path, self._started)

    def _file(self) -> Path:
        import hashlib  # It is slow to load, and a call never opens the cache.

        return cache_dir() / "catalog" / hashlib.sha256(ascii(self.key).encode()).hexdigest()[:32]


def may_change(path: str) -> bool:
    """Whether a path that an import has read is worth a stamp."""
    if path.startswith(_KERNEL_FOLDERS) and not path.startswith(_SHARED_MEMORY):
        return False
    is_bytecode = (sys.pycache_prefix or "__pycache__") in path
    return not is_bytecode and is_editable(path)


def read_plugin_info(row: list[object]) -> PluginInfo:
    """Make a plugin's description from its JSON."""
    info = PluginInfo._make(row)
    specs = tuple(Spec._make(fields).with_tuples() for fields in info.specs)
    return info._replace(specs=specs, problems=tuple(info.problems))
