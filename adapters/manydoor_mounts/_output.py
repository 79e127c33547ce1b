"""Takes a tool's value out of its `structuredContent`, and finds the text that only repeats it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import mcp_types as mcp
from pydantic_core import from_json

from manydoor.doors import NOTICE_KEY, schema_without_notice
from manydoor.schemas import Schema
from manydoor_mounts._schemas import plain


class Output(NamedTuple):
    """What a tool's output schema says of its results."""

    schema: Schema | None
    """The schema of the value itself."""
    is_declared: bool
    has_notice: bool
    """Whether its results begin with another Manydoor's notice that they are untrusted."""
    is_wrapped: bool
    """Whether the value is under the key `result`, since MCP's older versions allow only objects."""


def output_of(declared: Any, is_untrusted: bool) -> Output:
    """Read a tool's output schema. `is_untrusted` is whether another Manydoor marks the tool so."""
    schema = plain(declared)
    is_declared = bool(schema)
    has_notice = is_untrusted and NOTICE_KEY in schema.get("properties", {})
    if has_notice:
        schema = schema_without_notice(schema)
    is_wrapped = (
        schema.get("type", "object") == "object"
        and list(schema.get("properties", ())) == schema.get("required") == ["result"]
        and schema.get("additionalProperties", False) is False
    )
    if is_wrapped:
        schema = schema["properties"]["result"]
    return Output(schema or None, is_declared, has_notice, is_wrapped)


def without_copies(blocks: Sequence[mcp.ContentBlock], structure: Any) -> list[mcp.ContentBlock]:
    """The blocks that say something which `structure` does not."""
    members = list(structure.values()) if isinstance(structure, dict) else []
    # The text may be that of the whole, of an only member such as `result`, or any member that is a string.
    forms = [*members] if len(members) == 1 else [member for member in members if isinstance(member, str)]
    forms.append(structure)
    texts = [block.text for block in blocks if block.type == "text"]
    if any(isinstance(form, list) and _spell_items(texts, form) for form in forms):
        return [block for block in blocks if block.type != "text"]
    return [block for block in blocks if block.type != "text" or not spells(block.text, forms)]


def drop_item_copies(result: dict[str, Any]) -> None:
    """Empty a raw result's content if it is a copy of a wrapped list, with a block for each item.

    `without_copies` would drop those blocks too, but only after the SDK had spent most of the call on them.
    """
    match result:
        case {"structuredContent": {"result": list(items)}, "content": list(blocks)} if len(blocks) > 1:
            texts = [block.get("text") if isinstance(block, dict) else None for block in blocks]
            if all(isinstance(text, str) for text in texts) and _spell_items(texts, items):
                result["content"] = []


def spells(text: str, values: Sequence[Any]) -> bool:
    """Whether `text` is one of `values`, as the same string or as JSON."""
    if text in values:
        return True
    try:
        return from_json(text) in values
    except ValueError:
        return False


def _spell_items(texts: Sequence[Any], items: list[Any]) -> bool:
    """Whether `texts` are the items of a list, as the Python SDK writes one: flat, and without its nulls."""
    flat = list(_flatten(items))
    if len(texts) != len(flat):
        return False
    return all(spells(text, [item]) for text, item in zip(texts, flat, strict=True))


def _flatten(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list):
            yield from _flatten(item)
        elif item is not None:
            yield item
