"""Finds the first place where JSON data breaks a JSON Schema, at about the cost of checking valid data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from manydoor._model.spec import Schema
from manydoor._model.weight import SMALL, weight_of
from manydoor._schema.walk import alternatives, item_schema

# Where schemas keep what their references lead to, and which draft they follow.
_SHARED_KEYWORDS = ("$schema", "$defs", "definitions", "components")


class Violation(NamedTuple):
    """Where a value breaks its schema, and how."""

    path: tuple[str | int, ...]
    """The keys and indexes that lead to the place."""
    message: str
    """What is wrong. It never quotes the value."""
    is_null: bool
    """Whether the value at that place is null."""


class Checker:
    """Checks JSON data against one schema, without its formats. Making one raises `ValueError` if invalid."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._validator = _compile(schema)

    def first_violation(self, value: Any) -> Violation | None:
        """Return the first thing that is wrong with `value`, or None if it is valid."""
        if self._validator.is_valid(value):
            return None
        # An error holds a copy of the wrong value, and every error in each choice of a union. So the fault
        # is followed down to a small part first.
        path: list[str | int] = []
        schema, validator = self._schema, self._validator
        while isinstance(value, (dict, list)) and weight_of(value, SMALL) > SMALL:
            found = self._invalid_member(value, schema)
            if found is None:
                return Violation(tuple(path), self._own_fault(value, schema), is_null=False)
            key, schema, validator = found
            path.append(key)
            value = value[key]
        error = next(validator.iter_errors(value))
        return Violation((*path, *error.instance_path), error.message, error.instance is None)

    def _invalid_member(self, value: Any, schema: Any) -> tuple[Any, Any, Any] | None:
        """The key of a member that breaks its own schema, with that schema and its validator."""
        shared = {key: self._schema[key] for key in _SHARED_KEYWORDS if key in self._schema}
        validators: dict[int, Any] = {}
        with suppress(ValueError):  # A reference leads somewhere else.
            for key, member_schema in self._member_schemas(value, schema):
                if id(member_schema) not in validators:
                    validators[id(member_schema)] = _compile(shared | {"allOf": [member_schema]})
                validator = validators[id(member_schema)]
                if not validator.is_valid(value[key]):
                    return key, member_schema, validator
        return None

    def _member_schemas(self, value: Any, schema: Any) -> Iterator[tuple[str | int, Any]]:
        for shape in self._shapes(schema):
            if isinstance(value, list) and ("items" in shape or "prefixItems" in shape):
                yield from ((index, item_schema(shape, index, True)) for index in range(len(value)))
            elif isinstance(value, dict) and ("properties" in shape or "additionalProperties" in shape):
                others = "patternProperties" in shape or shape.get("additionalProperties", True)
                yield from ((key, shape.get("properties", {}).get(key, others)) for key in value)

    def _own_fault(self, value: Any, schema: Any) -> str:
        """Word what is wrong with a large container whose members are each valid."""
        for shape in self._shapes(schema):
            required = shape.get("required", ()) if isinstance(value, dict) else ()
            if missing := [name for name in required if name not in value]:
                return f'"{missing[0]}" is a required property'
        return f"the value, which has {len(value)} members, does not fit its schema"

    def _shapes(self, schema: Any) -> list[Schema]:
        return list(alternatives(schema, self._schema))


def _compile(schema: Schema) -> Any:
    from jsonschema_rs import validator_for

    return validator_for(schema, offline=True, validate_formats=False, mask="the value")
