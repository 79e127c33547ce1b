"""Reads a session's lists of tools, prompts and resources."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import mcp_types as mcp
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

_MOST_PAGES = 1000
_SKILLS_EXTENSION = "io.modelcontextprotocol/skills"
_SKILL_SCHEME = "skill://"
_SKILL_FILE = "SKILL.md"
_SKILLS_LIST_SECONDS = 10
_SESSION_ERRORS = (ConnectionClosedError, SessionNotFoundError)

_log = logging.getLogger("manydoor")


@dataclass(eq=False)
class Lists:
    """What a session offers: tools and prompts by name, and resources by URI or template."""

    tools: dict[str, mcp.Tool]
    prompts: dict[str, mcp.Prompt]
    resources: dict[str, mcp.Resource | mcp.ResourceTemplate]
    offers_resources: bool

    def has_same_entries(self, other: "Lists") -> bool:
        """Compare by content. `==` compares by identity, so that lists can be the keys of a dict."""
        return vars(self) == vars(other)


async def read_lists(mount: str, client: Client) -> Lists:
    """Read all of a session's lists. Raises `MCPError` or `ValueError` if its tools cannot be listed."""
    offers = client.server_capabilities
    tools, prompts, resources = await asyncio.gather(
        _read_list(mount, client, "tools", offers.tools),
        _read_list(mount, client, "prompts", offers.prompts),
        read_resources(mount, client),
    )
    return Lists(
        {tool.name: tool for tool in tools},
        {prompt.name: prompt for prompt in prompts},
        resources,
        offers_resources=offers.resources is not None,
    )


async def read_resources(mount: str, client: Client) -> dict[str, mcp.Resource | mcp.ResourceTemplate]:
    """Read a session's resources and templates. A list that cannot be read is left out, with a warning."""
    offer = client.server_capabilities.resources
    fixed, templates = await asyncio.gather(
        _read_list(mount, client, "resources", offer), _read_list(mount, client, "resource_templates", offer)
    )
    if has_skills(client):
        fixed = await _without_skill_files(mount, client, fixed)
    by_uri = {resource.uri: resource for resource in fixed}
    return by_uri | {template.uri_template: template for template in templates}


def has_skills(client: Client) -> bool:
    """Whether the server has the Skills extension."""
    return _SKILLS_EXTENSION in (client.server_capabilities.extensions or {})


async def _without_skill_files(
    mount: str, client: Client, resources: list[mcp.Resource]
) -> list[mcp.Resource]:
    """Leave out the files of listed skills, which are served as a skill, verified, or not at all."""
    uris = [resource.uri for resource in resources]
    may_hold_skills = any(uri.startswith(_SKILL_SCHEME) or uri.endswith(f"/{_SKILL_FILE}") for uri in uris)
    if not may_hold_skills:
        return resources
    try:
        async with asyncio.timeout(_SKILLS_LIST_SECONDS):
            hidden = await _skill_folders(client)
    except _SESSION_ERRORS:
        raise
    except (MCPError, ValueError, TimeoutError):
        _log.warning(
            "%s: its skills cannot be listed, so its %s resources are left out.", mount, _SKILL_SCHEME
        )
        hidden = (_SKILL_SCHEME,)
    return [resource for resource in resources if not resource.uri.startswith(hidden)]


async def _skill_folders(client: Client) -> tuple[str, ...]:
    """The URI of each listed skill's folder. The SDK's own listing would leave out the invalid skills."""
    from manydoor_mounts._sdk import Method

    class SkillsPage(mcp.PaginatedResult):
        """A page of entries that have not been checked."""

        skills: list[dict[str, Any]]

    method = Method("skills/list", mcp.PaginatedRequestParams, SkillsPage)

    async def list_skills(cursor: str | None) -> SkillsPage:
        return await client.request(method, mcp.PaginatedRequestParams(cursor=cursor))

    uris = [str(skill.get("uri")) for skill in await _all_pages(list_skills, "skills")]
    return tuple(uri.removesuffix(_SKILL_FILE) for uri in uris if uri.endswith(f"/{_SKILL_FILE}"))


async def _read_list(mount: str, client: Client, field: str, offer: object) -> list[Any]:
    if not offer:
        return []
    try:
        return await _all_pages(getattr(client, f"list_{field}"), field)
    except (MCPError, ValueError) as error:
        if field == "tools" or isinstance(error, _SESSION_ERRORS):
            raise
        has_no_such_list = isinstance(error, MCPError) and error.code == mcp.METHOD_NOT_FOUND
        if not has_no_such_list:
            _log.warning("%s: its %s are left out: %s", mount, field, error)
        return []


async def _all_pages(read_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Follow the pages of one list, until a cursor is missing or comes round again.

    Raises:
        ValueError: It has too many pages.
    """
    entries = []
    cursor = None
    used_cursors: set[str | None] = set()
    while cursor not in used_cursors:
        if len(used_cursors) == _MOST_PAGES:
            raise ValueError(f"its list of {field} has over {_MOST_PAGES} pages")
        used_cursors.add(cursor)
        page = await read_page(cursor=cursor)
        entries += getattr(page, field)
        cursor = page.next_cursor
    return entries
