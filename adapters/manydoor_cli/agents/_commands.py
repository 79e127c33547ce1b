"""What each command does to a project and its lock.

Each raises `Failure` if the lock is damaged or newer, or the project cannot be written to, and each that
takes a skill's name does if the skill is unknown or refused.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from manydoor import Failure
from manydoor.doors import Unknown
from manydoor.skills import INSTALLED, LOCK, Lock, LockRecord
from manydoor.toolkit import suggest
from manydoor_cli.agents._clients import CLIENTS
from manydoor_cli.agents._copies import MAIN
from manydoor_cli.agents._installer import Approval
from manydoor_cli.agents._refreshing import edit, refresh, set_budget
from manydoor_cli.agents._run import running
from manydoor_cli.agents._workspace import Report

if TYPE_CHECKING:
    from manydoor.hosting import LocalGateway

_CONFIG = """\
# Manydoor's settings. Run `manydoor sync` after you change them.
version = 1

# load = ["dev/tools.py"]      # the project's own plugins
# skills = ["skills"]          # the project's own skills
# command = "uv run manydoor"  # how agents are told to run it
"""


def init(gateway: "LocalGateway", clients: Iterable[str] = ()) -> Report:
    """Write a config if there is none, install skills, brief agents, and add the server to `clients`.

    Raises:
        Failure: A client is not one of `CLIENTS`.
    """
    clients = list(clients)
    if unknown := [name for name in clients if name not in CLIENTS]:
        hint = suggest(unknown[0], CLIENTS) or f" Choose from {', '.join(CLIENTS)}."
        raise Failure(f"{unknown[0]} is not a known MCP client.{hint}", "invalid_argument")
    with running(gateway) as run:
        if gateway.app.config.file is None:
            edit(run.space, "manydoor.toml", lambda text: text or _CONFIG)
        if any(CLIENTS[name].cuts_replies for name in clients):
            set_budget(gateway.app.config, run.space)
        run.lock.managed.update(["skills", "instructions", *clients])
        refresh(gateway, run, clients, detect_anew=True)
    return run.space.report


def sync(gateway: "LocalGateway", *, dry_run: bool = False) -> Report:
    """Refresh all that `init` or `install` set up; where neither ran, skills and instructions."""
    with running(gateway, dry_run) as run:
        if not run.lock.managed:
            run.lock.managed = {"skills", "instructions"}
        refresh(gateway, run, [])
    return run.space.report


def drift(gateway: "LocalGateway") -> list[str]:
    """What `sync --check` would fail on. Nothing in a project that never ran `init` or `install`."""
    root = gateway.app.config.root
    try:
        if not _may_be_set_up(root):
            return []
        with running(gateway, dry_run=True) as run:
            if not run.lock.managed:
                return []
            refresh(gateway, run, [])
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
    with running(gateway, dry_run) as run:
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
    with running(gateway) as run:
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
    with running(gateway) as run:
        name = run.resolve(name)
        run.lock.disabled.add(name)
        run.installer.lock_changed()
        if name in run.lock.skills:
            run.installer.settle(name)
    return run.space.report


def override(gateway: "LocalGateway", name: str) -> Report:
    """Make `.agents/skills/NAME` the project's own: every door serves it, and nothing updates it.

    Raises:
        Failure: The skill is not installed and cannot be.
    """
    with running(gateway) as run:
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
    with running(gateway) as run:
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
