"""Specs as the entries of MCP's lists, and pages of those lists."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from manydoor import Spec
from manydoor.doors import page_of, schema_with_notice
from manydoor.schemas import Schema
from manydoor_mcp._apps import ui_meta
from manydoor_mcp._results import UNCACHED, Json, returns_object, trust_mark

T = TypeVar("T")

# Large, because some clients read only the first page, and the SDK's client at most 100 pages.
_PAGE_SIZE = 1000
_KEYWORDS_THAT_ADMIT_NOTHING = {"type", "properties", "required", "title", "description", "$schema"}


def page(
    field: str, items: Sequence[T], cursor: str | None, key: Callable[[T], str], to_entry: Callable[[T], Json]
) -> Json:
    """One page of a list, under the key `field`. Raises `Failure` for another list's cursor."""
    chosen, next_cursor = page_of(field, items, key, cursor, _PAGE_SIZE)
    result: Json = UNCACHED | {field: [to_entry(item) for item in chosen]}
    if next_cursor:
        result["nextCursor"] = next_cursor
    return result


def tool_entry(spec: Spec) -> Json:
    """A tool's name, schemas and hints."""
    # A client takes a tool to be destructive unless told otherwise, so that hint is always given.
    hints = {"readOnlyHint": spec.read_only, "destructiveHint": spec.destructive}
    if spec.idempotent:
        hints["idempotentHint"] = True
    if spec.open_world is not None:
        hints["openWorldHint"] = spec.open_world
    return _common_fields(spec) | {
        "inputSchema": _input_schema(spec),
        "outputSchema": _output_schema(spec),
        "annotations": hints,
    }


def resource_entry(spec: Spec) -> Json:
    """The name, URI and media type of a resource or a template."""
    uri_field = "uriTemplate" if spec.is_template else "uri"
    return _common_fields(spec) | {uri_field: spec.uri, "mimeType": spec.mime_type}


def prompt_entry(spec: Spec) -> Json:
    """A prompt's name and arguments."""
    required = spec.input_schema.get("required", ())
    arguments = [
        {"name": name, "description": member.get("description"), "required": name in required}
        for name, member in spec.input_schema.get("properties", {}).items()
    ]
    return _common_fields(spec) | {"arguments": arguments}


def _common_fields(spec: Spec) -> Json:
    fields: Json = {"name": spec.name, "title": spec.title, "description": spec.description}
    if spec.icons:
        fields["icons"] = [_icon(icon) for icon in spec.icons]
    meta = trust_mark(spec.untrusted).get("_meta", {}) | ui_meta(spec)
    if spec.tags:
        meta["manydoor/tags"] = list(spec.tags)
    if spec.credentials:
        meta["manydoor/credentials"] = list(spec.credentials)
    return fields | {"_meta": meta} if meta else fields


def _icon(icon: Mapping[str, Any]) -> Json:
    return {"mimeType" if key == "mime_type" else key: value for key, value in icon.items()}


def _input_schema(spec: Spec) -> Schema:
    """The schema of the arguments. A strict client takes an empty one for any object, unless it is closed."""
    schema = _as_root(spec.input_schema)
    has_no_parameters = schema.get("properties") == {} and schema.keys() <= _KEYWORDS_THAT_ADMIT_NOTHING
    return schema | {"additionalProperties": False} if has_no_parameters else schema


def _output_schema(spec: Spec) -> Schema | None:
    """The schema of the tool's `structuredContent`, as `tool_result` builds that."""
    schema = spec.output_schema
    if not schema:
        return schema
    if not returns_object(spec):
        schema = _under_result_key(schema)
    if spec.untrusted:
        schema = schema_with_notice(schema)
    return _as_root(schema)


def _under_result_key(schema: Schema) -> Schema:
    inner = dict(schema)
    wrapper = {"type": "object", "properties": {"result": inner}, "required": ["result"]}
    if "$defs" in inner:  # References start from the root, so the definitions move up to it.
        wrapper["$defs"] = inner.pop("$defs")
    return wrapper


def _as_root(schema: Schema) -> Schema:
    """MCP wants a typed root with no bare `true` or `false` member. One slip fails the whole list."""
    root = schema | {"type": "object"}
    if members := schema.get("properties"):
        root["properties"] = {name: _spelt_out(member) for name, member in members.items()}
    return root


def _spelt_out(schema: Schema | bool) -> Schema:
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}
