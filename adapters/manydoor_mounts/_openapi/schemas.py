"""Turns the schemas of either OpenAPI version into well-formed JSON Schema, as a request must fit it."""

import json
import math
import re
from itertools import islice
from typing import Any

from manydoor.schemas import Schema, alternatives, subschemas
from manydoor_mounts._openapi import media
from manydoor_mounts._openapi.document import Document, Node, member, text_of

DEFINITIONS = "#/$defs/"
NULL: Schema = {"type": "null"}

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_NUMBER = (int, float)
# The keywords that are copied as they are, each with the types that its value may have.
_COPIED: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("format", "pattern", "contentEncoding"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _NUMBER),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    **dict.fromkeys(("minProperties", "maxProperties"), (int,)),
    **dict.fromkeys(("uniqueItems", "readOnly", "writeOnly", "deprecated", "additionalProperties"), (bool,)),
    "default": (str, bool, list, dict, *_NUMBER),
}
_EXCLUSIVE_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_MOST_SHAPES = 200


class Schemas:
    """Converts the schemas of one document. What is malformed is left out, for the API to judge."""

    def __init__(self, document: Document) -> None:
        self.definitions: dict[str, Schema] = {}
        """The converted target of each reference."""
        self._document = document
        self._names: dict[str, str] = {}
        """The name that each of the document's references has among the definitions."""
        self._references: dict[str, str] = {}
        self._wanted: list[str] = []
        """The names that the schema at hand has been found to use."""

    def convert(self, node: Any) -> Schema:
        """Convert a schema, and add all that it refers to, however indirectly, to `definitions`.

        Raises `Unusable` if a reference cannot be followed.
        """
        self._wanted = []
        schema = self._convert(node)
        added: dict[str, Schema] = {}
        for name in self._wanted:  # It grows meanwhile.
            if name not in self.definitions and name not in added:
                added[name] = self._convert(self._document.target(self._references[name]))
        self.definitions |= added
        return schema

    def shapes(self, schema: Schema) -> list[Schema]:
        """The shapes other than null that a converted schema allows. Too many count as one of any kind."""
        shapes = list(islice(alternatives(schema, {"$defs": self.definitions}), _MOST_SHAPES + 1))
        if not 0 < len(shapes) <= _MOST_SHAPES:
            return [{}]
        return [shape for shape in shapes if shape.get("type") != "null"] or [{}]

    def _convert(self, node: Any) -> Schema:
        if not isinstance(node, dict):
            return {}
        schema = _own_rules(node) | self._members(node)
        if isinstance(node.get("$ref"), str):
            schema["$ref"] = DEFINITIONS + self._name_of(node["$ref"])
        parts = [self._convert(part) for part in member(node, "allOf", list)]
        # The choices of a `oneOf` often overlap in real documents, where it is meant as `anyOf`.
        for choices in filter(None, (member(node, "anyOf", list), member(node, "oneOf", list))):
            union = {"anyOf": [self._convert(choice) for choice in choices]}
            if "anyOf" in schema:
                parts.append(union)
            else:
                schema |= union
        if parts:
            schema["allOf"] = parts
        match schema.get("anyOf"):
            case [{"type": _} as only, {"type": "null"}] if "type" not in schema:
                # With no union in the way, a check can say what is wrong.
                return _nullable(only | {key: value for key, value in schema.items() if key != "anyOf"})
        return _nullable(schema) if node.get("nullable") is True else schema

    def _members(self, node: Node) -> Schema:
        """The keywords that describe an object's fields and an array's items."""
        schema: Schema = {}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                schema[key] = self._convert(node[key]) or (key == "additionalProperties" or {})
        if positions := member(node, "prefixItems", list):
            schema["prefixItems"] = [self._convert(item) for item in positions]
        declared = member(node, "properties", dict)
        if isinstance(declared.get("$ref"), str):  # Documents that are split into files do this.
            declared = self._document.follow(declared)
        if declared:
            schema["properties"] = {name: self._convert(field) for name, field in declared.items()}
        # Only a reply must have a field that is read-only.
        required = [name for name in member(node, "required", list) if isinstance(name, str)]
        if required := [name for name in required if not self._is_read_only(declared.get(name))]:
            schema["required"] = list(dict.fromkeys(required))
        has_subtypes = "discriminator" in node and not ("oneOf" in node or "anyOf" in node)
        if has_subtypes or any(key in node for key in ("patternProperties", "if", "dependentSchemas")):
            schema["additionalProperties"] = True  # Not all its fields are among its properties.
        return schema

    def _is_read_only(self, field: Any) -> bool:
        return isinstance(field, dict) and self._document.follow(field).get("readOnly") is True

    def _name_of(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2]) + f"-{len(self._names)}"
            self._names[reference] = name
            self._references[name] = reference
        self._wanted.append(self._names[reference])
        return self._names[reference]


def types_of(shape: Schema) -> set[str]:
    """The types other than null that a shape names, or that its keywords imply."""
    declared = shape.get("type", [])
    if not declared and ("properties" in shape or "additionalProperties" in shape):
        return {"object"}
    return ({declared} if isinstance(declared, str) else set(declared)) - {"null"}


def standalone(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """A converted schema with the definitions that it needs."""
    needed: dict[str, Schema] = {}
    pending = [schema]
    for holder in pending:
        for node in subschemas(holder):
            name = node.get("$ref", "").removeprefix(DEFINITIONS)
            if name and name not in needed:
                needed[name] = definitions[name]
                pending.append(needed[name])
    return schema | {"$defs": needed}


def _own_rules(node: Node) -> Schema:
    """The keywords that hold no schema."""
    declared = member(node, "type", list) or [node.get("type")]
    types = [name for name in _TYPES if name in declared]
    schema: Schema = {}
    if types:
        schema["type"] = types[0] if len(types) == 1 else types
    for key, value in node.items():
        if type(value) in _COPIED.get(key, ()) and value not in (math.inf, -math.inf):
            schema[key] = value
    if description := text_of(node, "description"):
        schema["description"] = description
    for exclusive, bound in _EXCLUSIVE_BOUNDS.items():
        if node.get(exclusive) is True and bound in schema:  # As OpenAPI 3.0 spells it.
            schema[exclusive] = schema.pop(bound)
    if choices := [node["const"]] if "const" in node else member(node, "enum", list):
        # In YAML, the quotes round a choice such as 1 or true are often forgotten.
        schema["enum"] = list(map(_as_text, choices)) if types == ["string"] else choices
    return schema | _encoding_of(node, schema)


def _encoding_of(node: Node, schema: Schema) -> Schema:
    """Spell raw bytes in one way, as the format `binary`, and base64 in one way too."""
    if schema.get("format") == "byte":
        del schema["format"]
        return {"contentEncoding": "base64"}
    media_type = member(node, "contentMediaType", str)
    is_raw = media_type and not media.is_json(media_type) and "contentEncoding" not in node
    return {"type": "string", "format": "binary"} if is_raw or node.get("type") == "file" else {}


def _as_text(choice: Any) -> Any:
    return json.dumps(choice) if isinstance(choice, (bool, int, float)) else choice


def _nullable(schema: Schema) -> Schema:
    if any(key in schema for key in ("$ref", "allOf", "anyOf")):
        notes = {key: schema.pop(key) for key in ("description", "readOnly") if key in schema}
        return notes | {"anyOf": [schema, NULL]}
    if "type" in schema:
        schema["type"] = [*sorted(types_of(schema)), "null"]
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema
