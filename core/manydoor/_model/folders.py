"""Where Manydoor's own code, caches and recorded data live."""

import os
from pathlib import Path

from manydoor._model.files import replace_file
from manydoor._model.ownership import give_to_owner_now_and_at_exit

CORE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
"""The folder of the core's modules, whose frames a traceback for a plugin's author leaves out."""


def cache_dir() -> Path:
    """The user's folder for Manydoor's disposable caches. It may not exist, or be writable."""
    from platformdirs import user_cache_path

    return user_cache_path("manydoor", appauthor=False)


def data_dir(root: Path) -> Path:
    """Make and return a project's `.manydoor/`, where recorded data lives: private, and ignored by git.

    If this process is root's, the folder's content goes to the project's owner, now and again at exit. A
    process that runs for long calls `give_to_owner` after it makes a file.

    Raises `OSError` if it cannot be made.
    """
    folder = root / ".manydoor"
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / ".gitignore").exists():
        folder.chmod(0o700)
        replace_file(folder / ".gitignore", b"*\n")
    give_to_owner_now_and_at_exit(root)
    return folder
