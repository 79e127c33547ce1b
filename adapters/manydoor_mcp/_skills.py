"""The Skills extension, and two tools that do its job for clients without it. Every method may block."""

from base64 import b64encode
from operator import attrgetter
from typing import TYPE_CHECKING

from mcp_types import PaginatedRequestParams

from manydoor import Caller, Gateway
from manydoor.doors import Unknown
from manydoor_mcp._listing import page
from manydoor_mcp._results import UNCACHED, Json, trust_mark

if TYPE_CHECKING:
    from manydoor.skills import Child, Skill

EXTENSION = {"io.modelcontextprotocol/skills": {"directoryRead": True}}
SCHEME = "skill://"


class UriParams(PaginatedRequestParams):
    uri: str


class Skills:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def entries(self, caller: Caller, params: PaginatedRequestParams) -> Json:
        skills, cursor = self._gateway.skills.page(caller, params.cursor, valid_only=True)
        return {"skills": [self._entry(one) for one in skills]} | ({"nextCursor": cursor} if cursor else {})

    def entry(self, caller: Caller, params: UriParams) -> Json:
        skill = self._gateway.skills.get(params.uri, caller)
        if skill.uri != params.uri:
            raise Unknown(f"Ask for the skill by its URI, {skill.uri}.")
        if not skill.valid:
            raise Unknown(f"{skill.name} breaks the Agent Skills format. Read it with the tool skills_read.")
        return {"skill": self._entry(skill)}

    def directory(self, caller: Caller, params: UriParams) -> Json:
        children = self._gateway.skills.directory(params.uri, caller)
        return page("resources", children, params.cursor, attrgetter("uri"), _child)

    def resources(self, caller: Caller, cursor: str | None) -> tuple[list[Json], str | None]:
        """A page of SKILL.md files for `resources/list`, and the next cursor, which starts with `SCHEME`."""
        skills, cursor = self._gateway.skills.page(caller, cursor and cursor.removeprefix(SCHEME))
        listed = [
            {"uri": one.uri, "name": one.name, "description": one.description, "mimeType": "text/markdown"}
            | trust_mark(one.untrusted)
            for one in skills
        ]
        return listed, cursor and SCHEME + cursor

    def read(self, caller: Caller, uri: str) -> Json:
        """Never fenced, since clients check these bytes against their digest."""
        document = self._gateway.skills.read(uri, caller)
        text = document.text
        body = {"blob": b64encode(document.data).decode()} if text is None else {"text": text}
        contents = [{"uri": uri, "mimeType": document.mime_type} | body]
        return UNCACHED | {"contents": contents} | trust_mark(document.untrusted)

    def _entry(self, skill: "Skill") -> Json:
        files = [
            {"uri": one.uri, "digest": one.digest, "size": one.size}
            for one in self._gateway.skills.manifest(skill)
        ]
        return {"uri": skill.uri, "frontmatter": skill.frontmatter, "resources": files} | trust_mark(
            skill.untrusted
        )


def _child(child: "Child") -> Json:
    return {"uri": child.uri, "name": child.name} | ({"mimeType": child.mime_type} if child.mime_type else {})
