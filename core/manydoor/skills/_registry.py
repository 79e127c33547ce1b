"""Gives each skill of a project a name and an address that no other has.

A skill in a folder goes by its own name where that is free. Otherwise, and always for a mounted skill, it
goes by its qualified name, which depends on no other skill: `crm-billing-refunds` for `billing/refunds` of
`crm`. A name that the lock records stays with its skill.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from manydoor._model.config import Config
from manydoor._model.spec import PluginInfo
from manydoor.skills._files import stamp
from manydoor.skills._lock import INSTALLED, LOCK, MIRRORED, PROJECT, Lock
from manydoor.skills._names import answers_to, qualified_name, with_hash
from manydoor.skills._sources import Entry, Scan, Source, own_name_in_uri, sources_of

# The dot keeps these addresses apart from the folders of any validly named skill.
SOURCE_PREFIX = "from."


class Registry:
    """The skills of a project, under no policy. Disabled ones are in it too.

    `Scan` describes `problems`, `omissions`, `unlisted` and `stamps`.
    """

    def __init__(self, root: Path, sources: list[Source], lock: Lock) -> None:
        scan = Scan(sources)
        self.problems = scan.problems
        self.omissions = scan.omissions
        self.unlisted = scan.unlisted
        self.stamps = scan.stamps
        self.entries: dict[str, Entry] = {}
        """Each skill by name, in order of name."""
        self.addresses: dict[str, str] = {}
        """The address of each skill whose address is not its name."""
        self.names_by_address: dict[str, str] = {}
        """The reverse of `addresses`."""
        self._lock = lock
        self._locked_names = {
            (record.source, record.origin): name for name, record in lock.skills.items() if record.origin
        }
        unnamed = self._give_own_names(scan.entries, _Copies(root, lock))
        self._give_qualified_names(unnamed)
        self._apply_overrides(root)
        self.entries = {name: self.entries[name] for name in sorted(self.entries)}
        self.disabled = self._find_disabled()
        """Each disabled skill's name, and the name by which the lock disables it."""

    def _give_own_names(self, entries: list[Entry], copies: "_Copies") -> list[Entry]:
        """Name the skills that can go by their own name, and return the others."""
        others = []
        seen_folders = set()
        has_copies = bool(self._lock.skills)
        if has_copies:
            entries = copies.originals_first(entries)
        for entry in entries:
            name = entry.own_name
            holder = self.entries.get(name)
            if has_copies and copies.is_copy(entry, name_taken=holder is not None):
                continue
            if entry.needs_qualified_name or self._is_locked_to_qualified_name(entry):
                others.append(entry)
            elif holder is None:
                self.entries[name] = entry
            else:
                seen_folders.add(_identity(holder))
                if _identity(entry) in seen_folders:  # Two settings or links lead to one folder.
                    continue
                seen_folders.add(_identity(entry))
                if self._keeps_installed_name(entry, holder):
                    self.entries[name] = entry
                    others.append(holder)
                else:
                    others.append(entry)
        return others

    def _is_locked_to_qualified_name(self, entry: Entry) -> bool:
        return bool(self._locked_names) and (entry.source.name, entry.origin) in self._locked_names

    def _keeps_installed_name(self, entry: Entry, holder: Entry) -> bool:
        """Whether `entry` is installed under its name, and `holder` is ahead of it only in the alphabet."""
        record = self._lock.skills.get(entry.own_name)
        if record is None or record.source != entry.source.name:
            return False
        same_trust = holder.source.untrusted == entry.source.untrusted
        return same_trust and holder.source.name not in (PROJECT, record.source)

    def _give_qualified_names(self, entries: list[Entry]) -> None:
        # The first pick goes to skills whose name the lock records, and the next to trusted ones.
        entries.sort(key=lambda entry: (not self._is_locked_to_qualified_name(entry), entry.source.untrusted))
        for entry in entries:
            name = next(name for name in self._candidate_names(entry) if name not in self.entries)
            address = f"{SOURCE_PREFIX}{entry.source.name}/{entry.path}"
            if address in self.names_by_address:
                address = f"{SOURCE_PREFIX}{entry.source.name}.{name}/{entry.path}"
            self.entries[name] = entry
            self.addresses[name] = address
            self.names_by_address[address] = name
            wanted = qualified_name(entry) if entry.remote else entry.own_name
            rival = self.entries.get(wanted, entry)
            if rival is not entry:
                self.problems.append(
                    f"{wanted} of {_describe(entry)} is offered as {name}: "
                    f"{_describe(rival)} has a skill of that name."
                )

    def _candidate_names(self, entry: Entry) -> Iterator[str]:
        """Yield names without end, the best first."""
        if locked := self._locked_names.get((entry.source.name, entry.origin)):
            yield locked
        # A lock need not give the origin of a mounted skill that is installed under its own name.
        record = self._lock.skills.get(entry.own_name)
        if record and record.source == entry.source.name and not record.origin:
            yield entry.own_name
        name = qualified_name(entry)
        while True:
            yield name
            name = with_hash(qualified_name(entry), f"{name} {entry.source.name} {entry.origin}")

    def _apply_overrides(self, root: Path) -> None:
        """Put the installed folder of each overridden skill in the place of its source's."""
        for name, record in self._lock.skills.items():
            if not record.overridden:
                continue
            own_name = own_name_in_uri(record.origin) or name
            if name in self.entries:
                source = self.entries[name].source
            else:
                source = Source(record.source, untrusted=bool(record.approved))
            folder = os.path.abspath(root / INSTALLED / name)
            self.entries[name] = Entry(source, own_name, folder, overridden=True)
            if name in self.addresses:
                address = self.addresses.pop(name)
                del self.names_by_address[address]

    def _find_disabled(self) -> dict[str, str]:
        """A skill stays disabled when the lock names it by another of its names."""
        disabled = {name: name for name in self._lock.disabled}
        unmatched = self._lock.disabled - self.entries.keys()
        if not unmatched:
            return disabled
        for name, entry in self.entries.items():
            for spelling in unmatched:
                if answers_to(entry, spelling):
                    disabled.setdefault(name, spelling)
        return disabled


def _identity(entry: Entry) -> tuple[str, str]:
    """What is equal for two entries that are one skill."""
    place = os.path.realpath(entry.folder) if entry.folder else entry.source.name
    return entry.own_name, place


def _describe(entry: Entry) -> str:
    place = entry.remote.uri if entry.remote else entry.folder
    return f"{entry.source.name} ({place or 'generated'})"


class _Copies:
    """A source may take in the folders that skills are installed to, and so meet the installed copies.

    Such a copy must not displace its original, nor pass for a skill of that source.
    """

    def __init__(self, root: Path, lock: Lock) -> None:
        self._records = lock.skills
        self._ranks: dict[str, int] = {}
        for rank, target in enumerate((MIRRORED, INSTALLED), start=1):
            self._ranks[os.path.abspath(root / target)] = rank
            self._ranks[os.path.realpath(root / target)] = rank

    def originals_first(self, entries: list[Entry]) -> list[Entry]:
        """The project's entries and then the others, each with those that may be copies last."""
        return sorted(entries, key=lambda entry: (entry.source.name != PROJECT, self._rank(entry)))

    def is_copy(self, entry: Entry, name_taken: bool) -> bool:
        """Whether an entry was put there by an install, and is not a source that happens to lie there."""
        if not self._rank(entry):
            return False
        record = self._records[entry.own_name]
        return name_taken or record.source != entry.source.name or bool(record.origin)

    def _rank(self, entry: Entry) -> int:
        """0 unless the entry lies where a recorded skill is mirrored (1) or installed (2)."""
        if entry.folder and entry.own_name in self._records:
            return self._ranks.get(os.path.dirname(entry.folder), 0)
        return 0


class RegistryCache:
    """Keeps a registry while the sources, the folders that hold skills and the lock are unchanged."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._guard = threading.Lock()
        self._sources: list[Source] = []
        self._registry: Registry | None = None

    def get(self, plugins: Sequence[PluginInfo], refresh: bool = False) -> Registry:
        """The current registry. `refresh` asks mounts again. Raises `Failure` if the lock is damaged."""
        sources = sources_of(self._config, plugins, refresh)
        with self._guard:
            if self._registry and sources == self._sources and _is_current(self._registry):
                return self._registry
            lock_file = self._config.root / LOCK
            lock_stamp = stamp(str(lock_file))
            registry = Registry(self._config.root, sources, Lock.read(lock_file))
            registry.stamps[str(lock_file)] = lock_stamp
            self._sources, self._registry = sources, registry
            return registry


def _is_current(registry: Registry) -> bool:
    return all(stamp(path) == recorded for path, recorded in registry.stamps.items())
