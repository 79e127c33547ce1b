"""Which Python is the project's, for tools that must see its packages and not Manydoor's."""

import os
import shutil
from pathlib import Path

_ENVIRONMENT_FOLDERS = (".venv", "venv", "env", ".env", ".conda")
_INTERPRETER_PATHS = ("bin/python", "Scripts/python.exe", "python.exe")


def project_python(root: Path, setting: str | None = None) -> tuple[str, str] | None:
    """The project's interpreter and why it was chosen; None if the project has no environment.

    `setting` names an interpreter, an environment's folder or a command. The result may not exist, since
    a broken environment should be reported and not passed over.
    """
    if setting:
        return _python_named(setting, root), "the `python` setting"
    if folder := os.environ.get("UV_PROJECT_ENVIRONMENT"):
        return _python_in(root / folder), "UV_PROJECT_ENVIRONMENT is set"
    for name in _ENVIRONMENT_FOLDERS:
        if _is_environment(root / name):
            return _python_in(root / name), f"the project has {name}/"
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if folder := os.environ.get(variable):
            return _python_in(Path(folder)), f"{variable} is set"
    return None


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
