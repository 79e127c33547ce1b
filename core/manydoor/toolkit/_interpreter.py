"""Which Python is the project's, for tools that must see its packages and not Manydoor's."""

import os
import shutil
from pathlib import Path


def project_python(root: Path, setting: str | None = None) -> tuple[str, str] | None:
    """The project's interpreter and why it was chosen; None if the project has no environment.

    `setting` names an interpreter, an environment's folder or a command. The result may not exist, since
    a broken environment should be reported and not passed over.
    """
    if setting:
        path = root / Path(setting).expanduser()
        found = _python_in(path) if path.is_dir() else str(path) if path.exists() else shutil.which(setting)
        return found or str(path), "the `python` setting"
    if folder := os.environ.get("UV_PROJECT_ENVIRONMENT"):
        return _python_in(root / folder), "UV_PROJECT_ENVIRONMENT is set"
    for name in (".venv", "venv", "env", ".env", ".conda"):
        if (root / name / "pyvenv.cfg").is_file() or (root / name / "conda-meta").is_dir():
            return _python_in(root / name), f"the project has {name}/"
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if folder := os.environ.get(variable):
            return _python_in(Path(folder)), f"{variable} is set"
    return None


def _python_in(folder: Path) -> str:
    # Links stay unresolved: resolving one would leave the virtual environment.
    paths = [folder / name for name in ("bin/python", "Scripts/python.exe", "python.exe")]
    return str(next(filter(os.path.lexists, paths), paths[0]))
