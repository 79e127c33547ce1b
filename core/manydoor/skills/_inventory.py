"""`Inventory`: what an installer may know of a project's skills."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from manydoor._model.channel import LOCAL
from manydoor._model.errors import Failure
from manydoor.skills._contents import files_of
from manydoor.skills._lock import Lock
from manydoor.skills._skill import Skill
from manydoor.skills._view import SkillView

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView


class Provenance(NamedTuple):
    """Where a skill comes from, which is known even if it does not load."""

    source: str
    """Its plugin or mount, or `project`."""
    origin: str
    """What to record as its `LockRecord.origin`."""
    folder: str | None
    """An absolute path; None for a generated or mounted skill."""
    is_generated: bool


class Inventory:
    """The skills of a project as they will be once `lock` is written. Make a new one after it changes.

    Making one asks each mount for its list. A mount that does not answer is noted in `unreachable`.

    Args:
        door: A `LocalGateway`, whose policy says which skills are on offer.
        lock: The project's lock, with any changes that are not written yet.
    """

    def __init__(self, door: "DoorView", lock: Lock) -> None:
        view = SkillView(door, LOCAL, lock, refresh=True)
        self.unreachable = set(view.registry.unlisted)
        """The sources whose skills could not be listed in full."""
        if self._look_up_unlisted(view, lock):
            view = SkillView(door, LOCAL, lock)
        self._view = view
        self.plugins = list(view.plugins.values())
        """Every plugin, with its problems."""
        self.notes = [*view.registry.problems, *view.registry.omissions]
        """A sentence for each clash of names, source that failed, and skill that is left out."""
        self.disabled = view.registry.disabled
        """Each disabled skill's name, and the name by which the lock disables it."""
        self.skipped = view.skipped
        """For each skill that `load` could not load, a sentence that says why."""

    def __contains__(self, name: str) -> bool:
        """Whether a source has a skill of that name, be it disabled, refused or broken."""
        return name in self._view.registry.entries

    def offered(self) -> list[str]:
        """The names of the skills that are neither disabled nor refused by the policy."""
        return list(self._view.offered())

    def is_offered(self, name: str) -> bool:
        """Whether `name` is one of `offered`."""
        return name in self and self._view.is_offered(name)

    def resolve(self, reference: str) -> str:
        """The name of the skill, be it disabled, that another of its names or its URI stands for.

        Raises:
            Unknown: There is no such skill, or several answer to that name.
            Failure: The policy refuses the skill, or its mount does not answer.
        """
        return self._view.resolve(reference)

    def provenance(self, name: str) -> Provenance:
        """Where a skill comes from. Raises `KeyError` unless it is in the inventory."""
        registry = self._view.registry
        entry = registry.entries[name]
        origin = entry.origin if name in registry.addresses else ""
        return Provenance(entry.source.name, origin, entry.folder, entry.is_generated)

    def load(self, name: str) -> Skill | None:
        """A skill, on offer or not, or None if it is broken. Raises `KeyError` as `provenance` does."""
        return self._view.load_or_skip(name)

    def read_files(self, skill: Skill) -> Iterator[tuple[str, bytes, bool]]:
        """Yield the path and bytes of each file of a skill that `load` gave, and whether it is executable.

        Raises:
            Failure: The skill is mounted, and a file cannot be fetched and verified.
            OSError: A local file cannot be read.
        """
        files = files_of(skill)
        for path in files.paths():
            yield path, self._view.read(skill, path), files.is_executable(path)

    def _look_up_unlisted(self, view: SkillView, lock: Lock) -> bool:
        """Ask for each installed skill that its source does not list, and say whether there are any.

        A server need not list all its skills, so absence from its list does not prove that one left.
        """
        entries = view.registry.entries
        unlisted = [record for name, record in lock.skills.items() if record.origin and name not in entries]
        for record in unlisted:
            if record.source in self.unreachable:
                continue
            try:
                view.look_up(record.source, record.origin)
            except Failure:
                self.unreachable.add(record.source)
        return bool(unlisted)
