"""Who owns a project's `.manydoor/`, when root or another user works in the project too."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def give_to_owner(root: Path, paths: Iterable[Path]) -> None:
    """Give paths that root has made in `.manydoor/` to the project's owner, who otherwise could not use them.

    Each goes with all that is in it, and with `.manydoor/` itself. The rest, such as root's logins and audit
    log, stays root's, as does what a link leads to. It does nothing for any user but root, and never fails.
    """
    project = _project_of_another(root)
    if project is None:
        return
    data = root.resolve() / ".manydoor"
    given = [data, data / ".gitignore"]
    for path in paths:
        given.append(path)
        for folder, subfolders, files in os.walk(path):
            given += [Path(folder, name) for name in (*subfolders, *files)]
    for path in given:
        with suppress(OSError):  # A shared folder may have no owners to change.
            status = path.lstat()
            is_inside = Path(os.path.realpath(path)).is_relative_to(data)
            is_hard_link = status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
            if status.st_uid == 0 and is_inside and not is_hard_link:
                os.chown(path, project.st_uid, project.st_gid, follow_symlinks=False)


def access_problem(root: Path, paths: Iterable[Path]) -> str | None:
    """Say why this user cannot use `.manydoor/` or one of `paths` in it, and what to change.

    It returns None if each is readable and writable, or does not exist.
    """
    data = root / ".manydoor"
    for path in (data, *paths):
        if os.path.exists(path) and not os.access(path, os.R_OK | os.W_OK):
            owner = path.stat().st_uid
            if not hasattr(os, "geteuid") or owner == os.geteuid():
                return f"{path} is read-only or unreadable. Make it readable and writable."
            user = os.geteuid()
            return (
                f"{path} belongs to user {owner}, and this is user {user}. Run the app and manydoor as "
                f"one user, or hand the data over: sudo chown -R {user} {data}"
            )
    return None


def _project_of_another(root: Path) -> os.stat_result | None:
    """Return the status of the project's folder, if this process is root's and that folder is not."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        with suppress(OSError):
            project = root.stat()
            return project if project.st_uid != 0 else None
    return None
