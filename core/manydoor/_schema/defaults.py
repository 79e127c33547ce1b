"""Fills in a schema's defaults, to show what a tool that applies them itself will run with."""

from typing import Any

from manydoor._model.spec import Schema
from manydoor._schema.arguments import json_types
from manydoor._schema.walk import alternatives, item_schema


def with_defaults(arguments: Any, schema: Schema) -> Any:
    """Copy `arguments` with the defaults that `schema` promises, at any depth.

    A value that could have several shapes is left as it is, since only the tool knows which it will take.
    """
    return _filled(arguments, schema, schema)


def _filled(value: Any, schema: Any, root: Schema) -> Any:
    if not isinstance(value, (list, dict)):
        return value
    kind = "array" if isinstance(value, list) else "object"
    shapes = [shape for shape in alternatives(schema, root) if json_types(shape) & {kind, "any"}]
    if len(shapes) != 1:
        return value
    (shape,) = shapes
    if isinstance(value, list):
        return [_filled(item, item_schema(shape, index), root) for index, item in enumerate(value)]

    members = shape.get("properties", {})
    filled = {name: _filled(item, members.get(name), root) for name, item in value.items()}
    for name, member in members.items():
        if isinstance(member, dict) and "default" in member:
            filled.setdefault(name, member["default"])
    return filled
