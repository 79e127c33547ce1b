"""Makes a raw result fit for the SDK, which refuses a whole page for one entry, or a result for one block."""

import json
import logging
from typing import Any, NamedTuple

import mcp_types as mcp
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from manydoor_mounts._copies import drop_item_copies

# The field of a result that holds a list, and the method that returns it.
_LIST_METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
# In this revision a list needs no other field beside it.
_CHECKED_REVISION = "2025-11-25"

_log = logging.getLogger("manydoor")


class Original(NamedTuple):
    """What a server said of a tool, before the SDK could refuse or change it."""

    input_schema: Any
    output_schema: Any
    is_untrusted: bool
    """Whether another Manydoor marks the tool so."""
    ui: dict[str, Any]
    """What it says of the tool's view, as MCP Apps spells that."""


def repair(mount: str, result: dict[str, Any]) -> None:
    """Change `result` in place: leave out invalid entries, with a warning, and replace unknown blocks."""
    for field in _LIST_METHODS.keys() & result.keys():
        result[field] = _valid_entries(mount, field, result[field])
    if "structuredContent" in result:
        result.setdefault("content", [])
        drop_item_copies(result)
    if isinstance(result.get("task"), dict):  # The SDK knows no tasks of the handshake era.
        result.setdefault("content", [])
    if isinstance(result.get("content"), list):
        result["content"] = [_known_block(block) for block in result["content"]]
    if isinstance(result.get("messages"), list):
        for message in result["messages"]:
            if isinstance(message, dict) and "content" in message:
                message["content"] = _known_block(message["content"])


def original_of(tool: mcp.Tool) -> Original:
    """What `repair` set aside for a listed tool."""
    return Original(**(tool.meta or {}))


def _valid_entries(mount: str, field: str, listed: Any) -> list[Any]:
    if not isinstance(listed, list):
        return []
    # Lone surrogates and NaN would get in, but not out through a door.
    encoded = json.dumps(listed, ensure_ascii=False).encode(errors="replace")
    entries = json.loads(encoded, parse_constant=lambda _: None)
    if field == "tools":
        for entry in entries:
            if isinstance(entry, dict):
                _set_schemas_aside(entry)
    valid = [entry for entry in entries if _is_valid(field, entry)]
    if len(valid) < len(entries):
        _log.warning(
            "%s: its %s has %d invalid entries.", mount, _LIST_METHODS[field], len(entries) - len(valid)
        )
    return valid


def _set_schemas_aside(tool: dict[str, Any]) -> None:
    """Move the tool's schemas into `_meta`, where they pass the SDK as they came."""
    meta = _table(tool.get("_meta"))
    is_untrusted = meta.get("manydoor/untrusted") is True
    ui = {"resourceUri": meta.get("ui/resourceUri")} | _table(meta.get("ui"))  # The first is the older key.
    tool["_meta"] = Original(
        tool.get("inputSchema"), tool.pop("outputSchema", None), is_untrusted, ui
    )._asdict()
    if not _is_valid("tools", tool):
        tool["inputSchema"] = {"type": "object"}


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _known_block(block: Any) -> Any:
    """Return the block, or a note in its place if MCP has no block of its type."""
    if not isinstance(block, dict) or block.get("type") in _BLOCK_TYPES:
        return block
    note = f"(A block of the type {block.get('type')} is left out, because MCP has no such type.)"
    return {"type": "text", "text": note}


def _is_valid(field: str, entry: object) -> bool:
    try:
        validate_server_result(_LIST_METHODS[field], _CHECKED_REVISION, {field: [entry]})
    except ValidationError:
        return False
    return True
