"""A call's arguments as an approval or an audit entry shows them: free of secrets, and bounded in size."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from manydoor._model.rendering import encodable
from manydoor._model.spec import Schema
from manydoor._redaction import REDACTED, Redactor
from manydoor._schema.plain_form import subschemas

_SEQUENCES = (list, tuple, set, frozenset)
_LEAST_ROOM = 100
# Half a secret is not recognised, so a long text is redacted this far past the place where it is cut.
_OVERLAP = 8192
_MOST_INTEGER_BITS = 4096


def shown(value: Any, redactor: Redactor, room: int) -> Any:
    """Return `value` as redacted JSON data of about `room` characters at most.

    Whatever is left out is counted in its place. One long argument never crowds out the others.
    """
    whole = _Abridger(redactor, room)
    data = whole.visit(value)
    if whole.has_cut and isinstance(value, Mapping) and len(value) * _LEAST_ROOM <= room:
        share = room // len(value)
        data = {}
        for name, item in value.items():
            data |= _Abridger(redactor, share).visit({name: item})
    return redactor.data(data)[0]


def without_typed_secrets(arguments: Any, schema: Schema | None) -> Any:
    """Replace what was given for a `SecretStr` or its kin, which no name or shape need give away.

    With no schema, as for a call that was refused by name, any text or number may be such a value.
    """
    if schema is None:
        return _hide_all(arguments)
    if not has_typed_secrets(schema):
        return arguments
    return _hide_secrets(arguments, [schema], schema.get("$defs", {}))


def has_typed_secrets(schema: Any) -> bool:
    """Whether any part of `schema` stands for a secret."""
    if isinstance(schema, dict):
        return _is_secret(schema) or any(map(has_typed_secrets, schema.values()))
    return isinstance(schema, list) and any(map(has_typed_secrets, schema))


def plain_text_names(schema: Schema) -> Iterator[str]:
    """Yield the name of each field in `schema` that takes text, and is not typed as a secret."""
    for node in subschemas(schema):
        for name, member in node.get("properties", {}).items():
            if "'string'" in repr(member) and not has_typed_secrets(member):
                yield name


def with_defaults(value: Any, schema: Any) -> Any:
    """Add the defaults that a schema promises, for a tool that is left to apply them itself."""
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    members = schema.get("properties", {})
    filled = {name: with_defaults(item, members.get(name)) for name, item in value.items()}
    for name, member in members.items():
        if isinstance(member, dict) and "default" in member:
            filled.setdefault(name, member["default"])
    return filled


def _is_secret(schema: Schema) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def _hide_all(value: Any) -> Any:
    """Keep only the names of the arguments, and those that are true, false or null."""
    if not isinstance(value, Mapping):
        return REDACTED
    return {name: item if item is None or type(item) is bool else REDACTED for name, item in value.items()}


def _hide_secrets(value: Any, schemas: list[Any], definitions: Schema) -> Any:
    """Hide what any of `schemas` calls secret, and what none of them describes: it may be misspelt."""
    branches = list(_branches(schemas, definitions, set()))
    if value is None or type(value) is bool:
        return value
    if not branches or any(map(_is_secret, branches)):
        return REDACTED
    if isinstance(value, Mapping):
        return {key: _hide_secrets(item, _members(branches, key), definitions) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [_hide_secrets(item, _items(branches, at), definitions) for at, item in enumerate(value)]
    # Text may be the JSON of an object or a list that holds a secret.
    may_hold_secret = any(has_typed_secrets(branch) or "'$ref'" in repr(branch) for branch in branches)
    return REDACTED if may_hold_secret else value


def _branches(schemas: list[Any], definitions: Schema, seen: set[int]) -> Iterator[Schema]:
    """Yield each schema, with those that it refers to or combines."""
    for schema in schemas:
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield schema
        referred = definitions.get(schema.get("$ref", "").rpartition("/")[2])
        combined = [option for keyword in ("anyOf", "oneOf", "allOf") for option in schema.get(keyword, ())]
        yield from _branches([referred, *combined], definitions, seen)


def _members(branches: list[Schema], key: str) -> list[Any]:
    members = []
    for branch in branches:
        if key in branch.get("properties", ()):
            members.append(branch["properties"][key])
        else:
            members += [branch.get("additionalProperties"), *branch.get("patternProperties", {}).values()]
    return [{} if member is True else member for member in members]


def _items(branches: list[Schema], index: int) -> list[Any]:
    fixed = [item for branch in branches for item in branch.get("prefixItems", [])[index : index + 1]]
    return [*fixed, *(branch.get("items") for branch in branches)]


class _Abridger:
    """Copies any value as JSON data, until its room is used up."""

    def __init__(self, redactor: Redactor, room: int) -> None:
        self._redactor = redactor
        self._room = room
        self.has_cut = False

    def visit(self, value: Any) -> Any:
        value = _opened(value)
        self._room -= len(", ")
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, _SEQUENCES):
            return self._sequence(value)
        self._room -= len(str(value))
        return value

    def _text(self, text: str) -> str:
        keep = max(self._room, _LEAST_ROOM)
        self._room -= len(text)
        if len(text) <= keep:
            return encodable(text)
        self.has_cut = True
        start = self._redactor.text(encodable(text[: keep + _OVERLAP]))[0]
        if len(text) > keep + _OVERLAP:
            start = start[:-_OVERLAP]
        return f"{start[:keep]}… ({len(text)} characters in all)"

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        copy: dict[str, Any] = {}
        for key, item in mapping.items():
            if self._room <= 0:
                self.has_cut = True
                return copy | {"…": f"({len(mapping)} keys in all)"}
            name = self._text(str(key))
            copy[name] = self.visit(item)
        return copy

    def _sequence(self, items: Any) -> list[Any]:
        copy: list[Any] = []
        for item in items:
            if self._room <= 0:
                self.has_cut = True
                return [*copy, f"… ({len(items)} items in all)"]
            copy.append(self.visit(item))
        return copy


def _opened(value: Any) -> Any:
    """Turn the outermost layer of a value into something that JSON can hold.

    A model gives all its fields, as the function will see them, and not what its serializer would choose.
    """
    if isinstance(value, (Secret, SecretStr, SecretBytes)):
        return REDACTED
    if type(value) is float and not math.isfinite(value):
        return str(value)
    if type(value) is int and value.bit_length() > _MOST_INTEGER_BITS:
        return f"(an integer of {value.bit_length()} bits)"
    if value is None or type(value) in (str, int, float, bool) or isinstance(value, (Mapping, *_SEQUENCES)):
        return value
    if isinstance(value, RootModel):
        return _opened(value.root)
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Iterator):
        return "(an iterator)"  # To read it would use it up.
    return to_jsonable_python(value, fallback=repr)
