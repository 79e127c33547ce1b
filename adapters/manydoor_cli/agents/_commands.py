"""What each command does to a project and its lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manydoor import Failure
from manydoor.doors import Unknown
from manydoor.skills import INSTALLED, LOCK, MIRRORED, Lock, LockRecord
from manydoor.toolkit import suggest
from manydoor_cli.agents._clients import CLIENTS, with_entry
from manydoor_cli.agents._copies import MAIN
from manydoor_cli.agents._installer import Approval, Installer
from manydoor_cli.agents._instructions import detect_command, with_block, with_import
from manydoor_cli.agents._journal import Journal
from manydoor_cli.agents._recovery import back_up, recover
from manydoor_cli.agents._workspace import Report, Unsafe, Workspace, newline, workspace

if TYPE_CHECKING:
    from manydoor.hosting import LocalGateway

_WRITTEN = (
    LOCK,
    INSTALLED,
    MIRRORED,
    "AGENTS.md",
    "CLAUDE.md",
    *(client.file for client in CLIENTS.values()),
)
_CONFIG = """\
# Manydoor's settings. Run `manydoor sync` after you change them.
version = 1

# load = ["dev/tools.py"]      # the project's own plugins
# skills = ["skills"]          # the project's own skills
# command = "uv run manydoor"  # how agents are told to run it
"""


class Run(NamedTuple):
    """What one command works on, while it holds the project."""

    space: Workspace
    lock: Lock
    installer: Installer

    def resolve(self, name: str) -> str:
        """The name of an installed skill, or of the one that answers to `name`. Raises `Failure`."""
        return name if name in self.lock.skills else self.installer.inventory.resolve(name)

    def set_enabled(self, name: str) -> None:
        """Lift a skill's `disable`, and keep disabled any other that the lock knew by the same name."""
        disabled = self.installer.inventory.disabled
        if spelling := disabled.get(name):
            self.lock.disabled |= {other for other in disabled if disabled[other] == spelling}
            self.lock.disabled -= {name, spelling}
            self.installer.lock_changed()


def init(gateway: "LocalGateway", clients: Iterable[str] = ()) -> Report:
    """Write a config if there is none, install skills, brief agents, and add the server to `clients`."""
    clients = list(clients)
    if unknown := [name for name in clients if name not in CLIENTS]:
        mend = suggest(unknown[0], CLIENTS) or f" Choose from {', '.join(CLIENTS)}."
        raise Failure(f"{unknown[0]} is not a known MCP client.{mend}", "invalid_argument")
    with _run(gateway) as run:
        if gateway.app.config.file is None:
            _edit(run.space, "manydoor.toml", lambda text: text or _CONFIG)
        run.lock.managed.update(["skills", "instructions", *clients])
        _refresh(gateway, run, clients)
    return run.space.report


def sync(gateway: "LocalGateway", *, dry_run: bool = False) -> Report:
    """Refresh all that `init` or `install` set up; where neither ran, skills and instructions."""
    with _run(gateway, dry_run) as run:
        run.lock.managed.update(run.lock.managed or ["skills", "instructions"])
        _refresh(gateway, run, [])
    return run.space.report


def drift(gateway: "LocalGateway") -> list[str]:
    """What `sync --check` would fail on. Nothing in a project that never ran `init` or `install`."""
    root = gateway.app.config.root
    try:
        if not _may_be_set_up(root):
            return []
        with _run(gateway, dry_run=True) as run:
            if not run.lock.managed:
                return []
            _refresh(gateway, run, [])
        report = run.space.report
    except Failure as failure:
        return [failure.message]
    return [
        *(f"Out of date: `manydoor sync` would {change}." for change in report.changes),
        *report.conflicts,
    ]


def _may_be_set_up(root: Path) -> bool:
    if (root / LOCK).exists():
        return bool(Lock.read(root / LOCK).managed)
    # Skills that are kept outside the project were not installed by Manydoor.
    return (root / INSTALLED).resolve().is_relative_to(root.resolve())


def install(gateway: "LocalGateway", *, dry_run: bool = False) -> Report:
    """Install and mirror every skill on offer, and prune those that left."""
    with _run(gateway, dry_run) as run:
        run.lock.managed.add("skills")
        run.installer.settle_all()
    return run.space.report


def enable(
    gateway: "LocalGateway", name: str, *, grants: Iterable[str] = (), revision: str | None = None
) -> Report:
    """Offer a skill again. Where skills are installed, install it, which approves an untrusted one as it is.

    Args:
        grants: The requests of an untrusted skill to honour, such as `allowed-tools`.
        revision: The start of the revision that was read. Raises `Failure` if the skill has another.
    """
    approval = Approval(tuple(sorted(set(grants))), revision)
    with _run(gateway) as run:
        if name in run.lock.disabled:
            run.lock.disabled.remove(name)
            run.installer.lock_changed()
            try:
                name = run.resolve(name)
            except Unknown:  # Its source has gone, or several skills answer to that name.
                return run.space.report
        name = run.resolve(name)
        run.set_enabled(name)
        if "skills" in run.lock.managed or name in run.lock.skills:
            run.installer.settle(name, approval=approval)
        else:
            run.space.report.notes.append(
                f"{name} is on offer, but this project installs no skills. To install it, run "
                "`manydoor skills install` and then this command again."
            )
    return run.space.report


def disable(gateway: "LocalGateway", name: str) -> Report:
    """Withdraw a skill from every door, and remove its installed copy unless that was edited."""
    with _run(gateway) as run:
        name = run.resolve(name)
        run.lock.disabled.add(name)
        run.installer.lock_changed()
        if name in run.lock.skills:
            run.installer.settle(name)
    return run.space.report


def override(gateway: "LocalGateway", name: str) -> Report:
    """Make `.agents/skills/NAME` the project's own: every door serves it, and nothing updates it."""
    with _run(gateway) as run:
        space, lock, installer = run
        name = run.resolve(name)
        run.set_enabled(name)
        folder = space.root / INSTALLED / name
        if not os.path.lexists(folder):
            installer.settle(name, approval=Approval())
        if not (folder / MAIN).is_file():
            raise Failure(f"There is no {INSTALLED}/{name}/{MAIN} to own. Run `manydoor skills validate`.")
        record = lock.skills.get(name) or LockRecord(installer.inventory.provenance(name).source, {})
        lock.skills[name] = record._replace(files={}, overridden=True)
        installer.lock_changed()
        installer.settle(name)
        space.report.notes.append(f"{INSTALLED}/{name} is the project's own now. Edit and commit it.")
    return space.report


def reset(gateway: "LocalGateway", name: str) -> Report:
    """Take an overridden or edited skill from its source again. The edited copy is kept in `.manydoor/`.

    This approves nothing: an untrusted skill that has changed since its approval is only removed.
    """
    with _run(gateway) as run:
        space, lock, installer = run
        name = run.resolve(name)
        record = lock.skills.get(name)
        if record and (record.overridden or record.files):
            lock.skills[name] = record._replace(overridden=False)
            installer.lock_changed()
            installer.settle(name, discard_edits=True)
        else:
            space.report.notes.append(f"{name} was neither installed nor overridden, so nothing is reset.")
    return space.report


@contextmanager
def _run(gateway: "LocalGateway", dry_run: bool = False) -> Iterator[Run]:
    """Hold the project for one command, and write the lock if that ends well."""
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


def _refresh(gateway: "LocalGateway", run: Run, named: list[str]) -> None:
    space, lock, installer = run
    installer.settle_all()
    if "instructions" not in lock.managed:
        return
    last = lock.command
    lock.command = command = gateway.app.config.command or detect_command(space.root, last)
    _edit(space, "AGENTS.md", partial(with_block, command=command, plugins=gateway.plugins()))
    if os.path.realpath(space.root / "CLAUDE.md") != os.path.realpath(space.root / "AGENTS.md"):
        _edit(space, "CLAUDE.md", with_import)
    for name, client in CLIENTS.items():
        if name in lock.managed:
            merge = partial(with_entry, client=client, command=command, last=None if name in named else last)
            _edit(space, client.file, merge, by_hand=True)


def _edit(space: Workspace, path: str, change: Callable[[str], str], by_hand: bool = False) -> None:
    try:
        space.edit(path, change)
    except Unsafe as reason:
        entry = f" Add this to it yourself:\n{change('').rstrip()}" if by_hand else ""
        space.report.conflicts.append(f"{path} is left alone: {reason}.{entry}")
