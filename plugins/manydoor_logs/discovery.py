"""Find a project's log files, and tell which are rotations of one another."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from manydoor_logs.files import COMPRESSED_SUFFIX, LogFile

DEFAULT_PATHS = ("*.log", "log/**/*.log", "logs/**/*.log", "var/log/**/*.log")
#: Where `manydoor run` keeps what its commands print. It is searched whatever `paths` says.
_RUN_PATH = ".manydoor/logs/*.log"
_DATE = re.compile(r"[-._](20\d\d-?[01]\d-?[0-3]\d(?:[-_.T:]?\d)*)(?=\.|$)")
_DATE_SUFFIX = re.compile(r"\.20\d{6}$")
_NUMBER_SUFFIX = re.compile(r"\.(\d{1,9})$")
_WILDCARD = re.compile(r"[*?[]")


class _Rotation(NamedTuple):
    original_name: str
    #: Sorts the rotations of one log oldest first.
    order: tuple[bool, list[int], int]


def find_logs(root: Path, paths: Sequence[str], notes: list[str]) -> dict[str, list[LogFile]]:
    """Return each log's name with its files, newest rotation first.

    A symbolic link is not followed. If its target is not among the logs, a sentence is added to `notes`.
    """
    root = root.resolve()
    found: dict[Path, LogFile] = {}
    links = set()
    patterns = list(paths or DEFAULT_PATHS)
    run_folder = (root / _RUN_PATH).parent
    if _is_closed(run_folder.parent):
        notes.append(f"The output of `manydoor run` was not read: {run_folder.parent} is another user's.")
    else:
        patterns.append(_RUN_PATH)
    for pattern in patterns:
        for path in _matching_paths(root, pattern, is_configured=pattern in paths):
            try:
                if (target := path.resolve()) != path:
                    links.add((path, target))
                elif stat.S_ISREG((status := path.lstat()).st_mode):
                    found[path] = LogFile(_display_name(path, root), path, status)
            except (OSError, RuntimeError):  # It was rotated away just now, or is a loop of links.
                continue
    for link, target in sorted(links):
        if target not in found:
            notes.append(
                f"{_display_name(link, root)} was not read: a link leads it out of the log paths. "
                "Add its target to `paths`."
            )
    return _grouped_by_log(list(found.values()))


def _is_closed(folder: Path) -> bool:
    return folder.is_dir() and not os.access(folder, os.X_OK)


def _matching_paths(root: Path, pattern: str, *, is_configured: bool) -> Iterator[Path]:
    """Yield the paths that match a glob, and the rotations of those."""
    glob = root / Path(pattern).expanduser()
    if glob.is_dir() or glob.name == "**":
        glob /= "**/*.log"
    parent = glob.relative_to(root).parent if glob.is_relative_to(root) else glob.parent
    folders = parent.parts
    first_wildcard = next(
        (index for index, name in enumerate(folders) if _WILDCARD.search(name)), len(folders)
    )
    base = root.joinpath(*folders[:first_wildcard])
    # A folder that the operator named may be a link. Nothing below it may, nor may a default folder.
    if is_configured:
        base = base.resolve()
    for path in base.glob("/".join([*folders[first_wildcard:], "*"])):
        if fnmatch(path.name, glob.name) or fnmatch(_rotation(path.name).original_name, glob.name):
            yield path


def _grouped_by_log(files: list[LogFile]) -> dict[str, list[LogFile]]:
    files.sort(key=lambda file: (_rotation(file.path.name).order, file.name), reverse=True)
    logs: dict[str, list[LogFile]] = {}
    for file in files:
        folder = file.name.removesuffix(file.path.name)
        logs.setdefault(folder + _rotation(file.path.name).original_name, []).append(file)
    return dict(sorted(logs.items()))


def _rotation(name: str) -> _Rotation:
    name = COMPRESSED_SUFFIX.sub("", name)
    # A higher number is an older file, and the file with no number is the newest.
    by_number = 0
    if not _DATE_SUFFIX.search(name) and (number := _NUMBER_SUFFIX.search(name)):
        name = name[: number.start()]
        by_number = -1 - int(number[1])
    date = _DATE.search(name)
    by_date = [int(digit) for digit in date[1] if digit.isdigit()] if date else []
    return _Rotation(_DATE.sub("", name, 1), (date is None, by_date, by_number))


def _display_name(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
