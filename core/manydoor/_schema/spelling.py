"""Spells schemas as short types and signatures, for people and models to read."""

import json
from typing import Any

from manydoor._model.spec import Schema, Spec
from manydoor._schema.walk import alternatives, fixed_items

_TYPE_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}


def signature(spec: Spec) -> str:
    """Spell a capability's parameters on one line: `orders_find(status: "open"|"paid", limit: int = 20)`."""
    return f"{spec.name}({_fields(spec.input_schema)})"


def type_name(schema: Schema | bool) -> str:
    """Spell a JSON Schema as a short type, such as `[str]|null`. A reference is spelt by its name."""
    names = [_shape_name(shape) for shape in alternatives(schema, None)]
    return "|".join(dict.fromkeys(names))


def _shape_name(shape: Schema) -> str:
    if "$ref" in shape:
        return str(shape["$ref"]).rpartition("/")[2]
    if shape.get("enum"):
        return "|".join(map(_literal, shape["enum"]))
    if "const" in shape:
        return _literal(shape["const"])

    kind = shape.get("type", "any")
    if isinstance(kind, list):
        return "|".join(_shape_name(shape | {"type": option}) for option in kind)
    if kind == "array":
        members = fixed_items(shape) or [shape.get("items", True)]
        return "[" + ", ".join(map(type_name, members)) + "]"
    if kind == "object" and shape.get("properties"):
        return "{" + _fields(shape) + "}"
    if kind == "object":
        return "{str: " + type_name(shape.get("additionalProperties", True)) + "}"

    name = str(shape.get("format") or shape.get("contentEncoding") or _TYPE_NAMES.get(kind, kind))
    if "minimum" in shape or "maximum" in shape:
        return f"{name}({shape.get('minimum', '')}..{shape.get('maximum', '')})"
    return name


def _fields(schema: Schema) -> str:
    required = schema.get("required", ())
    members = schema.get("properties", {})
    return ", ".join(_field(name, member, name in required) for name, member in members.items())


def _field(name: str, member: Schema | bool, is_required: bool) -> str:
    if isinstance(member, dict) and member.get("default") is not None:
        return f"{name}: {type_name(member)} = {_literal(member['default'])}"
    mark = "" if is_required else "?"
    return f"{name}{mark}: {type_name(member)}"


def _literal(value: Any) -> str:
    return str(value) if type(value) is int else json.dumps(value, ensure_ascii=False)
