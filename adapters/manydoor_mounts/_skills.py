"""A mounted server's skills. Listing fetches no file, and each file is verified whenever it is read."""

import asyncio
import json
import posixpath
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote

import mcp_types as mcp
from mcp import Client, MCPError

from manydoor import Failure
from manydoor.doors import Host, fence
from manydoor.skills import RemoteListing, RemoteSkill, SkillFile
from manydoor_mounts._file_cache import FileCache
from manydoor_mounts._sdk import (
    MAX_RESOURCES_PER_SKILL,
    MAX_TOTAL_SIZE,
    Skill,
    SkillsClient,
    SkillVerificationError,
    verify_file,
)

T = TypeVar("T")
Use = Callable[[Callable[[Client], Awaitable[Any]]], Awaitable[Any]]

_REQUEST_SECONDS = 60
_MOST_UNLISTED = 1000


class MountedSkills:
    """The `RemoteSkills` of one mount.

    Args:
        name: The mount's name.
        app: Whose event loop makes the requests.
        use: Runs a function of the mount's client, connecting if need be.
    """

    def __init__(self, name: str, app: Host, use: Use) -> None:
        self._name = name
        self._app = app
        self._use = use
        self._cache = FileCache(name)
        self._lock = threading.Lock()
        self._listed: dict[str, Skill] = {}
        self._unlisted: dict[str, Skill] = {}
        self._failure: str | None = None
        self._listing: RemoteListing | None = None

    def listing(self, *, refresh: bool = False) -> RemoteListing:
        """The entries that are held, asking the server the first time and on `refresh`."""
        if self._listing is not None and not refresh:
            return self._listing
        try:
            listed = self._ask(lambda skills: skills.list_skills()).skills
        except Failure as error:
            with self._lock:  # The entries that are held still serve to verify files.
                self._failure = f"{self._name}: its skills cannot be listed. {error.message}"
                return self._publish()
        with self._lock:
            self._listed = {skill.uri: skill for skill in listed}
            self._failure = None
            return self._publish()

    def look_up(self, uri: str) -> bool:
        """Ask for one entry, listed or not, and hold it. False if there is none; may raise `Failure`."""

        async def get(skills: SkillsClient) -> Skill | None:
            try:
                return (await skills.get_skill(uri)).skill
            except MCPError as error:
                if error.code in (mcp.INVALID_PARAMS, mcp.METHOD_NOT_FOUND):
                    return None
                raise

        skill = self._ask(get)
        with self._lock:
            if skill is None:
                self._unlisted.pop(uri, None)
            elif uri in self._listed:
                self._listed[uri] = skill
            else:
                self._unlisted[uri] = skill
                if len(self._unlisted) > _MOST_UNLISTED:
                    oldest = next(iter(self._unlisted))
                    del self._unlisted[oldest]
            self._publish()
        return skill is not None

    def fetch(self, skill: RemoteSkill, path: str) -> bytes:
        """The bytes of one file, cached or fetched.

        Raises:
            Failure: They cannot be had, or do not match the entry.
        """
        file = skill.files[path]
        resources = [listed._asdict() for listed in skill.files.values()]
        entry = Skill.model_validate(
            {"uri": skill.uri, "frontmatter": skill.frontmatter, "resources": resources}
        )
        with suppress(OSError, SkillVerificationError):
            cached = self._cache.read(file)
            verify_file(entry, file.uri, cached)  # Anything that the user runs can write to the cache.
            return cached
        try:
            data = self._ask(lambda skills: skills.read_file(entry, file.uri)).content
        except Failure:
            if self._has_changed(skill):
                message = f"The skill has changed on {self._name}. Read it again, from its SKILL.md."
                raise Failure(message, "unavailable") from None
            raise
        self._cache.write(file, data)
        return data

    def _has_changed(self, skill: RemoteSkill) -> bool:
        with suppress(Failure):
            self.look_up(skill.uri)
        return skill not in self.listing().skills

    def _publish(self) -> RemoteListing:
        skills, refused = [], []
        for uri, skill in sorted((self._unlisted | self._listed).items()):
            try:
                skills.append(_accepted(skill))
            except ValueError as reason:
                refused.append(f"{self._name}: the skill {uri!r} is left out: {reason}.")
        listing = RemoteListing(tuple(skills), tuple(refused), self._failure)
        if listing != self._listing:  # Keeping the old one lets the registry compare them by identity.
            self._listing = listing
        return self._listing

    def _ask(self, request: Callable[[SkillsClient], Awaitable[T]]) -> T:
        asking: Awaitable[T] = self._use(lambda client: request(SkillsClient(client)))
        try:
            return self._app.wait(asyncio.wait_for(asking, _REQUEST_SECONDS))
        except TimeoutError:
            raise Failure(
                f"The mount {self._name} gave no answer in {_REQUEST_SECONDS} s.", "timeout"
            ) from None
        except (MCPError, ValueError, OSError) as error:
            message = f"The mount {self._name} gave no answer that can be used.\n{fence(str(error))}"
            raise Failure(message, "unavailable") from None


def _accepted(skill: Skill) -> RemoteSkill:
    """A server's entry in the core's terms.

    Raises:
        ValueError: With the reason, if Manydoor does not carry the skill.
    """
    if skill.resources == "dynamic":
        raise ValueError("it has no digests")
    total_size = sum(file.size for file in skill.resources)
    if len(skill.resources) > MAX_RESOURCES_PER_SKILL or total_size > MAX_TOTAL_SIZE:
        raise ValueError("it has over 512 files or 16 MiB")
    # NaN and lone surrogates would get in, but not out through a door.
    json.dumps(skill.frontmatter, ensure_ascii=False, allow_nan=False).encode()
    root = skill.uri.removesuffix("SKILL.md")
    files = {}
    for file in skill.resources:
        path = unquote(file.uri.removeprefix(root))
        files[path] = SkillFile(path, file.uri, file.digest, file.size)
    folders = {folder for path in files for folder in _folders_above(path)}
    if len(files) < len(skill.resources) or folders & files.keys():
        raise ValueError("it lists one path twice, or as both a file and a folder")
    return RemoteSkill(skill.uri, skill.frontmatter, files)


def _folders_above(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path).rstrip("/"):
        yield path
