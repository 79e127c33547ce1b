"""Reshapes JSON Schemas into the plain form that every client accepts."""

import math

from manydoor._model.spec import Schema
from manydoor._schema.walk import inline, rewrite

SERIALIZED: Schema = {"$comment": "Whatever its serializer returns."}
"""An option of a result's schema, beside the declared type, where a serializer has no return annotation."""

# Redaction rewrites strings, so a result's schema promises nothing that `[redacted]` could break.
_TEXT_RULES = ("pattern", "minLength", "maxLength", "uniqueItems", "propertyNames")
_SAFE_FORMATS = ("date", "date-time", "time", "duration")


def for_input(schema: Schema) -> Schema:
    """Inline references, and give each optional field one plain type; null is still accepted.

    Raises `BrokenReference` for a reference that leads nowhere.
    """
    return rewrite(_plain(schema), _drop_optional_null)


def for_output(schema: Schema) -> Schema:
    """Inline references, and leave out the rules for text. Raises `BrokenReference` as `for_input` does."""
    plain = rewrite(_plain(schema), _drop_text_rules)
    options = plain.get("anyOf", ())
    is_serialized_object = options[1:] == [SERIALIZED] and options[0].get("type") == "object"
    if is_serialized_object:
        plain["type"] = "object"  # MCP sends an object bare, and wraps any other result.
    return plain


def _plain(schema: Schema) -> Schema:
    return rewrite(inline(schema), _common_keywords)


def _common_keywords(schema: Schema) -> Schema:
    """Say the same with the keywords that every client knows."""
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if isinstance(schema.get("default"), float) and not math.isfinite(schema["default"]):
        del schema["default"]
    return {key: value for key, value in schema.items() if key not in ("title", "discriminator")}


def _drop_optional_null(schema: Schema) -> Schema:
    for name, member in schema.get("properties", {}).items():
        if name in schema.get("required", ()) or not isinstance(member, dict):
            continue
        if "default" in member and member["default"] is None:
            del member["default"]
        options = [option for option in member.get("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1 and isinstance(options[0], dict):
            del member["anyOf"]
            schema["properties"][name] = options[0] | member
        elif options:
            member["anyOf"] = options
    return schema


def _drop_text_rules(schema: Schema) -> Schema:
    if schema.get("format") not in _SAFE_FORMATS:
        schema.pop("format", None)
    return {key: value for key, value in schema.items() if key not in _TEXT_RULES}
