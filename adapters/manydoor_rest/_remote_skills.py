"""The server's skills, as a `Library`."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from manydoor import Caller
from manydoor.doors import Unknown
from manydoor.skills import Child, Document, Page, Skill, SkillFile
from manydoor_rest._reading import Json

Get = Callable[[str, str | None, Mapping[str, str], Callable[[Json], Any]], Any]

_SCHEME = "skill://"
_MAIN = "SKILL.md"
_TOKENS_OWNER = Caller()


class RemoteLibrary:
    """`Library` documents its methods. The token says who calls, so a `caller` is passed over.

    A skill's manifest comes with each of its files, and is kept until the next of them is read.
    """

    def __init__(self, get: Get) -> None:
        self._get = get
        self._details: dict[str, tuple[Skill, list[SkillFile], str]] = {}

    def listing(self, caller: Caller = _TOKENS_OWNER) -> tuple[list[Skill], list[str]]:
        """Every skill. The warnings about them stay in the server's log."""
        return self._list({}), []

    def page(
        self, caller: Caller = _TOKENS_OWNER, cursor: str | None = None, *, valid_only: bool = False
    ) -> Page:
        """Every skill, as one page."""
        return Page(self._list({}), None)

    def search(self, words: str, caller: Caller = _TOKENS_OWNER, limit: int = 10) -> list[Skill]:
        """The best matches."""
        return self._list({"query": words, "limit": str(limit)})

    def get(self, skill: str, caller: Caller = _TOKENS_OWNER) -> Skill:
        """One skill, by its name or URI."""
        found, _, _ = self._details_of(skill)
        return found

    def read(self, skill: str, caller: Caller = _TOKENS_OWNER, path: str | None = None) -> Document:
        """One file."""
        document: Document = self._get("skills", skill, {"file": path} if path else {}, self._take_document)
        return document

    def directory(self, uri: str, caller: Caller = _TOKENS_OWNER) -> list[Child]:
        """The direct children of a folder. Only folders have a `mime_type`.

        Raises:
            Unknown: No skill has that folder.
        """
        children = {}
        for skill in self._list({}):
            if f"{uri}/".startswith(f"{_SCHEME}{skill.address}/"):
                inside = [file.uri for file in self.manifest(skill) if file.uri.startswith(f"{uri}/")]
                for file_uri in inside:
                    name, slash, _ = file_uri.removeprefix(f"{uri}/").partition("/")
                    children[name] = Child(
                        unquote(name), f"{uri}/{name}", "inode/directory" if slash else None
                    )
        if not children:
            raise Unknown(f"There is no folder at {uri}.")
        return list(children.values())

    def manifest(self, skill: Skill, *, log_omissions: bool = True) -> list[SkillFile]:
        """Every file with its digest and size."""
        _, files, _ = self._details_of(skill.name)
        return files

    def paths(self, skill: Skill) -> list[str]:
        """The path of each file, SKILL.md first."""
        return [file.path for file in self.manifest(skill)]

    def omissions(self, skill: Skill) -> list[str]:
        """None: they name the server's paths, and stay in its log."""
        return []

    def revision(self, skill: Skill) -> str:
        """One digest of all the files of an untrusted skill. It is empty for any other."""
        _, _, revision = self._details_of(skill.name)
        return revision

    def _list(self, query: Mapping[str, str]) -> list[Skill]:
        skills: list[Skill] = self._get("skills", None, query, _skills_in)
        return skills

    def _details_of(self, skill: str) -> tuple[Skill, list[SkillFile], str]:
        return self._details.get(skill) or self._details[self.read(skill).skill]

    def _take_document(self, shown: Json) -> Document:
        files = [SkillFile(*(row[key] for key in SkillFile._fields)) for row in shown["files"]]
        skill = _skill_of(shown, files[0].uri)
        self._details[skill.name] = (skill, files, shown.get("revision", ""))
        data = shown["text"].encode() if "text" in shown else b64decode(shown["data"])
        return Document(shown["uri"], data, shown["mime_type"], skill.untrusted, skill.name, skill.source)


def _skills_in(listing: Json) -> list[Skill]:
    return [_skill_of(summary, summary["uri"]) for summary in listing["skills"]]


def _skill_of(summary: Json, main_uri: str) -> Skill:
    return Skill(
        summary["name"],
        summary["source"],
        summary["description"],
        frontmatter={"name": summary["name"], "description": summary["description"]},
        content=None,
        folder=None,
        untrusted=summary.get("untrusted", False),
        warnings=(),
        address=unquote(main_uri.removeprefix(_SCHEME).removesuffix(f"/{_MAIN}")),
        remote=None,
    )
