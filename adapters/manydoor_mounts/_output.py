"""Reads a tool's output schema, to learn where in its `structuredContent` the value is."""

from typing import Any, NamedTuple

from manydoor.doors import NOTICE_KEY, schema_without_notice
from manydoor.schemas import Schema
from manydoor_mounts._schemas import plain


class Output(NamedTuple):
    """What a tool's output schema says of its results."""

    schema: Schema | None
    """The schema of the value itself."""
    is_declared: bool
    """Whether the tool has an output schema at all."""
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
    is_wrapped = _holds_only_result(schema)
    if is_wrapped:
        schema = schema["properties"]["result"]
    return Output(schema or None, is_declared, has_notice, is_wrapped)


def _holds_only_result(schema: Schema) -> bool:
    is_object = schema.get("type", "object") == "object"
    is_closed = schema.get("additionalProperties", False) is False
    fields = list(schema.get("properties", ()))
    return is_object and is_closed and fields == ["result"] and schema.get("required") == ["result"]
