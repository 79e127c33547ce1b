"""Finds the file that a watch names, without importing anything of the app's."""

import os
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

_NOT_SOURCE_FOLDERS = {"__pycache__", "node_modules", "site-packages", "dist-packages"}
_MAX_FOLDERS = 20_000


class SourceFiles:
    """The Python files of a project, and of the libraries that this interpreter has."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._libraries = [Path(entry).resolve() for entry in sys.path if entry]
        self._folders = [Path.cwd(), self.root, self.root / "src", *self._libraries]

    def named(self, name: str) -> list[Path]:
        """Return the file at a path, or else each file of the project whose path ends so."""
        for folder in self._folders:
            if os.path.isfile(folder / name):
                return [(folder / name).resolve()]
        return self._ending_with(name)

    def of_module(self, parts: list[str]) -> list[Path]:
        """Return the file of a module, or else each file of the project that may be meant."""
        stem = "/".join(parts)
        names = (f"{stem}/__init__.py", f"{stem}.py")
        for folder in (*self._folders, *_editable_folders(parts[0])):
            for name in names:
                if os.path.isfile(folder / name):
                    return [(folder / name).resolve()]
        return [file for name in names for file in self._ending_with(name)]

    def library_name(self, file: Path) -> str:
        """Return a library file's path from the folder that it is installed in, or "" for the project's."""
        if file.is_relative_to(self.root) and _NOT_SOURCE_FOLDERS.isdisjoint(file.parts):
            return ""
        homes = [folder for folder in self._libraries if file.is_relative_to(folder)]
        return file.relative_to(max(homes, key=lambda home: len(home.parts))).as_posix() if homes else ""

    def name_of(self, file: Path) -> str:
        """Return the shortest path by which a watch can name a file."""
        in_project = file.relative_to(self.root) if file.is_relative_to(self.root) else file
        return self.library_name(file) or in_project.as_posix()

    def module_of(self, file: Path) -> str:
        """Return the dotted name by which a watch can name a file."""
        return self.name_of(file).removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @cached_property
    def in_project(self) -> list[Path]:
        """Every Python file of the project, outside hidden folders and environments."""
        files: list[Path] = []
        for _, (folder, subfolders, names) in zip(range(_MAX_FOLDERS), os.walk(self.root), strict=False):
            subfolders[:] = sorted(
                name for name in subfolders if name[0] != "." and name not in _NOT_SOURCE_FOLDERS
            )
            files += (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
        return files

    def _ending_with(self, name: str) -> list[Path]:
        return [file for file in self.in_project if file.as_posix().endswith(f"/{name}")]


def _editable_folders(package: str) -> Iterator[Path]:
    """Yield the folder of a package that an import hook provides, which is not on `sys.path`."""
    spec = find_spec(package) if package != "__main__" else None
    if spec and spec.origin and spec.has_location:
        origin = Path(spec.origin)
        yield origin.parent.parent if spec.submodule_search_locations else origin.parent
