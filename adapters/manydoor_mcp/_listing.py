"""Specs as MCP lists them, pages of those lists, and completions from their schemas."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from manydoor import Spec
from manydoor.doors import page_of, schema_with_notice
from manydoor.schemas import Schema
from manydoor_mcp._results import UNCACHED, Json, returns_object, trust_mark

T = TypeVar("T")

# Large, because some clients read only the first page, and the SDK's client at most 100.
_PAGE = 1000
_MOST_COMPLETIONS = 100


def page(
    field: str, items: Sequence[T], cursor: str | None, key: Callable[[T], str], shape: Callable[[T], Json]
) -> Json:
    """One page of a list, under the key `field`. Raises `Failure` for another list's cursor."""
    chosen, next_cursor = page_of(field, items, key, cursor, _PAGE)
    result = UNCACHED | {field: [shape(item) for item in chosen]}
    return result | {"nextCursor": next_cursor} if next_cursor else result


def tool(spec: Spec) -> Json:
    output = spec.output_schema
    if output and not returns_object(spec):
        # References start from the root, so the definitions move up to it.
        inner = {key: value for key, value in output.items() if key != "$defs"}
        definitions = {"$defs": output["$defs"]} if "$defs" in output else {}
        output = {"type": "object", "properties": {"result": inner}, "required": ["result"], **definitions}
    if output and spec.untrusted:
        output = schema_with_notice(output)
    # A client takes a tool to be destructive unless told otherwise, so that hint is always given.
    hints = {"readOnlyHint": spec.read_only, "destructiveHint": spec.destructive}
    hints |= {"idempotentHint": True} if spec.idempotent else {}
    return _named(spec) | {
        "inputSchema": _root(spec.input_schema),
        "outputSchema": output and _root(output),
        "annotations": hints,
    }


def resource(spec: Spec) -> Json:
    return _named(spec) | {"uriTemplate" if spec.is_template else "uri": spec.uri, "mimeType": spec.mime_type}


def prompt(spec: Spec) -> Json:
    required = spec.input_schema.get("required", ())
    arguments = [
        {"name": name, "description": member.get("description"), "required": name in required}
        for name, member in spec.input_schema.get("properties", {}).items()
    ]
    return _named(spec) | {"arguments": arguments}


def completion(spec: Spec, argument: str, typed: str) -> Json:
    choices = _choices(spec.input_schema.get("properties", {}).get(argument, {}))
    texts = (one if isinstance(one, str) else json.dumps(one) for one in choices)
    values = [text for text in texts if text.casefold().startswith(typed.casefold())]
    found = {"values": values[:_MOST_COMPLETIONS], "total": len(values)}
    return {"resultType": "complete", "completion": found | {"hasMore": len(values) > _MOST_COMPLETIONS}}


def _root(schema: Schema) -> Schema:
    """MCP wants a typed root with no bare `true` or `false` member. One slip fails the whole list."""
    members = {
        name: member if isinstance(member, dict) else {} if member else {"not": {}}
        for name, member in schema.get("properties", {}).items()
    }
    return schema | {"type": "object"} | ({"properties": members} if members else {})


def _choices(schema: Schema) -> list[Any]:
    if schema.get("type") == "boolean":
        return [True, False]
    return [*schema.get("enum", ()), *(one for option in schema.get("anyOf", ()) for one in _choices(option))]


def _named(spec: Spec) -> Json:
    return {"name": spec.name, "title": spec.title, "description": spec.description} | trust_mark(
        spec.untrusted
    )
