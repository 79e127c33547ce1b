"""What a mount tells of its server's skills: entries that are listed at once, and files fetched on demand."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol


class SkillFile(NamedTuple):
    """One row of a skill's manifest."""

    path: str
    """Within the skill, with `/` between its parts."""
    uri: str
    digest: str
    """`sha256:` and 64 hex digits."""
    size: int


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
