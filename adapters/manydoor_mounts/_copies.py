"""Finds the text of a tool's result that only repeats its structured content."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import mcp_types as mcp
from pydantic_core import from_json

from manydoor.doors import parse_in_pieces


def without_copies(blocks: Sequence[mcp.ContentBlock], structure: Any) -> list[mcp.ContentBlock]:
    """The blocks that say something which `structure` does not."""
    members = list(structure.values()) if isinstance(structure, dict) else []
    # The text may be that of the whole, of an only member such as `result`, or any member that is a string.
    forms = [member for member in members if len(members) == 1 or isinstance(member, str)]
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
        return parse_in_pieces(text.encode(), from_json) in values
    except ValueError:
        return False


def _spell_items(texts: Sequence[Any], items: list[Any]) -> bool:
    """Whether `texts` are the items of a list, as the Python SDK writes one: flat, and without its nulls."""
    flat = list(islice(_flatten(items), len(texts) + 1))  # One too many is enough to tell.
    if len(texts) != len(flat):
        return False
    return all(spells(text, [item]) for text, item in zip(texts, flat, strict=True))


def _flatten(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list):
            yield from _flatten(item)
        elif item is not None:
            yield item
