"""Rebuilds what a deleted `manydoor.lock` said, as far as the project shows it."""

from contextlib import suppress

from manydoor import Failure
from manydoor.skills import INSTALLED, LOCK, Lock
from manydoor.toolkit import replace_file
from manydoor_cli.agents._clients import CLIENTS, has_entry
from manydoor_cli.agents._instructions import command_in_block
from manydoor_cli.agents._workspace import Unsafe, Workspace

_BACKUP = ".manydoor/lock.backup"


def back_up(space: Workspace, lock: Lock) -> None:
    """Keep a copy of the lock outside version control. Raises `OSError` if it cannot be written."""
    if space.dry_run:
        return
    file = space.root / _BACKUP
    data = lock.to_text().encode()
    is_current = file.is_file() and file.read_bytes() == data
    if not is_current:
        replace_file(file, data)


def recover(space: Workspace) -> Lock:
    """The lock of a project that has none. It is empty unless `init` or `install` left traces."""
    command = command_in_block(_text_of(space, "AGENTS.md"))
    with suppress(Failure):
        backup = Lock.read(space.root / _BACKUP)
        has_skills = any((space.root / INSTALLED / name).is_dir() for name in backup.skills)
        # With no trace, the backup is of another branch, or of a set-up that was removed on purpose.
        if backup.managed and (has_skills or command):
            space.report.notes.append(f"{LOCK} was missing. It is rebuilt from the copy in {_BACKUP}.")
            return backup
    lock = Lock({})
    if command:
        lock.command = command
        lock.managed = {"skills", "instructions"}
        lock.managed |= {
            name for name, client in CLIENTS.items() if has_entry(_text_of(space, client.file), client)
        }
    return lock


def _text_of(space: Workspace, path: str) -> str:
    try:
        return space.read(path).removeprefix("\ufeff")
    except Unsafe:
        return ""
