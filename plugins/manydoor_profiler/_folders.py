"""The profiler's folders in a project: who owns them, and what they lie on."""

import os
from pathlib import Path

from manydoor.toolkit import access_problem as problem_with
from manydoor.toolkit import data_dir, give_to_owner

_MOUNTS = Path("/proc/self/mounts")
# Network file systems, and those by which a virtual machine sees its host's folders.
_SHARED_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "ceph", "lustre", "gpfs"),
    *("9p", "virtiofs", "fuse", "fakeowner", "vboxsf", "vmhgfs", "prl_fs", "drvfs"),
)


def make_folder(root: Path, name: str) -> Path:
    """Make and return `.manydoor/NAME` in a project. Raises `OSError` if it cannot be made."""
    folder = data_dir(root) / name
    folder.mkdir(exist_ok=True)
    give_to_owner(root, [folder])
    return folder


def access_problem(root: Path) -> str | None:
    """Say why this user cannot use the project's profiles and what to change, or return None."""
    store = root / ".manydoor" / "profiler"
    return problem_with(root, [store, store / "profiles.db"])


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
