"""The Skills extension, and skills as the resources that any client can read."""

from base64 import b64encode
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from mcp_types import PaginatedRequestParams

from manydoor import Caller, Gateway
from manydoor.doors import Unknown
from manydoor_mcp._entries import page
from manydoor_mcp._requests import RequestContext, caller_of, is_modern
from manydoor_mcp._results import UNCACHED, Json, trust_mark

if TYPE_CHECKING:
    from manydoor.skills import Child, Skill

EXTENSION = {"io.modelcontextprotocol/skills": {"directoryRead": True}}


class UriParams(PaginatedRequestParams):
    """The parameters of `skills/get` and `resources/directory/read`."""

    uri: str


class Skills:
    """Serves the gateway's skills. The library may block, so all work on it is done in a thread."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def list_skills(self, ctx: RequestContext, params: PaginatedRequestParams) -> Json:
        """A page of the skills that keep to the format. Raises `Failure` for a bad cursor."""
        return await self._answer(self._list_skills, ctx, params)

    async def get_skill(self, ctx: RequestContext, params: UriParams) -> Json:
        """One skill's entry. Raises `Failure` if it is missing, refused or breaks the format."""
        return await self._answer(self._get_skill, ctx, params)

    async def read_directory(self, ctx: RequestContext, params: UriParams) -> Json:
        """A page of what a skill's folder holds. Raises `Failure` if it is missing or refused."""
        return await self._answer(self._read_directory, ctx, params)

    async def read_file(self, caller: Caller, uri: str) -> Json:
        """A skill's file, as a result of `resources/read`. Raises `Failure` if it is missing or refused."""
        return await self._gateway.app.in_thread(self._read_file, caller, uri)

    async def _answer(self, work: Callable[[Caller, Any], Json], ctx: RequestContext, params: Any) -> Json:
        """Run a method of the extension, and fit its result to the era, as the SDK does for its own."""
        result = await self._gateway.app.in_thread(work, caller_of(ctx), params)
        if is_modern(ctx):
            return UNCACHED | result
        return {key: value for key, value in result.items() if key not in UNCACHED}

    def _list_skills(self, caller: Caller, params: PaginatedRequestParams) -> Json:
        skills, next_cursor = self._gateway.skills.page(caller, params.cursor, valid_only=True)
        result: Json = {"skills": [self._skill_entry(skill) for skill in skills]}
        if next_cursor:
            result["nextCursor"] = next_cursor
        return result

    def _get_skill(self, caller: Caller, params: UriParams) -> Json:
        skill = self._gateway.skills.get(params.uri, caller)
        if skill.uri != params.uri:
            raise Unknown(f"Ask for the skill by its URI, {skill.uri}.")
        if not skill.valid:
            raise Unknown(f"{skill.name} breaks the Agent Skills format. Read it with the tool skills_read.")
        return {"skill": self._skill_entry(skill)}

    def _read_directory(self, caller: Caller, params: UriParams) -> Json:
        children = self._gateway.skills.directory(params.uri, caller)
        return page("resources", children, params.cursor, attrgetter("uri"), _child_entry)

    def _read_file(self, caller: Caller, uri: str) -> Json:
        document = self._gateway.skills.read(uri, caller)
        contents = {"uri": uri, "mimeType": document.mime_type}
        text = document.text
        if text is None:
            contents["blob"] = b64encode(document.data).decode()
        else:
            contents["text"] = text  # Never fenced, since clients check these bytes against their digest.
        return UNCACHED | {"contents": [contents]} | trust_mark(document.untrusted)

    def _skill_entry(self, skill: "Skill") -> Json:
        files = [
            {"uri": file.uri, "digest": file.digest, "size": file.size}
            for file in self._gateway.skills.manifest(skill)
        ]
        entry = {"uri": skill.uri, "frontmatter": skill.frontmatter, "resources": files}
        return entry | trust_mark(skill.untrusted)


def _child_entry(child: "Child") -> Json:
    entry = {"uri": child.uri, "name": child.name}
    if child.mime_type:
        entry["mimeType"] = child.mime_type
    return entry
