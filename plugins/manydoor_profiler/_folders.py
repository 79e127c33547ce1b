"""The profiler's folders in a project: who owns them, and what they lie on."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from manydoor.toolkit import data_dir

_MOUNTS = Path("/proc/self/mounts")
# Network file systems, and those by which a virtual machine sees its host's folders.
_SHARED_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "ceph", "lustre", "gpfs"),
    *("9p", "virtiofs", "fuse", "fakeowner", "vboxsf", "vmhgfs", "prl_fs", "drvfs"),
)


def make_folder(root: Path, name: str) -> Path:
    """Make and return `.manydoor/NAME` in a project. Raises `OSError` if it cannot be made."""
    data = data_dir(root)
    folder = data / name
    folder.mkdir(exist_ok=True)
    # The app's snapshots are in there too.
    give_to_owner(root, chain([data], data.rglob("*")))
    return folder


def give_to_owner(root: Path, paths: Iterable[Path]) -> None:
    """Give what root has made to the project's owner, who could otherwise neither read nor delete it."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return
    project = root.stat()
    if project.st_uid == 0:
        return
    for path in paths:
        with suppress(OSError):  # A shared folder may have no owners to change.
            if path.lstat().st_uid == 0:
                os.chown(path, project.st_uid, project.st_gid, follow_symlinks=False)


def access_problem(root: Path) -> str | None:
    """Say why this user cannot use the project's recorded data and what to change, or return None."""
    store = root / ".manydoor" / "profiler"
    for path in (store.parent, store, store / "profiles.db"):
        if os.path.exists(path) and not os.access(path, os.R_OK | os.W_OK):
            owner = path.stat().st_uid
            if not hasattr(os, "geteuid") or owner == os.geteuid():
                return f"{path} is read-only or unreadable. Make it readable and writable."
            user = os.geteuid()
            return (
                f"{path} belongs to user {owner}, and this is user {user}. Run the app and manydoor as "
                f"one user, or hand the data over: sudo chown -R {user} {store.parent}"
            )
    return None


def is_shared(folder: Path) -> bool:
    """Whether another machine, or a virtual machine's host, may be using a folder too."""
    folder = folder.resolve()
    try:
        mounts = _MOUNTS.read_bytes().splitlines()
    except OSError:
        return folder.drive.startswith("\\\\")
    file_system_at = {}
    for mount in mounts:
        _, place, file_system, *_ = os.fsdecode(mount).split(" ")
        file_system_at[place.replace("\\040", " ")] = file_system
    for place in map(str, (folder, *folder.parents)):
        if place in file_system_at:
            return file_system_at[place].startswith(_SHARED_FILE_SYSTEMS)
    return False
