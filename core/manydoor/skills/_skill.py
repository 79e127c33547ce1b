"""One skill: what its SKILL.md says, and which rules of the format it breaks."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from manydoor._model.remote_skills import RemoteSkill
from manydoor.skills._files import MAIN, uri_of

LONGEST_NAME = 64
_VALID_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LONGEST_TEXTS = {"description": 1024, "compatibility": 500}


class Skill(NamedTuple):
    """One skill that loads, as plain data. A `Library` lists and reads its files."""

    name: str
    """Unique in the project: the name of its folder, or a qualified name such as `crm-billing-refunds`."""
    source: str
    """Its plugin or mount, or `project`."""
    description: str
    frontmatter: dict[str, Any]
    """The whole YAML header, as JSON data."""
    content: bytes | None
    """The SKILL.md that `frontmatter` was read from. None for a mounted skill: nothing of it is fetched."""
    folder: str | None
    """An absolute path; None for a generated or mounted skill."""
    untrusted: bool
    warnings: tuple[str, ...]
    """The rules that it breaks, with file and line. They name local paths, so log but do not send them."""
    address: str
    """What stands between `skill://` and the path of a file."""
    remote: RemoteSkill | None
    """Its server's entry, if it is mounted."""

    @property
    def valid(self) -> bool:
        """Whether MCP's Skills extension can carry it. If not, it still works in every other way."""
        return not self.warnings

    @property
    def uri(self) -> str:
        """The URI of its SKILL.md."""
        return uri_of(self.address, MAIN)

    def to_json(self) -> dict[str, Any]:
        """The public form, for lists and search results."""
        summary = {"name": self.name, "description": self.description, "source": self.source, "uri": self.uri}
        return summary | {"untrusted": True} if self.untrusted else summary


class Flaw(NamedTuple):
    """What is wrong at one line of a SKILL.md, and how to fix it."""

    line: int
    text: str

    def located(self, file: str) -> str:
        """The sentence `FILE:LINE: TEXT.`"""
        return f"{file}:{self.line}: {self.text}."


class Header(NamedTuple):
    """A header that could be read. One with no flaws reads the same in every conforming client."""

    fields: dict[str, Any]
    lines: dict[str, int]
    """The line of each top-level key."""
    flaws: list[Flaw]


class Unusable(ValueError):
    """A SKILL.md that not even a lenient reader can load."""

    def __init__(self, line: int, text: str) -> None:
        self.flaw = Flaw(line, text)


def broken_rules(name: str, fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each field that breaks the Agent Skills format, and how to fix it. `name` is the folder's."""
    if len(name) > LONGEST_NAME or not _VALID_NAME.fullmatch(name):
        yield (
            "name",
            f"name the skill and its folder with up to {LONGEST_NAME} of a-z, 0-9 and single hyphens",
        )
    elif fields.get("name") != name:
        yield "name", f'the name {fields.get("name", "")!r} is unlike its folder; write `name: "{name}"`'

    for key, longest in _LONGEST_TEXTS.items():
        if key not in fields:
            continue
        text = fields[key]
        if not isinstance(text, str) or not text:
            yield key, f"{key} must be text; put it in quotes"
        elif len(text) > longest:
            yield key, f"{key} has {len(text)} characters; shorten it to {longest}"

    for key in ("license", "allowed-tools"):
        if not isinstance(fields.get(key, ""), str):
            yield key, f"{key} must be one string"

    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict) or not all(isinstance(text, str) for text in metadata.values()):
        yield "metadata", "metadata must map names to text; put numbers and booleans in quotes"
