"""The start and end that every command shares: hold the project, read its lock, and write it back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from manydoor import Failure
from manydoor.skills import INSTALLED, LOCK, MIRRORED, Lock
from manydoor_cli.agents._clients import CLIENTS, VSCODE_OWN
from manydoor_cli.agents._installer import Installer
from manydoor_cli.agents._instructions import CLAUDE_RULE
from manydoor_cli.agents._journal import Journal
from manydoor_cli.agents._recovery import back_up, recover
from manydoor_cli.agents._text import newline
from manydoor_cli.agents._workspace import Unsafe, Workspace, workspace

if TYPE_CHECKING:
    from manydoor.hosting import LocalGateway

_CLIENT_FILES = [client.file for client in (*CLIENTS.values(), VSCODE_OWN)]
_WRITTEN = (LOCK, INSTALLED, MIRRORED, "AGENTS.md", "CLAUDE.md", "GEMINI.md", CLAUDE_RULE, *_CLIENT_FILES)


class Run(NamedTuple):
    """What one command works on, while it holds the project."""

    space: Workspace
    lock: Lock
    installer: Installer

    def resolve(self, name: str) -> str:
        """The name of an installed skill, or of the one that answers to `name`. Raises `Failure` if none."""
        return name if name in self.lock.skills else self.installer.inventory.resolve(name)

    def set_enabled(self, name: str) -> None:
        """Lift a skill's `disable`, and keep disabled any other that the lock knew by the same name."""
        disabled = self.installer.inventory.disabled
        if spelling := disabled.get(name):
            self.lock.disabled |= {other for other in disabled if disabled[other] == spelling}
            self.lock.disabled -= {name, spelling}
            self.installer.lock_changed()


@contextmanager
def running(gateway: "LocalGateway", dry_run: bool = False) -> Iterator[Run]:
    """Hold the project for one command, and write the lock if that ends well.

    Raises:
        Failure: The lock is damaged or newer, or the project cannot be written to.
    """
    with workspace(gateway.app.config.root, dry_run) as space:
        has_lock = (space.root / LOCK).exists()
        lock = Lock.read(space.root / LOCK) if has_lock else recover(space)
        journal = Journal(space)
        for path in _WRITTEN:
            space.sweep(path, file_drafts=journal.interrupted)
        journal.begin()
        try:
            installer = Installer(gateway, space, lock, journal)
        except Unsafe as reason:
            raise Failure(f"Cannot write to {INSTALLED}: {reason}.") from None
        if installer.adopt_orphans(lock_was_lost=not has_lock and bool(lock.managed)):
            lock.managed.add("skills")

        yield Run(space, lock, installer)

        try:
            space.edit(LOCK, lambda text: lock.to_text().replace("\n", newline(text)))
        except Unsafe as reason:
            raise Failure(f"Cannot write to {LOCK}: {reason}.") from None
        back_up(space, lock)
        journal.end()
