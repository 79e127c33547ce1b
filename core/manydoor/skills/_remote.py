"""Skills that live on a server, whose entries are listed at once and whose files are fetched on demand."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from manydoor.skills._files import MAIN, SkillFile, text_digest, uri_of


class RemoteSkill(NamedTuple):
    """A server's entry for one skill."""

    uri: str
    """The server's own URI for the SKILL.md."""
    frontmatter: dict[str, Any]
    files: Mapping[str, SkillFile]
    """By path within the skill, each with the server's own URI."""


class RemoteListing(NamedTuple):
    """What a server is known to offer."""

    skills: tuple[RemoteSkill, ...] = ()
    refused: tuple[str, ...] = ()
    """A sentence for each skill that is left out."""
    failure: str | None = None
    """Why the server could not be asked, if so."""


class RemoteSkills(Protocol):
    """A server's skills, which a mount has as its `skills` in place of a folder. The methods block."""

    def listing(self, *, refresh: bool = False) -> RemoteListing:
        """The entries that are held, asking the server the first time and on `refresh`. Never raises."""

    def look_up(self, uri: str) -> bool:
        """Ask for one entry, listed or not, and hold it. False if there is none; may raise `Failure`."""

    def fetch(self, skill: RemoteSkill, path: str) -> bytes:
        """The bytes of one file. Raises `Failure` unless they can be had and match the entry."""


class RemoteFiles:
    """The files of one remote skill. All but `read` answer from its entry."""

    def __init__(self, server: RemoteSkills, skill: RemoteSkill) -> None:
        self._server = server
        self._skill = skill

    def paths(self) -> list[str]:
        return [MAIN, *sorted(self._skill.files.keys() - {MAIN})]

    def omissions(self) -> dict[str, str]:
        return {}

    def manifest(self, address: str) -> list[SkillFile]:
        return [self._skill.files[path]._replace(uri=uri_of(address, path)) for path in self.paths()]

    def revision(self) -> str:
        pairs = sorted((file.uri, file.digest) for file in self._skill.files.values())
        return text_digest(json.dumps(pairs).encode())

    def size(self, path: str) -> int | None:
        file = self._skill.files.get(path)
        return file.size if file else None

    def read(self, path: str) -> bytes:
        return self._server.fetch(self._skill, path)

    def is_executable(self, path: str) -> bool:
        return False  # MCP carries no file modes.
