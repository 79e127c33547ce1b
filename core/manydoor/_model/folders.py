"""Where Manydoor's own code, caches and recorded data live."""

import os
from pathlib import Path

from manydoor._model.files import replace_file

CORE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
"""The folder of the core's modules, whose frames a traceback for a plugin's author leaves out."""


def cache_dir() -> Path:
    """The user's folder for Manydoor's disposable caches. It may not exist, or be writable."""
    from platformdirs import user_cache_path

    return user_cache_path("manydoor", appauthor=False)


def data_dir(root: Path) -> Path:
    """Make and return a project's `.manydoor/`, where recorded data lives: private, and ignored by git.

    Raises `OSError` if it cannot be made.
    """
    folder = root / ".manydoor"
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / ".gitignore").exists():
        folder.chmod(0o700)
        replace_file(folder / ".gitignore", b"*\n")
    return folder
