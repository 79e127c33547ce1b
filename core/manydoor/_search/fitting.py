"""Shortens a tool's description and schema until they fit a number of bytes."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from manydoor._model.spec import Schema
from manydoor._schema.walk import rewrite, subschemas, with_children

Json = dict[str, Any]

_OF_NO_USE_TO_A_CALLER = ("$schema", "$comment", "title")
_EXAMPLES = ("examples", "example")
_LEADS_FURTHER = ("properties", "additionalProperties", "patternProperties", "required", "$ref")
_MOST_CHOICES = 24


def size_of(data: object) -> int:
    """The bytes of `data` as compact JSON."""
    return len(json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def has_references(schema: Schema) -> bool:
    """Whether the schema needs `$defs`."""
    return any("$ref" in part for part in subschemas(schema))


def fitted(description: str, schema: Schema, room: int) -> Json:
    """The fullest `description` and `input_schema` that fit, with `abridged` if anything was left out."""
    schema = rewrite(schema, partial(_without, _OF_NO_USE_TO_A_CALLER))
    whole = {"description": description, "input_schema": schema}
    if size_of(whole) <= room:
        return whole
    description = _clipped(description, room // 5)
    for shorter in _ever_shorter(schema):
        abridged = {"description": description, "input_schema": shorter, "abridged": True}
        if size_of(abridged) <= room:
            return abridged
    return {"description": _clipped(description, room // 8), "abridged": True}


def _ever_shorter(schema: Schema) -> Iterator[Schema]:
    """Yield the schema with less and less in it. What a first call needs most goes last."""
    yield schema
    schema = rewrite(schema, partial(_without, _EXAMPLES))
    yield _with_descriptions(schema, 200, nested=80)
    yield _with_descriptions(schema, 100, nested=0)
    schema = rewrite(schema, _with_few_choices)
    yield _with_descriptions(_pruned(schema, 3), 100, nested=0)
    yield _with_descriptions(_pruned(schema, 2), 80, nested=0)
    yield _with_descriptions(_pruned(schema, 1), 80, nested=0)
    bare = _with_descriptions(_pruned(schema, 1), 0, nested=0)
    yield bare
    members, required = bare.get("properties", {}), bare.get("required", ())
    yield bare | {
        "properties": {name: member if name in required else {} for name, member in members.items()}
    }
    yield bare | {"properties": {name: member for name, member in members.items() if name in required}}


def _with_descriptions(schema: Schema, longest: int, nested: int) -> Schema:
    """Clip the description of each parameter to `longest` characters, and any other to `nested`."""
    copy = rewrite(schema, partial(_described, nested))
    for name, member in schema.get("properties", {}).items():
        if longest and isinstance(member, dict) and isinstance(member.get("description"), str):
            copy["properties"][name]["description"] = _clipped(member["description"], longest)
    return copy


def _described(longest: int, schema: Schema) -> Schema:
    description = schema.pop("description", None)
    if longest and isinstance(description, str):
        schema["description"] = _clipped(description, longest)
    return schema


def _with_few_choices(schema: Schema) -> Schema:
    """A part of a long `enum` becomes examples, since the rest are allowed too."""
    choices = schema.get("enum")
    if not isinstance(choices, list) or len(choices) <= _MOST_CHOICES:
        return schema
    return _without(("enum",), schema) | {"examples": choices[:5]}


def _pruned(schema: Schema, levels: int) -> Schema:
    """Keep the fields of `levels` objects, one within the other."""
    pruned = _with_levels(levels, _without(("$defs",), schema))
    if "$defs" in schema and has_references(pruned):
        pruned["$defs"] = {name: {} for name in schema["$defs"]}
    return pruned


def _with_levels(levels: int, schema: Schema) -> Schema:
    if not levels:
        schema = _without(_LEADS_FURTHER, schema)
    elif "properties" in schema:
        levels -= 1
    return with_children(schema, partial(_with_levels, levels))


def _without(keywords: tuple[str, ...], schema: Schema) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def _clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
