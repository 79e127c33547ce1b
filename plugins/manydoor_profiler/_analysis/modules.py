"""The syntax trees of the project's Python files, as they were when some work was recorded."""

import ast
import posixpath
from collections.abc import Collection
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from manydoor_profiler._analysis.sources import Sources
from manydoor_profiler._parsing import parse

_SETTINGS_FILES = ("settings.py", "config.py", "settings/*.py")
_MODEL_FILES = ("models.py", "models/*.py")
_WIRING_FILES = ("main.py", "app.py", "urls.py", "app/__init__.py")
_DEPTHS = ("", "*/", "*/*/")

_parsed = lru_cache(256)(parse)  # A page of many profiles asks for the same files for each.


class Modules:
    """Parses each file once. One that is missing, has changed or cannot be parsed is empty."""

    def __init__(self, sources: Sources, recorded: float, loaded_settings: Collection[str] = ()) -> None:
        self._loaded_settings = loaded_settings
        self._sources = sources
        self._recorded = recorded
        self._trees: dict[str, ast.Module] = {}

    def tree(self, file: str) -> ast.Module:
        """Return the syntax tree of a file, by its path in the project."""
        if file not in self._trees:
            lines = self._sources.lines(f"{file}:1", self._recorded) if file.endswith(".py") else []
            self._trees[file] = _parsed("\n".join(lines))
        return self._trees[file]

    def find(self, module: PurePosixPath, importer: str) -> str | None:
        """Return the file of a module. It is looked for beside its importer, and in each folder above."""
        for folder in PurePosixPath(importer).parents:
            path = posixpath.normpath(folder / module)
            for file in (f"{path}.py", f"{path}/__init__.py"):
                if self.tree(file).body:
                    return file
        return None

    @cached_property
    def settings_files(self) -> list[str]:
        """The files near the project's root whose names say that they hold settings."""
        loaded = self._loaded_settings
        # A file of such a package that was not imported is for another deployment.
        packages = {folder for folder in map(posixpath.dirname, loaded) if folder.endswith("settings")}
        found = self._files_named(_SETTINGS_FILES)
        return [file for file in found if file in loaded or posixpath.dirname(file) not in packages]

    @cached_property
    def model_files(self) -> list[str]:
        """Those whose names say that they hold an ORM's models."""
        return self._files_named(_MODEL_FILES)

    @cached_property
    def wiring_files(self) -> list[str]:
        """Those whose names say that they put an app together, with its routes and its middleware."""
        return self._files_named(_WIRING_FILES)

    def _files_named(self, names: tuple[str, ...]) -> list[str]:
        patterns = [depth + name for depth in _DEPTHS for name in names]
        return [file for pattern in patterns for file in self._sources.matching(pattern)]
