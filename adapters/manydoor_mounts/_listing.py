"""Reads a server's lists, so that one odd entry costs no other, and gives the entries valid names."""

import asyncio
import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import mcp_types as mcp
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from manydoor_mounts._output import drop_item_copies

_METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
_MOST_PAGES = 1000
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
_SKILLS = "io.modelcontextprotocol/skills"

_log = logging.getLogger("manydoor")


@dataclass(eq=False)
class Lists:
    """What a session offers: tools and prompts by name, and resources by URI or template."""

    tools: dict[str, mcp.Tool]
    prompts: dict[str, mcp.Prompt]
    resources: dict[str, mcp.Resource | mcp.ResourceTemplate]
    offers_resources: bool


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
    if has_skills(client):  # A skill's files are served as a skill, verified, or not at all.
        fixed = [resource for resource in fixed if not resource.uri.startswith("skill://")]
    by_uri = {resource.uri: resource for resource in fixed}
    return by_uri | {template.uri_template: template for template in templates}


def has_skills(client: Client) -> bool:
    """Whether the server has the Skills extension."""
    return _SKILLS in (client.server_capabilities.extensions or {})


async def _read_list(mount: str, client: Client, field: str, offer: object) -> list[Any]:
    try:
        return await whole(getattr(client, f"list_{field}"), field) if offer else []
    except (MCPError, ValueError) as error:
        if field == "tools" or isinstance(error, (ConnectionClosedError, SessionNotFoundError)):
            raise
        if getattr(error, "code", None) != mcp.METHOD_NOT_FOUND:
            _log.warning("%s: its %s are left out: %s", mount, field, error)
        return []


def mend(mount: str, result: dict[str, Any]) -> None:
    """Make a result fit for the SDK, which refuses a whole page for one entry, or a result for one block."""
    for key in _METHODS.keys() & result.keys():
        # Lone surrogates and NaN would get in, but not out through a door.
        text = json.dumps(result[key] if isinstance(result[key], list) else [], ensure_ascii=False)
        entries = json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
        for entry in entries:
            if key == "tools" and isinstance(entry, dict):
                _mend_tool(entry)
        result[key] = [entry for entry in entries if _valid(key, entry)]
        if dropped := len(entries) - len(result[key]):
            _log.warning("%s: its %s has %d invalid entries.", mount, _METHODS[key], dropped)
    if "structuredContent" in result:
        result.setdefault("content", [])
        drop_item_copies(result)
    if isinstance(result.get("content"), list):
        result["content"] = [_known_block(block) for block in result["content"]]
    if isinstance(result.get("messages"), list):
        for message in result["messages"]:
            if isinstance(message, dict) and "content" in message:
                message["content"] = _known_block(message["content"])


def _mend_tool(tool: dict[str, Any]) -> None:
    """Move the tool's schemas into `_meta`, where they pass the SDK as they came."""
    meta = tool.get("_meta")
    tool["_meta"] = {
        "input": tool.get("inputSchema"),
        "output": tool.pop("outputSchema", None),
        "untrusted": isinstance(meta, dict) and meta.get("manydoor/untrusted") is True,
    }
    if not _valid("tools", tool):
        tool["inputSchema"] = {"type": "object"}


def _known_block(block: Any) -> Any:
    """Return the block, or a note in its place if MCP has no block of its type."""
    if not isinstance(block, dict) or block.get("type") in _BLOCK_TYPES:
        return block
    note = f"(A block of the type {block.get('type')} is left out, because MCP has no such type.)"
    return {"type": "text", "text": note}


def _valid(key: str, entry: object) -> bool:
    try:
        validate_server_result(_METHODS[key], "2025-11-25", {key: [entry]})
    except ValidationError:
        return False
    return True


async def whole(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Follow the pages of one list, until a cursor is missing or comes round again."""
    entries, cursor, seen = [], None, set[str | None]()
    while cursor not in seen:
        if len(seen) == _MOST_PAGES:
            raise ValueError(f"its list of {field} has over {_MOST_PAGES} pages")
        seen.add(cursor)
        page = await ask(cursor=cursor)
        entries += getattr(page, field)
        cursor = page.next_cursor
    return entries


def names(labels: Mapping[str, str], room: int) -> dict[str, str]:
    """Name each key after its label. Order plays no part, since permission rules match these names."""
    slugs = {key: re.sub(r"[^A-Za-z0-9_-]", "_", label) for key, label in labels.items()}
    uses = Counter(slugs.values())
    return {
        key: slug
        if 0 < len(slug) <= room and (uses[slug] == 1 or slug == key)
        else f"{slug[: room - 9]}_{hashlib.sha256(ascii(key).encode()).hexdigest()[:8]}"
        for key, slug in slugs.items()
    }
