"""Which Python is the project's, for tools that must see its packages and not Manydoor's."""

import os
import shutil
import sys
from pathlib import Path

from manydoor.toolkit._installation import installation

_ENVIRONMENT_FOLDERS = (".venv", "venv", "env", ".env", ".conda")
_INTERPRETER_PATHS = ("bin/python", "Scripts/python.exe", "python.exe")
# Each lock file's manager keeps its environments outside the project, and prints the folder when asked.
_ASK_MANAGER = {
    "poetry.lock": ("poetry", "--no-plugins", "env", "info", "--path"),
    "Pipfile.lock": ("pipenv", "--venv"),
}
_ASK_SECONDS = 20


def project_python(root: Path, setting: str | None = None) -> tuple[str, str] | None:
    """The project's interpreter and why it was chosen; None if the project has no environment.

    `setting` names an interpreter, an environment's folder or a command. The result may not exist, since
    a broken environment should be reported and not passed over. Where Manydoor is installed as a tool, the
    result is never None and never the tool's own interpreter.
    """
    if setting:
        return _python_named(setting, root), "the `python` setting"
    if folder := os.environ.get("UV_PROJECT_ENVIRONMENT"):
        return _python_in(root / folder), "UV_PROJECT_ENVIRONMENT is set"
    for name in _ENVIRONMENT_FOLDERS:
        if _is_environment(root / name):
            return _python_in(root / name), f"the project has {name}/"
    for above in repository_folders(root)[1:]:
        if (above / "uv.lock").exists() and _is_environment(above / ".venv"):
            return _python_in(above / ".venv"), "the project's uv workspace has .venv/"
    if installation() == "environment":
        return _activated_python()
    # Nobody activates the project's environment in order to run a tool.
    return _managed_python(root) or _activated_python() or _python_on_path()


def repository_folders(root: Path) -> list[Path]:
    """`root`, and then the folders above it in the same git repository."""
    folders = []
    for folder in (root, *root.parents):
        folders.append(folder)
        if (folder / ".git").exists():
            return folders
    return [root]


def _activated_python() -> tuple[str, str] | None:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if folder := os.environ.get(variable):
            return _python_in(Path(folder)), f"{variable} is set"
    return None


def _managed_python(root: Path) -> tuple[str, str] | None:
    """The interpreter of the environment that Poetry or Pipenv has made for the project."""
    import subprocess

    for lock, command in _ASK_MANAGER.items():
        if not (root / lock).exists():
            continue
        try:
            answer = subprocess.run(
                command, cwd=root, input=b"", capture_output=True, timeout=_ASK_SECONDS, check=True
            )
        except (OSError, subprocess.SubprocessError):
            continue  # The manager is not installed, or has made no environment yet.
        folder = Path(os.fsdecode(answer.stdout).strip())
        return _python_in(folder), f"{command[0]} names it"
    return None


def _python_on_path() -> tuple[str, str]:
    """The first Python on PATH outside Manydoor's own environment, which `uvx` puts first."""
    own = Path(sys.prefix).resolve()
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).resolve().parent != own)
    found = shutil.which("python", path=path) or shutil.which("python3", path=path)
    # The tool's base interpreter is the last resort, since it has none of the tool's packages.
    python = found or _python_in(Path(sys.base_prefix))
    return python, "the project has no environment of its own, and Manydoor is installed as a tool"


def _python_named(setting: str, root: Path) -> str:
    path = root / Path(setting).expanduser()
    if path.is_dir():
        return _python_in(path)
    if path.exists():
        return str(path)
    return shutil.which(setting) or str(path)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()


def _python_in(folder: Path) -> str:
    # Links stay unresolved: resolving one would leave the virtual environment.
    candidates = [folder / name for name in _INTERPRETER_PATHS]
    existing = filter(os.path.lexists, candidates)
    return str(next(existing, candidates[0]))
