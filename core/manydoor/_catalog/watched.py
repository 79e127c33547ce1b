"""Which code can be edited, as opposed to installed, and so which files are worth watching."""

import os
import site
import sys
from collections.abc import Iterator
from functools import cache

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@cache
def is_installed(path: str) -> bool:
    """Whether an installer put `path` there, so that only an upgrade changes it.

    That holds within the interpreter's own package folders, unless a link leads out of them. Elsewhere on
    the import path, as after `pip install --target`, it holds for what a distribution's RECORD lists.
    """
    if not os.path.isabs(path):
        return False
    if (os.path.realpath(path) + os.sep).startswith(_site_folders()):
        return True
    roots = [root for root in sys.path if root and path.startswith(root + os.sep)]
    return any(os.path.relpath(path, root).replace(os.sep, "/") in _recorded_files(root) for root in roots)


def is_editable(path: str) -> bool:
    """Whether `path` is neither installed nor in the standard library."""
    return not (path.startswith(_STANDARD_LIBRARY) or is_installed(path))


def is_standard_library(path: str) -> bool:
    """Whether `path` came with Python."""
    # Outside a virtual environment, packages are installed within the standard library's folder.
    return path.startswith(_STANDARD_LIBRARY) and not path.startswith(_site_folders())


def module_files() -> Iterator[tuple[str, str]]:
    """Yield the name and file of each imported module outside the standard library."""
    for name, module in list(sys.modules.items()):
        # Through __dict__, since lazy modules import on any other look-up.
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not is_standard_library(file):
            yield name, file


@cache
def _site_folders() -> tuple[str, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    # Windows lists the environment's own folder too, which may also be the project's.
    folders = [folder for folder in folders if folder != sys.prefix]
    return tuple({name + os.sep for folder in folders for name in (folder, os.path.realpath(folder))})


@cache
def _recorded_files(root: str) -> frozenset[str]:
    import csv
    from importlib.metadata import distributions

    records = (distribution.read_text("RECORD") or "" for distribution in distributions(path=[root]))
    return frozenset(row[0] for record in records for row in csv.reader(record.splitlines()) if row)
