"""Copies skills to `.agents/skills`, and keeps `lock.skills` in line with the folders there."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from manydoor import Failure
from manydoor.doors import PluginInfo
from manydoor.skills import INSTALLED, Inventory, Lock, LockRecord, Skill
from manydoor_cli.agents._copies import MAIN, Copy, copy_of, guarded_copy_of
from manydoor_cli.agents._edits import UNKNOWN_FILES, EditGuard
from manydoor_cli.agents._folders import digests, modes_differ, write
from manydoor_cli.agents._journal import Journal
from manydoor_cli.agents._mirrors import Mirrors
from manydoor_cli.agents._workspace import Workspace

if TYPE_CHECKING:
    from manydoor.hosting import LocalGateway


class Approval(NamedTuple):
    """A person's consent to install an untrusted skill."""

    granted: tuple[str, ...] = ()
    revision: str | None = None
    """The start of the revision that the person read, if they gave it."""

    def covers(self, revision: str) -> bool:
        """Whether the person meant this revision. One who named none means whichever is current."""
        if self.revision is None:
            return True
        digits = self.revision.removeprefix("sha256:")
        return bool(digits) and revision.startswith(f"sha256:{digits}")


class Installer:
    """Brings the installed folders in line with their sources. It changes `lock`, but does not write it.

    Making one raises `Unsafe` if the folder of skills leads out of the project. Its methods raise `OSError`
    if the disk fails.
    """

    def __init__(self, gateway: "LocalGateway", space: Workspace, lock: Lock, journal: Journal) -> None:
        self._gateway = gateway
        self._space = space
        self._report = space.report
        self._lock = lock
        self._journal = journal
        self._folder = space.real(INSTALLED)
        self._mirrors = Mirrors(space)
        self._edits = EditGuard(space, lock, journal)
        self._inventory: Inventory | None = None
        # What an interrupted run put in place is ours, though the lock does not say so.
        for name, records in journal.records.items():
            if (self._folder / name).is_dir():
                lock.skills.setdefault(name, records[-1])

    @property
    def inventory(self) -> Inventory:
        """The skills as they will be once the lock is written. Call `lock_changed` to renew it."""
        if self._inventory is None:
            self._inventory = Inventory(self._gateway, self._lock)
        return self._inventory

    def lock_changed(self) -> None:
        """Call this after a skill is disabled, enabled, overridden or reset."""
        self._inventory = None

    def adopt_orphans(self, lock_was_lost: bool) -> bool:
        """Take back the folders that Manydoor installed but the lock does not record. Say if there were any.

        A folder counts as such if it has the name of a skill, and a mirror as Manydoor makes them. Where
        there are no mirrors to go by, its name is enough if the lock is known to have been lost.
        """
        names = sorted(os.listdir(self._folder)) if self._folder.is_dir() else []
        by_name_alone = lock_was_lost and not self._mirrors.in_use
        unrecorded = [
            name
            for name in names
            if name not in self._lock.skills
            and (self._folder / name).is_dir()
            and (by_name_alone or self._mirrors.has(name))
        ]
        adopted = False
        for name in unrecorded:
            if name in self.inventory:
                adopted |= self._adopt(name)
            elif lock_was_lost:
                self._report.notes.append(
                    f"{INSTALLED}/{name} is left alone: no source has a skill of that name. "
                    "If Manydoor installed it, delete it."
                )
        return adopted

    def _adopt(self, name: str) -> bool:
        provenance = self.inventory.provenance(name)
        if self._is_its_own_source(name):
            return False
        skill = self.inventory.load(name)
        files = UNKNOWN_FILES
        if skill and not self._needs_approval(skill):
            wanted = copy_of(skill, self.inventory).digests()
            if digests(self._folder / name).items() <= wanted.items():
                files = wanted
        self._lock.skills[name] = LockRecord(provenance.source, files, origin=provenance.origin)
        return True

    def settle_all(self) -> None:
        """Install or update every skill on offer, and remove those that left."""
        self._report.notes.extend(self.inventory.notes)
        self._report.notes.extend(problem for info in self.inventory.plugins for problem in info.problems)
        for name in sorted({*self.inventory.offered(), *self._lock.skills}):
            self.settle(name)

    def settle(self, name: str, *, approval: Approval | None = None, discard_edits: bool = False) -> None:
        """Install, update or remove one skill. With `discard_edits`, an edited copy is set aside first.

        Raises:
            Failure: An approval or `discard_edits` cannot be honoured. The source may be out of reach, the
                skill may have changed since it was read, or it may not ask for a grant.
        """
        record = self._lock.skills.get(name)
        is_ours = bool(record and record.files)
        skill = self._load(name)
        if record and record.overridden:
            self._settle_overridden(name)
        elif self._is_its_own_source(name):
            self._settle_in_place(name)
        elif record and self._is_out_of_reach(name, record, skill):
            if discard_edits or approval:
                message = f"The source of {name}, {record.source}, does not load. Fix that first."
                raise Failure(message, "unavailable")
            self._report.notes.append(
                f"{INSTALLED}/{name} is kept as it is until its source, {record.source}, loads again."
            )
        elif os.path.lexists(self._folder / name) and not is_ours and not discard_edits:
            self._leave_foreign_folder(name, skill)
        elif skill is None:
            self._remove(name, discard_edits)
        elif self._needs_approval(skill):
            self._settle_untrusted(skill, approval, discard_edits)
        elif approval and approval.granted:
            raise Failure(f"{name} is trusted, so it needs no grant.", "invalid_argument")
        else:
            copy = copy_of(skill, self.inventory)
            self._install(skill, copy, LockRecord(skill.source, copy.digests()), discard_edits)

    def _load(self, name: str) -> Skill | None:
        """The skill if it is on offer and loads. Its flaws and omissions go into the report."""
        if not self.inventory.is_offered(name):
            return None
        skill = self.inventory.load(name)
        if skill is None:
            self._report.notes.append(self.inventory.skipped[name])
        else:
            self._report.notes.extend([*skill.warnings, *self._gateway.skills.omissions(skill)])
        return skill

    def _settle_overridden(self, name: str) -> None:
        shown = f"{INSTALLED}/{name}"
        if not (self._folder / name).is_dir():
            self._report.conflicts.append(
                f"{shown} is overridden but gone. Run `manydoor skills reset {name}`."
            )
            self._mirrors.remove(name)
        elif name in self.inventory.disabled:
            self._report.notes.append(
                f"{shown} is the project's own, so it stays. Move it to hide it from agents."
            )
            self._mirrors.remove(name)
        else:
            self._mirrors.update(name)

    def _settle_in_place(self, name: str) -> None:
        """Record and mirror a skill whose source is the very folder that it would be installed to."""
        # With no digests, it is never ours to remove.
        self._lock.skills[name] = LockRecord(self.inventory.provenance(name).source, {})
        if name in self.inventory.disabled:
            self._mirrors.remove(name)
        else:
            self._mirrors.update(name)

    def _leave_foreign_folder(self, name: str, skill: Skill | None) -> None:
        record = self._lock.skills.pop(name, None)
        if skill:
            self._report.notes.append(
                f"{INSTALLED}/{name} was not installed by manydoor, so it is left alone. Keep it with "
                f"`manydoor skills override {name}`, or move it away."
            )
        elif record and not (self._folder / name / MAIN).exists():
            self._mirrors.remove(name)

    def _settle_untrusted(self, skill: Skill, approval: Approval | None, discard_edits: bool) -> None:
        """Install only the revision that a person approved, and fetch nothing for a copy that is whole.

        Raises:
            Failure: The skill is not the revision that was read, or a copy that was asked for cannot be made.
        """
        name = skill.name
        revision = self._gateway.skills.revision(skill)
        record = self._lock.skills.get(name)
        present = self._edits.present(name)
        if approval:
            if not approval.covers(revision):
                raise Failure(
                    f"{name} has changed since you read it. Run `manydoor skills show {name}` again."
                )
            granted = approval.granted
        elif record and record.approved == revision and record.source == skill.source:
            if present == record.files and skill.remote:
                self._mirrors.update(name)
                return
            granted = record.granted
        else:
            self._await_approval(skill, record, discard_edits)
            return
        try:
            copy = guarded_copy_of(skill, self.inventory, granted)
        except Failure as failure:
            if approval or discard_edits:
                raise
            self._report.conflicts.append(f"{INSTALLED}/{name} cannot be restored. {failure.message}")
            return
        record = LockRecord(skill.source, copy.digests(), approved=revision, granted=granted)
        if self._install(skill, copy, record, discard_edits) and approval:
            self._report.notes.append(
                f"{name} comes from {skill.source}, which is untrusted, and is marked so."
            )
            self._report.notes.extend(copy.notes)

    def _await_approval(self, skill: Skill, record: LockRecord | None, discard_edits: bool) -> None:
        """Install nothing, and say how to approve the skill."""
        name = skill.name
        if record and discard_edits:
            self._remove(name, discard_edits)
        elif record:
            self._edits.protect(name, {}, discard_edits=False)  # Only to report any edits.
        if record is None or discard_edits:
            state = "is not installed"
        elif record.approved:
            state = "has changed since it was approved"
        else:
            state = "was installed with no mark of its origin, and with any permissions that it asks for"
        self._report.notes.append(
            f"{name} of {skill.source} is untrusted, and {state}. "
            f"Read it with `manydoor skills show {name}`, "
            f"then install it with `manydoor skills enable {name}`."
        )

    def _install(self, skill: Skill, copy: Copy, record: LockRecord, discard_edits: bool) -> bool:
        """Put the copy in place and mirror it. Return False if edits stand in the way."""
        name, target = skill.name, self._folder / skill.name
        present = self._edits.present(name)
        if present != record.files and not self._edits.protect(name, record.files, discard_edits):
            return False
        record = record._replace(origin=self.inventory.provenance(name).origin)
        self._lock.skills[name] = record
        changed = present != record.files or modes_differ(copy, target)
        if changed:
            self._journal.add(name, record)
            verb = "install" if present is None else "update"
            self._space.put(verb, target, partial(write, copy))
        self._mirrors.update(name, skill.folder, changed)
        return True

    def _remove(self, name: str, discard_edits: bool) -> None:
        if not self._edits.protect(name, {}, discard_edits):
            if name in self.inventory.disabled:
                self._mirrors.remove(name)
            return
        self._mirrors.remove(name)
        if os.path.lexists(self._folder / name):
            self._space.remove(self._folder / name)
        self._lock.skills.pop(name, None)

    def _needs_approval(self, skill: Skill) -> bool:
        """A generated skill does not: Manydoor wrote it, and it marks what it quotes from outside."""
        return skill.untrusted and not self.inventory.provenance(skill.name).is_generated

    def _is_its_own_source(self, name: str) -> bool:
        folder = self.inventory.provenance(name).folder if name in self.inventory else None
        if folder is None:
            return False
        return os.path.realpath(folder) == os.path.realpath(self._folder / name)

    def _is_out_of_reach(self, name: str, record: LockRecord, skill: Skill | None) -> bool:
        """Whether the skill seems to have left or changed only because something is broken for now."""
        if name in self.inventory.disabled:
            return False
        # A generated skill may be short of tools, or stand in for the skills, of a source that is broken.
        if skill and skill.source == record.source and not self.inventory.provenance(name).is_generated:
            return False
        if name in self.inventory.skipped or record.source in self.inventory.unreachable:
            return True
        return not record.is_from_project and is_broken(record.source, self.inventory.plugins)


def is_broken(plugin: str, plugins: Sequence[PluginInfo]) -> bool:
    """Whether a plugin has a fault that may pass, as opposed to being sound, disabled or uninstalled."""
    for info in plugins:
        if info.name == plugin and info.enabled:
            return bool(info.problems)
    # A file that failed to load is listed under its path, and may be the one that holds the plugin.
    return any(info.problems and info.name == info.origin for info in plugins)
