"""Decides which schemas get a typed protobuf field. The values of all others travel as JSON text.

A field's number depends on its type, so the answer for a given schema must never change. That is why a union
is read here as it is written: `manydoor.schemas.alternatives` would merge in the keywords beside it, and
give some JSON fields a type.
"""

from typing import Any

from manydoor.schemas import INLINED, SERIALIZED, Schema, resolve
from manydoor_grpc._shapes import SCALARS

_NULL = {"type": "null"}
_BEYOND_PROTOBUF = frozenset({"anyOf", "oneOf", "allOf", "prefixItems", "patternProperties"})
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_LARGEST_INT64_BOUND = 2**63


def typed_form(schema: Any, root: Schema, _within: tuple[str, ...] = ()) -> Schema | None:
    """The schema of the typed field for `schema`, which is part of `root`, or None if it can have none.

    The result has one `type`, which is not null. If a reference led to it, it holds that as `$ref`.
    A malformed schema raises one of `MISFIT`.
    """
    form = _declared_type(schema)
    if "$ref" in form:
        form = _declared_type(resolve(root, form["$ref"])) | {"$ref": form["$ref"]}
    return form if _fits_protobuf(form, root, _within) else None


def is_nullable(schema: Any) -> bool:
    """Whether `schema` names null among its options or types."""
    if not isinstance(schema, dict):
        return False
    return _NULL in schema.get("anyOf", ()) or "null" in schema.get("type", ())


def _declared_type(schema: Any) -> Schema:
    """Look past null and a serializer's unknown result. Empty for what must travel as JSON text."""
    if not isinstance(schema, dict) or schema.get("$comment") == INLINED:
        return {}
    options = [option for option in schema.get("anyOf", ()) if option not in (_NULL, SERIALIZED)]
    if len(options) == 1:
        return _declared_type(options[0])
    if isinstance(schema.get("type"), list):
        kinds = [kind for kind in schema["type"] if kind != "null"]
        if len(kinds) == 1:
            return schema | {"type": kinds[0]}
    return schema


def _fits_protobuf(form: Schema, root: Schema, within: tuple[str, ...]) -> bool:
    kind = form.get("type")
    if not isinstance(kind, str) or form.keys() & _BEYOND_PROTOBUF:
        return False
    if kind == "array":
        return _fits_container(form.get("items"), root, within)
    if kind == "object":
        others = form.get("additionalProperties")
        if form.get("properties"):
            return not others and others != {}  # A message has no room for undeclared members.
        return _fits_container(others, root, within)
    if kind == "integer":
        return all(abs(form.get(bound, 0)) <= _LARGEST_INT64_BOUND for bound in _BOUNDS)
    return kind in SCALARS


def _fits_container(item: Any, root: Schema, within: tuple[str, ...]) -> bool:
    """Whether a repeated field or a map can hold `item`. `within` has the references of those round it."""
    if not isinstance(item, dict) or is_nullable(item):
        return False
    reference = _declared_type(item).get("$ref")
    if reference in within:
        return False  # Lists or maps of each other, with no object between them.
    if reference is not None:
        within = (*within, reference)
    return typed_form(item, root, within) is not None
