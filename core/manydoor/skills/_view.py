"""The registry as one caller sees it at one moment: which skills are on offer, and loading them."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from manydoor._model.channel import Caller
from manydoor._model.errors import Failure, Unknown, suggest
from manydoor.skills._files import LONGEST_QUOTED, MAIN, SCHEME, split_uri, uri_of
from manydoor.skills._folder import FolderFiles, read_main
from manydoor.skills._frontmatter import parse
from manydoor.skills._generated import generate
from manydoor.skills._lock import Lock
from manydoor.skills._names import answers_to
from manydoor.skills._registry import SOURCE_PREFIX, Registry, RegistryCache
from manydoor.skills._skill import Flaw, Header, Skill, Unusable, broken_rules
from manydoor.skills._sources import own_name_in_uri, sources_of

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView

_MOST_BYTES = 16 * 1024 * 1024
_MOST_CHOICES = 20


class Holder(NamedTuple):
    """A skill whose folder holds a URI, and the path that the URI has in that skill."""

    name: str
    path: str


class SkillView:
    """The skills under one door's policy, for one caller.

    Making one raises `Failure` if it has to read the lock, and that is damaged.

    Args:
        door: The door whose plugins and policy count.
        caller: Who is asking.
        basis: A cache of the registry, or a lock to see the skills as they will be once it is written.
        refresh: Whether to ask mounts for their lists again.
    """

    def __init__(
        self, door: "DoorView", caller: Caller, basis: RegistryCache | Lock, refresh: bool = False
    ) -> None:
        self.plugins = {info.name: info for info in door.plugins(caller)}
        self.skipped: dict[str, str] = {}
        """Why each skill that was passed over does not load."""
        self._door = door
        self._config = door.services.config
        self._caller = caller
        self._basis = basis
        self.registry = self._load_registry(refresh)

    def refusal(self, name: str) -> str | None:
        """Why the policy keeps a skill of the registry from this caller, if it does."""
        entry = self.registry.entries[name]
        return self._door.policy.refusal(f"{entry.source.name}_{entry.own_name}", self._caller)

    def offered(self, names: Iterable[str] | None = None) -> Iterator[str]:
        """Those of `names`, or of all, that are neither disabled nor refused."""
        names = self.registry.entries if names is None else names
        return filter(self.is_offered, names)

    def is_offered(self, name: str) -> bool:
        """Whether a skill of the registry is neither disabled nor refused."""
        return name not in self.registry.disabled and not self.refusal(name)

    def usable(self, names: Iterable[str] | None = None) -> Iterator[Skill]:
        """The skills on offer that load. The others are noted in `skipped`."""
        for name in self.offered(names):
            if skill := self.load_or_skip(name):
                yield skill

    def load_or_skip(self, name: str) -> Skill | None:
        """The skill, or None if it does not load, which is noted in `skipped`."""
        try:
            return self.load(name)
        except Unusable as error:
            self.skipped[name] = f"{error.flaw.located(self.where(name))} The skill is skipped."
            return None

    def load(self, name: str) -> Skill:
        """Open a skill of the registry, be it on offer or not.

        Raises:
            Unusable: Its SKILL.md cannot be read, or has no usable header or no description.
        """
        entry = self.registry.entries[name]
        if entry.remote:
            content = None
            header = Header(entry.remote.frontmatter, {}, [])
        elif content := self.local_content(name):
            header = parse(content)
        else:
            raise Unusable(
                1, "the file is missing, empty, unreadable, over 16 MiB or a link out of its folder"
            )
        description = str(header.fields.get("description") or "").strip()
        if not description:
            raise Unusable(1, "add a `description:` that says what the skill does and when to use it")

        address = self.registry.addresses.get(name, name)
        folder_name = address.rpartition("/")[2]
        flaws = list(header.flaws)
        for key, advice in broken_rules(folder_name, header.fields):
            flaws.append(Flaw(header.lines.get(key, 1), advice))
        return Skill(
            name=name,
            source=entry.source.name,
            description=description,
            frontmatter=header.fields,
            content=content,
            folder=entry.folder,
            untrusted=entry.source.untrusted,
            warnings=tuple(flaw.located(self.where(name)) for flaw in flaws) if flaws else (),
            address=address,
            remote=entry.remote,
        )

    def read(self, skill: Skill, path: str) -> bytes:
        """The bytes of a file of a skill that this view loaded.

        Raises:
            Failure: The skill is mounted, and the file cannot be fetched and verified.
            OSError: A local file cannot be read.
        """
        server = self.registry.entries[skill.name].source.server
        if skill.remote and server:
            return server.fetch(skill.remote, path)
        return FolderFiles(skill).read(path)

    def where(self, name: str) -> str:
        """The place of a skill's SKILL.md, for a message."""
        folder = self.registry.entries[name].folder or name
        return os.path.join(folder, MAIN).removeprefix(f"{self._config.root}{os.sep}")

    def local_content(self, name: str) -> bytes:
        """The SKILL.md, or nothing if it cannot be served or would have to be fetched."""
        entry = self.registry.entries[name]
        if entry.is_generated:
            return generate(self.plugins[entry.source.name], self._config.command or "manydoor")
        try:
            return read_main(entry.folder, _MOST_BYTES) if entry.folder else b""
        except OSError:
            return b""

    def resolve(self, reference: str) -> str:
        """Return the name of the skill, be it disabled, that a name or the URI of a SKILL.md stands for.

        Raises:
            Failure: There is no such skill, the policy refuses it, or several answer to that name.
        """
        if reference.startswith(SCHEME):
            name, path = self.holders(reference)[0]
            if path not in ("", MAIN):
                raise self._unknown(reference)
        elif reference in self.registry.entries:
            name = reference
        elif ":/" in reference:  # MOUNT:URI, with the server's own URI.
            mount, _, uri = reference.partition(":")
            name = self._mounted(mount, uri) or self._by_other_name(reference)
        else:
            name = self._by_other_name(reference)
        if refusal := self.refusal(name):
            raise Failure(refusal, "permission_denied")
        return name

    def holders(self, uri: str) -> list[Holder]:
        """Each skill whose folder holds a `skill://` URI, innermost first.

        Raises:
            Unknown: The URI is malformed, or lies in no skill.
            Failure: It names a mount that does not answer.
        """
        segments = split_uri(uri)
        if segments is None:
            raise Unknown(
                f"Nothing is served at {uri[:LONGEST_QUOTED]}. A skill's URI is {SCHEME}NAME/{MAIN}."
            )
        first, path = segments[0], "/".join(segments[1:])
        if first in self.registry.entries:
            return [Holder(first, path)]
        if not first.startswith(SOURCE_PREFIX):
            return [Holder(self._by_other_name(first), path)]

        holders = []
        for address, name in self.registry.names_by_address.items():
            depth = address.count("/") + 1
            if "/".join(segments[:depth]) == address:
                holders.append(Holder(name, "/".join(segments[depth:])))
        if holders:
            return sorted(holders, key=lambda holder: len(holder.path))
        if unlisted := self._mounted(first.removeprefix(SOURCE_PREFIX), uri_of(path)):
            return [Holder(unlisted, MAIN)]
        raise self._unknown(uri)

    def look_up(self, mount: str, uri: str) -> None:
        """Ask a mount for a skill that it does not list. Raises `Failure` if the mount does not answer."""
        server = self.plugins[mount].skills if mount in self.plugins else None
        if server is None or isinstance(server, str) or not uri.endswith(f"/{MAIN}"):
            return
        own_name = own_name_in_uri(uri)
        if not self._door.policy.refusal(f"{mount}_{own_name}", self._caller):
            server.look_up(uri)

    def _mounted(self, mount: str, uri: str) -> str | None:
        """The name of the skill that a mount serves at its own `uri`, listed or not."""
        if name := self._listed(mount, uri):
            return name
        self.look_up(mount, uri)
        self.registry = self._load_registry(refresh=False)
        return self._listed(mount, uri)

    def _listed(self, mount: str, uri: str) -> str | None:
        for name, entry in self.registry.entries.items():
            if entry.remote and entry.source.name == mount and entry.remote.uri == uri:
                return name
        return None

    def _by_other_name(self, name: str) -> str:
        """Find a skill by its own name, its qualified name, or the name that its header declares.

        Raises:
            Unknown: No skill answers to the name, or several do.
        """
        matches = [key for key, entry in self.registry.entries.items() if answers_to(entry, name)]
        permitted = [key for key in matches if not self.refusal(key)]
        if len(permitted) > 1:
            choices = ", ".join(permitted[:_MOST_CHOICES])
            raise Unknown(f"Several skills are called {name}. Ask for one of these: {choices}.")
        if matches:
            return (permitted or matches)[0]
        # Parsing is slow, so only the files that contain the name are loaded.
        spelling = name.encode(errors="replace")
        candidates = (key for key in self.offered() if spelling and spelling in self.local_content(key))
        for skill in self.usable(candidates):
            if skill.frontmatter.get("name") == name:
                return skill.name
        raise self._unknown(name)

    def _unknown(self, name: str) -> Unknown:
        hint = suggest(name, self.offered()) or " List or search the skills to see which exist."
        may_reach = partial(self._door.policy.may_reach, self._caller)
        if unlisted := sorted(filter(may_reach, self.registry.unlisted)):
            hint += f" The skills of {', '.join(unlisted)} could not be listed."
        return Unknown(f"There is no skill called {name[:LONGEST_QUOTED]}.{hint}")

    def _load_registry(self, refresh: bool) -> Registry:
        plugins = list(self.plugins.values())
        if isinstance(self._basis, RegistryCache):
            return self._basis.get(plugins, refresh)
        return Registry(self._config.root, sources_of(self._config, plugins, refresh), self._basis)
