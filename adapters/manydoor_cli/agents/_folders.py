"""Writes the folder of one installed skill, and compares it with what it should hold."""

import os
import stat
from pathlib import Path

from manydoor.skills import LITTER, text_digest
from manydoor_cli.agents._copies import MAIN, Copy

# A mirror that is a copy carries its own digest: whether links work differs among those who share a lock.
RECEIPT = ".manydoor-mirror"


def write(copy: Copy, folder: Path) -> None:
    """Fill a new folder. Raises `OSError` if a file cannot be written."""
    for path, content in copy.files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # Where letter case does not count, two paths may be one file, and neither may replace the other.
        file.touch(0o777 if content.executable else 0o666, exist_ok=False)
        file.write_bytes(content.data)


def digests(place: Path, path: str = "") -> dict[str, str]:
    """The digest of all that a folder holds, by path, hidden files included.

    Links are never followed, and match nothing. Raises `OSError` if something cannot be read.
    """
    mode = place.lstat().st_mode
    if stat.S_ISREG(mode):
        return {path or ".": text_digest(place.read_bytes())}
    if not stat.S_ISDIR(mode):
        return {path or ".": "link"}
    found: dict[str, str] = {}
    for name in sorted(os.listdir(place)):
        if name not in LITTER and name != RECEIPT:
            found |= digests(place / name, f"{path}/{name}" if path else name)
    return found


def modes_differ(copy: Copy, folder: Path) -> bool:
    """Whether a folder with the files of `copy` has other files marked as programs."""
    executable = {path for path in copy.files if (folder / path).stat().st_mode & stat.S_IXUSR}
    if MAIN in executable:  # It is never written so, but a file system without modes shows every file so.
        return False
    return executable != {path for path, file in copy.files.items() if file.executable}
