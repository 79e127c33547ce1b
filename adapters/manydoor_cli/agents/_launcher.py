"""Works out the command that agents should run, from the project's files and how Manydoor is installed."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

from manydoor.toolkit import installation, repository_folders

_PACKAGE_MANAGERS = ("uv", "poetry")
_MANAGER_TABLE = re.compile(rb"^\[tool\.(uv|poetry)[].]", re.MULTILINE)
_LOCKED = re.compile(rb'^name = "manydoor"', re.MULTILINE)
_IN_VENV = ("bin/manydoor", "Scripts/manydoor")
_USUAL_VENVS = (".venv", "venv", "env")
# A plain `uv run` would put back the locked versions of packages that Manydoor needs newer.
_UV_UNLOCKED = "uv run --no-sync manydoor"
# The commands that depend on one machine's installation, which another machine cannot check.
_FROM_INSTALLATION = re.compile(
    rf"({_UV_UNLOCKED}|poetry run manydoor|(uvx --from|pipx run --spec) .+ manydoor"
    r"|(\S+/(bin|Scripts)/)?manydoor)"
)


def detect_command(root: Path, last: str) -> str:
    """How to run manydoor from the project's root.

    `last` is what agents were told before. It holds unless the project's lock has Manydoor, so that CI and
    teammates who installed it in another way see no drift.
    """
    manager, folder = _package_manager(root)
    if manager and _LOCKED.search(_content(folder / f"{manager}.lock")):
        return f"{manager} run manydoor"
    if _FROM_INSTALLATION.fullmatch(last):
        return last

    kind = installation()
    uv_environment = folder / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
    if manager == "uv" and _program_in(uv_environment):
        return _UV_UNLOCKED
    if manager == "poetry" and kind == "environment":
        return "poetry run manydoor"
    if program := _program_in_project(root):
        return program
    if kind == "uvx":
        return shlex.join(["uvx", "--from", _source(), "manydoor"])
    if kind == "pipx run":
        return shlex.join(["pipx", "run", "--spec", _source(), "manydoor"])
    return "manydoor"


def caveats(command: str) -> list[str]:
    """What a person should know of a command that `detect_command` has chosen."""
    if command == "manydoor" and not shutil.which(command):
        return [
            "Agents are told to run `manydoor`, which is not on PATH. Put it there, as `uv tool "
            "update-shell` or `pipx ensurepath` does, or set `command` in the config."
        ]
    if "file://" in command:
        return [
            f"`{command}` names a file of this machine. Before you commit it, run init from a git URL, "
            "or after `uv tool install`."
        ]
    return []


def _package_manager(root: Path) -> tuple[str | None, Path]:
    """The project's package manager, and the folder of its lock. A workspace's lies above its members."""
    for folder in repository_folders(root):
        for manager in _PACKAGE_MANAGERS:
            if (folder / f"{manager}.lock").exists():
                return manager, folder
        if table := _MANAGER_TABLE.search(_content(folder / "pyproject.toml")):
            return table[1].decode(), folder
    return None, root


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _program_in_project(root: Path) -> str | None:
    """The path from `root` to manydoor in an environment that lies in the project's repository."""
    folders = repository_folders(root)
    running = Path(sys.prefix).resolve()
    candidates = [running] if running.is_relative_to(folders[-1]) else []
    candidates += [folder / name for folder in folders for name in _USUAL_VENVS]
    for environment in candidates:
        if program := _program_in(environment):
            return shlex.quote(Path(os.path.relpath(program, root)).as_posix())
    return None


def _program_in(environment: Path) -> Path | None:
    for program in _IN_VENV:
        if any(environment.glob(f"{program}*")):  # On Windows it ends in .exe.
            return environment / program
    return None


def _source() -> str:
    """The requirement that the running Manydoor was installed from."""
    installed = distribution("manydoor")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if not origin:
        return f"manydoor=={installed.version}"
    source = str(origin["url"])
    if repository := origin.get("vcs_info"):
        source = f"{repository['vcs']}+{source}@{repository['commit_id']}"
    if subfolder := origin.get("subdirectory"):
        source += f"#subdirectory={subfolder}"
    return source
