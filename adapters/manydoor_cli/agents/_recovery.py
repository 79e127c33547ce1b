"""Rebuilds what a deleted `manydoor.lock` said, as far as the project shows it."""

from contextlib import suppress

from manydoor import Failure
from manydoor.skills import INSTALLED, LOCK, Lock
from manydoor.toolkit import replace_file
from manydoor_cli.agents._clients import CLIENTS, VSCODE_OWN, entry_in
from manydoor_cli.agents._instructions import command_in_block
from manydoor_cli.agents._workspace import Workspace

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
    command = command_in_block(space.peek("AGENTS.md"))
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
        # An entry in `.mcp.json` is looked after alike, whichever client it was written for.
        for name, client in (CLIENTS | {"vscode": VSCODE_OWN}).items():
            if entry_in(space.peek(client.file), client):
                lock.managed.add(name)
    return lock
