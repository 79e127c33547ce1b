"""Tells whether a process that has imported plugins still holds what a new one would import."""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from manydoor._catalog.cache import may_change
from manydoor._catalog.reads import Reads
from manydoor._catalog.stamps import STAMPERS, Dependency
from manydoor._catalog.watched import is_installed, module_files

# File times come from a clock that may lag by a tick.
_CLOCK_LAG_NANOSECONDS = 10_000_000
_CONFIG_FILES = ("manydoor.toml", "pyproject.toml")
_DESCRIPTIONS = {"location": "the working folder", "dotenv": "a .env file in {path}"}


class Freshness:
    """Stamps what the process has read. Make it before any plugin or hook is imported."""

    def __init__(self, root: Path) -> None:
        self.reads = Reads()
        """What the imports have read. Give it to each loader."""
        self._root = root
        self._stamps: dict[Dependency, str | None] = {}
        self._seen_reads: set[Dependency] = set()
        # An upgrade of these shows in the folders of the import path.
        self._seen_files = {file for _, file in module_files() if is_installed(file)}
        self._module_count = 0
        self.begin()

    def begin(self) -> None:
        """Say that reading starts. A file that changes from now until `note` counts as changed."""
        self._started = time.time_ns() - _CLOCK_LAG_NANOSECONDS

    def note(self, more_files: Iterable[str] = ()) -> None:
        """Stamp all that has been read since the last time, and `more_files`."""
        for name in _CONFIG_FILES:
            self._add("content", str(self._root / name))
        self._add("dotenv", str(self._root))
        for folder in filter(None, sys.path):
            self._add("status" if is_installed(folder) else "modules", folder)
        for file in {*self._new_module_files(), *more_files} - self._seen_files:
            self._seen_files.add(file)
            self._add("content", file)
            if not is_installed(file):
                self._add("modules", os.path.dirname(file))
        for dependency in self.reads.dependencies.keys() - self._seen_reads:
            self._seen_reads.add(dependency)
            self._add_read(dependency)

    def changed(self) -> str | None:
        """Words for something that has changed since it was stamped, if there is any."""
        now = time.time_ns()
        for (aspect, path), known in self._stamps.items():
            if known is None or STAMPERS[aspect](path, now) != known:
                return _DESCRIPTIONS.get(aspect, "{path}").format(path=path)
        return None

    def _new_module_files(self) -> list[str]:
        if len(sys.modules) == self._module_count:
            return []
        self._module_count = len(sys.modules)
        return [file for _, file in module_files()]

    def _add_read(self, dependency: Dependency) -> None:
        aspect, path = dependency
        if not may_change(path):
            return
        if seen := self.reads.dependencies[dependency]:
            self._stamps.setdefault(dependency, seen)
        elif aspect == "content" and os.path.isdir(path):  # The import system looked there.
            self._add("modules", path)
        else:
            self._add(aspect, path)

    def _add(self, aspect: str, path: str) -> None:
        if (aspect, path) not in self._stamps:
            self._stamps[aspect, path] = STAMPERS[aspect](path, self._started)
