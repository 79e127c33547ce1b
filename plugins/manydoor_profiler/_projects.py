"""Which project an app belongs to, when it was started from some other folder."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from manydoor import Config, load_config

_MARKS = ("manydoor.toml", "pyproject.toml", ".git")
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


def project_of_app() -> Config:
    """Return the working directory's project, unless the code that this process has loaded is elsewhere.

    Raises:
        Failure: A config is wrong.
    """
    here = load_config()
    if here.file:
        return here
    files = app_files()
    has_code_here = any(file.is_relative_to(here.root) for file in files)
    if not files or (has_code_here and _is_marked(here.root)):
        return here
    ((root, _),) = Counter(map(_root_of, files)).most_common(1)
    is_top_of_disk = here.root == here.root.parent
    if has_code_here and not _is_marked(root) and not is_top_of_disk:
        return here
    return load_config(root)


def project_of_command(command: list[str], starts: Sequence[str]) -> Config:
    """Return the working directory's project, or, outside any, that of the code that a run starts.

    The shell lines in `starts` come before the command, which is then only their client.

    Raises:
        Failure: A config is wrong.
    """
    here = load_config()
    if _is_marked(here.root) or os.path.isdir(here.root / ".manydoor"):
        return here
    folders = [folder for line in starts for folder in _folders_of_line(line)]
    folders += _folders_of_scripts(command[:2])
    for folder in folders:
        if root := project_around(folder):
            return load_config(root)
    return here


def project_around(folder: Path) -> Path | None:
    """Return the nearest project folder that is `folder` or holds it."""
    return next(filter(_is_marked, (folder, *folder.parents)), None)


def app_files() -> list[Path]:
    """Return the files of the loaded modules that are neither Python's, a library's nor Manydoor's."""
    not_app = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(sys.executable) + os.sep)
    files = []
    for name, module in sys.modules.copy().items():
        if name.startswith(("manydoor", "sitecustomize")) or not issubclass(type(module), ModuleType):
            continue
        # Asked in the usual way, a lazy module would load itself. `__main__` loses its `__file__` at exit.
        attributes = object.__getattribute__(module, "__dict__")
        file = attributes.get("__file__") or getattr(attributes.get("__loader__"), "path", None)
        if not isinstance(file, str) or file.startswith(not_app):
            continue
        if file.endswith(".py") and not any(folder in file for folder in _LIBRARY_FOLDERS):
            files.append(Path(file).resolve())
    return files


def _folders_of_line(line: str) -> list[Path]:
    """Return the folder that a shell line begins by changing to, or else those of its scripts."""
    import shlex

    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = [os.path.expanduser(word) for word in lexer]
    except ValueError:  # The shell will say what is wrong with it.
        return []
    match words:
        case ["cd", folder, *_] if os.path.isdir(folder):
            return [Path(folder).resolve()]
    return _folders_of_scripts(words)


def _folders_of_scripts(words: Sequence[str]) -> list[Path]:
    return [Path(word).resolve().parent for word in words if word.endswith(".py") and os.path.isfile(word)]


def _is_marked(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _MARKS)


def _root_of(file: Path) -> Path:
    """Return the nearest project folder above a file, or else the folder that it is imported from."""
    import_roots = (folder for folder in file.parents if not (folder / "__init__.py").exists())
    return project_around(file.parent) or next(import_roots, file.parent)
