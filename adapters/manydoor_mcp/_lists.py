"""The methods that list tools, prompts, resources and templates, a page at a time."""

from operator import attrgetter

from mcp_types import PaginatedRequestParams

from manydoor import Caller, Gateway, Spec
from manydoor.doors import Kind
from manydoor_mcp._entries import page, prompt_entry, resource_entry, tool_entry
from manydoor_mcp._requests import RequestContext, caller_of
from manydoor_mcp._results import UNCACHED, Json
from manydoor_mcp._skills import SCHEME, Skills

_NAME = attrgetter("name")


class Lists:
    """Lists what the caller may use. Each method raises `Failure` for a cursor that it did not give."""

    def __init__(self, gateway: Gateway, skills: Skills) -> None:
        self._gateway = gateway
        self._skills = skills

    async def tools(self, ctx: RequestContext, params: PaginatedRequestParams) -> Json:
        """The plugins' tools, and those that give skills to a client without the Skills extension."""
        return page("tools", await self._specs(ctx, "tool"), params.cursor, _NAME, tool_entry)

    async def prompts(self, ctx: RequestContext, params: PaginatedRequestParams) -> Json:
        """The plugins' prompts."""
        return page("prompts", await self._specs(ctx, "prompt"), params.cursor, _NAME, prompt_entry)

    async def templates(self, ctx: RequestContext, params: PaginatedRequestParams) -> Json:
        """The resources whose URIs have variables."""
        templates = [spec for spec in await self._specs(ctx, "resource") if spec.is_template]
        return page("resourceTemplates", templates, params.cursor, _NAME, resource_entry)

    async def resources(self, ctx: RequestContext, params: PaginatedRequestParams) -> Json:
        """The resources with fixed URIs, and after them each skill's SKILL.md."""
        if params.cursor and params.cursor.startswith(SCHEME):
            skills_cursor = params.cursor
            result: Json = UNCACHED | {"resources": []}
        else:
            skills_cursor = None
            fixed = [spec for spec in await self._specs(ctx, "resource") if not spec.is_template]
            result = page("resources", fixed, params.cursor, _NAME, resource_entry)
        if "nextCursor" not in result:
            skills, result["nextCursor"] = await self._skills.as_resources(caller_of(ctx), skills_cursor)
            result["resources"] += skills
        return result

    async def _specs(self, ctx: RequestContext, kind: Kind) -> list[Spec]:
        specs = await self._gateway.app.in_thread(self._offered_to, caller_of(ctx))
        return [spec for spec in specs if spec.kind == kind]

    def _offered_to(self, caller: Caller) -> list[Spec]:
        from manydoor.skills import TOOLS  # Only a list needs it, so a call does not import it.

        skill_tools = [spec for spec in TOOLS if self._gateway.allows(spec.name, caller)]
        return self._gateway.served(caller) + skill_tools
