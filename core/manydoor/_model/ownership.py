"""Who owns a project's `.manydoor/`, when root or another user works in the project too."""

import atexit
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def give_to_owner(root: Path, paths: Iterable[Path] | None = None) -> None:
    """Give what root has made in `.manydoor/` to the project's owner, who could otherwise not use it.

    That is `paths`, or by default all of it. What a link leads to is left alone. It does nothing for any
    user but root, and never fails.
    """
    project = _project_of_another(root)
    if project is None:
        return
    data = root.resolve() / ".manydoor"
    for path in _tree(data) if paths is None else _inside(data, paths):
        with suppress(OSError):  # A shared folder may have no owners to change.
            status = path.lstat()
            is_hard_link = status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
            if status.st_uid == 0 and not is_hard_link:
                os.chown(path, project.st_uid, project.st_gid, follow_symlinks=False)


def give_to_owner_now_and_at_exit(root: Path) -> None:
    """Hand over all of `.manydoor/`, and at exit also what this process has written there by then."""
    if _project_of_another(root):
        give_to_owner(root)
        _give_at_exit(root.absolute())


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


@cache
def _give_at_exit(root: Path) -> None:
    atexit.register(give_to_owner, root)


def _tree(data: Path) -> Iterator[Path]:
    if os.path.islink(data):
        return
    yield data
    for folder, subfolders, files in os.walk(data):
        for name in (*subfolders, *files):
            yield Path(folder, name)


def _inside(data: Path, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if Path(os.path.realpath(path)).is_relative_to(data)]
