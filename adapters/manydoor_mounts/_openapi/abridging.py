"""Makes the schema that doors show: free of references, and of a size that a list of tools can bear.

A body such as a Kubernetes pod has thousands of fields. Those past a depth are left out, and said to be.
"""

import re

from manydoor.schemas import Schema
from manydoor_mounts._openapi.schemas import DEFINITIONS, NULL

_MOST_NODES = 600
_DEPTHS = (8, 5, 4, 3, 2, 1)
_FULLY_DESCRIBED_LEVELS = 2
_NOT_SHOWN = "(Its fields are not shown here."
_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z])|\n\n")


class _TooLarge(Exception):
    pass


def abridged(arguments: dict[str, Schema], definitions: dict[str, Schema]) -> dict[str, Schema]:
    """The schema of each argument, to the greatest depth at which they are small enough together."""
    for depth in _DEPTHS:
        inliner = _Inliner(definitions, depth, _MOST_NODES + 2 * len(arguments))
        try:
            return {name: inliner.inline(schema, 1) for name, schema in arguments.items()}
        except _TooLarge:
            continue
    return {name: _without_fields(_notes_of(schema)) for name, schema in arguments.items()}


class _Inliner:
    def __init__(self, definitions: dict[str, Schema], depth: int, room: int) -> None:
        self._definitions = definitions
        self._depth = depth
        self._room = room
        self._within: list[str] = []
        """The definitions that are being inlined further up."""

    def inline(self, schema: Schema, level: int) -> Schema:
        """Copy the schema of a field at this level, where an argument's is 1.

        Raises:
            _TooLarge: The room is used up.
        """
        if "$ref" in schema:
            return self._follow(schema, level)
        self._room -= 1
        if self._room < 0:
            raise _TooLarge
        shown = dict(schema)
        if level == 1:
            shown.pop("readOnly", None)  # A parameter may share its schema with a reply's field.
        elif level > _FULLY_DESCRIBED_LEVELS and "description" in shown:
            shown["description"] = _SENTENCE_END.split(shown["description"], maxsplit=1)[0]
        if "properties" in shown and level >= self._depth:
            shown = _without_fields(shown)
        elif "properties" in shown:
            fields = {name: self.inline(field, level + 1) for name, field in shown["properties"].items()}
            # A field that is required but not described would be refused as unknown.
            shown["properties"] = fields | {
                name: {} for name in shown.get("required", ()) if name not in fields
            }
        for key in ("items", "additionalProperties"):
            if isinstance(shown.get(key), dict):
                shown[key] = self.inline(shown[key], level)
        for key in ("prefixItems", "allOf", "anyOf"):
            if key in shown:
                shown[key] = [self.inline(part, level) for part in shown[key]]
        return _with_plain_type(_with_note_of_parts(shown))

    def _follow(self, schema: Schema, level: int) -> Schema:
        name = schema["$ref"].removeprefix(DEFINITIONS)
        target = self._definitions[name]
        beside = {key: value for key, value in schema.items() if key != "$ref"}
        if name in self._within:
            own_type = {"type": "object"} if "properties" in target else {}
            return _without_fields(own_type | _notes_of(beside))
        self._within.append(name)
        joined = target | beside if beside == _notes_of(beside) else beside | {"allOf": [target]}
        shown = self.inline(joined, level)
        self._within.pop()
        return shown


def _notes_of(schema: Schema) -> Schema:
    return {key: schema[key] for key in ("description", "default", "readOnly", "deprecated") if key in schema}


def _without_fields(schema: Schema) -> Schema:
    shown = {key: value for key, value in schema.items() if key not in ("properties", "required")}
    needs = f" It needs {', '.join(schema['required'])}." if "required" in schema else ""
    description = f"{schema.get('description', '')} {_NOT_SHOWN}{needs})".lstrip()
    return shown | {"description": description, "additionalProperties": True}


def _with_note_of_parts(schema: Schema) -> Schema:
    """When a schema is merged with its parts, its description replaces theirs. So it repeats their note."""
    for part in (*schema.get("allOf", ()), *schema.get("anyOf", ())):
        _, note, rest = part.get("description", "").partition(_NOT_SHOWN)
        if note and "description" in schema and note not in schema["description"]:
            return schema | {"description": f"{schema['description']} {note}{rest}"}
    return schema


def _with_plain_type(schema: Schema) -> Schema:
    """Spell a type that may be null as a union, which the core knows how to show to every client."""
    types = schema.get("type")
    if not isinstance(types, list) or len(types) != 2 or "null" not in types:
        return schema
    notes = _notes_of(schema)
    rest = {key: value for key, value in schema.items() if key not in notes}
    rest["type"] = next(name for name in types if name != "null")
    if choices := [choice for choice in rest.get("enum", ()) if choice is not None]:
        rest["enum"] = choices
    return notes | {"anyOf": [rest, NULL]}
