"""Works out the command that agents should run, from how the project manages its packages."""

import re
from pathlib import Path

_PACKAGE_MANAGERS = ("uv", "poetry")
_MANAGER_TABLE = re.compile(rb"^\[tool\.(uv|poetry)[].]", re.MULTILINE)
_IN_VENV = (".venv/bin/manydoor", ".venv/Scripts/manydoor")


def detect_command(root: Path, last: str) -> str:
    """How to run manydoor from the project's root. `last` is what agents were told before."""
    # The lock file of a workspace lies above its members.
    for folder in _up_to_repository(root):
        if manager := _package_manager(folder):
            return f"{manager} run manydoor"
    if last in _IN_VENV:  # A .venv is never committed, so its absence in CI is no change.
        return last
    for program in _IN_VENV:
        if any(root.glob(f"{program}*")):  # On Windows it ends in .exe.
            return program
    return "manydoor"


def _up_to_repository(root: Path) -> list[Path]:
    """`root` and the folders above it in the same git repository."""
    folders = []
    for folder in (root, *root.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            return folders
    return [root]


def _package_manager(folder: Path) -> str | None:
    for manager in _PACKAGE_MANAGERS:
        if (folder / f"{manager}.lock").exists():
            return manager
    pyproject = folder / "pyproject.toml"
    table = _MANAGER_TABLE.search(pyproject.read_bytes()) if pyproject.is_file() else None
    return table[1].decode() if table else None
