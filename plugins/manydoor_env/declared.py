"""Collects the requirements that a project declares in pyproject.toml and in requirements files."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from manydoor import Failure
from manydoor_env import poetry
from manydoor_env.files import read

_FILE_GLOBS = ("*requirements*.txt", "requirements/*.txt")
_MAIN_FILES = ("requirements.txt", "requirements/base.txt", "requirements/common.txt")

_COMMENT = re.compile(r"(?:^|\s)#.*")
_INCLUDE = re.compile(r"""(?:-r|--requirement)[\s=]*["']?(?P<file>.+?)["']?""")
_EDITABLE_OPTION = re.compile(r"^(?:-e|--editable)[\s=]*")
_TRAILING_OPTIONS = re.compile(r"\s--(?:hash|config-settings).*")
_EGG_NAME = re.compile(r"[#&]egg=(?P<name>[\w.-]+)")
_THE_PROJECT_ITSELF = re.compile(r"\./?(?:\[.*\])?")


class Declared(NamedTuple):
    """A requirement, and the file or line that declares it."""

    requirement: Requirement
    source: str
    #: An extra, a dependency group or a secondary file; None if the package is always needed.
    group: str | None


class Declarations:
    """All that a project's files require. A line that names no package is described in `unchecked`.

    Raises:
        Failure: A file cannot be read, or pyproject.toml is not valid.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.found: list[Declared] = []
        self.unchecked: list[str] = []
        #: The specifier for the versions of Python that the project supports.
        self.python: str | None = None
        self._files_read: set[Path] = set()
        if (root / "pyproject.toml").is_file():
            self._read_pyproject(root / "pyproject.toml")
        files = {path for glob in _FILE_GLOBS for path in root.glob(glob)}
        # The main files go first, so that what they include counts as always needed.
        for path in sorted(files.intersection(root / name for name in _MAIN_FILES)):
            self._read_requirements(path, None)
        for path in sorted(files):
            self._read_requirements(path, path.relative_to(root).as_posix())

    def _add(self, text: str, source: str, group: str | None) -> None:
        try:
            self.found.append(Declared(Requirement(text), source, group))
        except InvalidRequirement:
            self.unchecked.append(f"{source}: no package name and version in {text!r}")

    def _read_pyproject(self, path: Path) -> None:
        try:
            data = tomllib.loads(read(path))
            self._read_standard_tables(data)
            self._read_poetry_tables(data.get("tool", {}).get("poetry", {}))
        except tomllib.TOMLDecodeError as error:
            raise Failure(f"pyproject.toml is not valid TOML: {error}.") from None
        except (AttributeError, TypeError) as error:
            raise Failure(
                f"pyproject.toml has a value of the wrong type ({error}). Give versions as text, "
                "dependencies as lists, and Poetry's as tables."
            ) from None

    def _read_standard_tables(self, data: dict[str, Any]) -> None:
        project = data.get("project", {})
        self.python = project.get("requires-python", "").strip() or None
        lists = [
            (None, project.get("dependencies", [])),
            *project.get("optional-dependencies", {}).items(),
            *data.get("dependency-groups", {}).items(),
            ("dev", data.get("tool", {}).get("uv", {}).get("dev-dependencies", [])),
        ]
        for group, entries in lists:
            if not isinstance(entries, list):
                raise TypeError(f"{entries!r:.60} is not a list")
            for entry in entries:
                if isinstance(entry, str):  # A table includes another group, which is read in its own right.
                    self._add(entry, "pyproject.toml", group)

    def _read_poetry_tables(self, data: dict[str, Any]) -> None:
        tables = [
            (None, data.get("dependencies", {})),
            ("dev", data.get("dev-dependencies", {})),
            *((name, group.get("dependencies", {})) for name, group in data.get("group", {}).items()),
        ]
        for group, table in tables:
            for name, declaration in table.items():
                if name == "python":
                    self.python = self.python or poetry.specifier(declaration)
                    continue
                for text, is_optional in poetry.requirements(name, declaration):
                    self._add(text, "pyproject.toml", group or ("extras" if is_optional else None))

    def _read_requirements(self, path: Path, group: str | None) -> None:
        if path.resolve() in self._files_read:
            return
        self._files_read.add(path.resolve())
        name = Path(os.path.relpath(path, self.root)).as_posix()
        for number, line in logical_lines(read(path)):
            source = f"{name}:{number}"
            if include := _INCLUDE.fullmatch(line):
                included = path.parent / include["file"]
                if included.is_file():
                    self._read_requirements(included, group)
                else:
                    self.unchecked.append(f"{source}: there is no file {include['file']}")
            elif (requirement := _requirement_on(line)) is not None:
                self._add(requirement, source, group)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the lines of a requirements file, numbered, with continuations joined and comments dropped."""
    parts: list[str] = []
    # The empty line at the end completes a last line that ends in a backslash.
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := "".join(parts).strip():
                yield number - len(parts) + 1, joined
            parts = []


def _requirement_on(line: str) -> str | None:
    """Return a line without pip's options; None for an option alone, or for the project itself."""
    if line.startswith("-") and not _EDITABLE_OPTION.match(line):
        return None
    requirement = _TRAILING_OPTIONS.sub("", _EDITABLE_OPTION.sub("", line)).strip()
    if egg := _EGG_NAME.search(requirement):
        _, separator, marker = requirement.partition("; ")
        return egg["name"] + separator + marker
    return None if _THE_PROJECT_ITSELF.fullmatch(requirement) else requirement
