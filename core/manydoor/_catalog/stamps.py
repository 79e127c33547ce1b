"""Stamps: short texts that change when one aspect of a path does."""

import os
import stat
import zlib
from collections.abc import Callable

Dependency = tuple[str, str]
"""An aspect, which is a key of `STAMPERS`, and a path."""

ABSENT = "absent"
NEVER = 2**63
"""A time that no file has changed since."""

_SECOND = 1_000_000_000
_IMPORTABLE_SUFFIXES = (".py", ".so", ".pyd", ".pth", ".dist-info", ".egg-info")


def stamp(path: str, before: int) -> str | None:
    """Stamp a file's content, or the visible names in a folder. None if the file changed since `before`."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    if stat.S_ISDIR(status.st_mode):
        # Not its time, which moves when Python writes a __pycache__ there.
        return _digest([name for name in names_in(path) if not name.startswith(".")])
    return _times_and_size(status, before)


def stamp_status(path: str, before: int) -> str | None:
    """Stamp all that `os.stat` tells, of a folder too. None if it changed since `before`."""
    try:
        return _times_and_size(os.stat(path), before)
    except (OSError, ValueError):
        return ABSENT


def stamp_kind(path: str, before: int) -> str:
    """Stamp whether a path exists, its type and permissions, and where it leads if it is a link."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            target = os.readlink(path)
            return f"{target}:{os.stat(path).st_mode if os.path.exists(path) else ABSENT}"
    except (OSError, ValueError):
        return ABSENT
    return str(mode)


def stamp_names(path: str, before: int) -> str:
    """Stamp the names in a folder, hidden ones too."""
    return _digest(names_in(path))


def stamp_modules(path: str, before: int) -> str:
    """Stamp the modules, packages and distributions in a folder. Other files may come and go."""

    def is_importable(name: str) -> bool:
        if "." in name:
            return name.endswith(_IMPORTABLE_SUFFIXES)
        return os.path.exists(os.path.join(path, name, "__init__.py"))

    return _digest(list(filter(is_importable, names_in(path))))


def stamp_dotenv(path: str, before: int) -> str | None:
    """Stamp the `.env` files in a folder. None if one changed since `before`."""
    names = sorted(name for name in names_in(path) if name.startswith(".env"))
    stamps = {name: stamp(os.path.join(path, name), before) for name in names}
    return None if None in stamps.values() else str(stamps)


def stamp_location(path: str, before: int) -> str:
    """Stamp where a relative path is, which follows the working directory."""
    try:
        return os.path.abspath(path)
    except OSError:
        return ABSENT


STAMPERS: dict[str, Callable[[str, int], str | None]] = {
    "content": stamp,
    "status": stamp_status,
    "kind": stamp_kind,
    "names": stamp_names,
    "modules": stamp_modules,
    "dotenv": stamp_dotenv,
    "location": stamp_location,
}
"""The function that stamps each aspect."""


def names_in(folder: str | os.PathLike[str]) -> list[str]:
    """The names in a folder, but for `__pycache__`. Empty if it cannot be read."""
    try:
        return [name for name in os.listdir(folder) if name != "__pycache__"]
    except (OSError, ValueError):
        return []


def _digest(names: list[str]) -> str:
    return str(zlib.crc32(ascii(sorted(names)).encode()))


def _times_and_size(status: os.stat_result, before: int) -> str | None:
    # Some file systems round a time down by up to two seconds, within which a second edit would not show.
    rounding = 0 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    if status.st_ctime_ns + rounding > before:
        return None
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"
