"""Finds the arguments that are secret by their type, such as `SecretStr`, whatever their name or shape."""

from collections.abc import Iterator, Mapping
from typing import Any

from manydoor._model.spec import Schema
from manydoor._redaction import REDACTED
from manydoor._schema.walk import applicable, item_schema, subschemas


def without_typed_secrets(arguments: Any, schema: Schema | None) -> Any:
    """Copy `arguments` with `[redacted]` for each value that `schema` marks as a secret.

    With no schema, as for a call that was refused by name, any text or number may be such a value.
    """
    if schema is None:
        return _hide_all(arguments)
    if not has_typed_secrets(schema):
        return arguments
    return _hide_secrets(arguments, [schema], schema)


def has_typed_secrets(schema: Schema) -> bool:
    """Whether any part of `schema` stands for a secret."""
    return any(map(_is_secret, subschemas(schema)))


def marked_secrets(value: Any, schema: Schema) -> Iterator[Any]:
    """Yield each part of `value`, which need not be valid, that `schema` marks as a secret."""
    pending: list[tuple[Any, list[Any]]] = [(value, [schema])]
    for part, schemas in pending:
        branches = applicable(schemas, schema)
        if not branches:
            continue
        if any(map(_is_secret, branches)):
            yield part
        elif isinstance(part, Mapping):
            pending += [(item, _schemas_of_key(branches, key)) for key, item in part.items()]
        elif isinstance(part, (list, tuple)):
            for index, item in enumerate(part):
                pending.append((item, [item_schema(branch, index) for branch in branches]))


def plain_text_names(schema: Schema) -> Iterator[str]:
    """Yield the name of each field in `schema` that takes text, and is not typed as a secret."""
    for node in subschemas(schema):
        for name, member in node.get("properties", {}).items():
            if isinstance(member, dict) and _takes_text(member) and not has_typed_secrets(member):
                yield name


def _is_secret(schema: Schema) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def _takes_text(schema: Schema) -> bool:
    for node in subschemas(schema):
        declared = node.get("type")
        if declared == "string" or (isinstance(declared, list) and "string" in declared):
            return True
    return False


def _may_hold_secret(schema: Schema) -> bool:
    """A reference that was left in a schema is recursive, and is not worth following here."""
    return any(_is_secret(node) or "$ref" in node for node in subschemas(schema))


def _reveals_nothing(value: Any) -> bool:
    return value is None or type(value) is bool


def _hide_all(arguments: Any) -> Any:
    """Keep only the names of the arguments, and those that are true, false or null."""
    if not isinstance(arguments, Mapping):
        return REDACTED
    return {name: value if _reveals_nothing(value) else REDACTED for name, value in arguments.items()}


def _hide_secrets(value: Any, schemas: list[Any], root: Schema) -> Any:
    """Hide what any of `schemas` calls secret, and what none of them describes: it may be misspelt."""
    if _reveals_nothing(value):
        return value
    branches = applicable(schemas, root)
    if not branches or any(map(_is_secret, branches)):
        return REDACTED
    if isinstance(value, Mapping):
        return {key: _hide_secrets(item, _schemas_of_key(branches, key), root) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [
            _hide_secrets(item, [item_schema(branch, index) for branch in branches], root)
            for index, item in enumerate(value)
        ]
    # Text may be the JSON of an object or a list that holds a secret.
    return REDACTED if any(map(_may_hold_secret, branches)) else value


def _schemas_of_key(branches: list[Schema], key: str) -> list[Any]:
    members = []
    for branch in branches:
        if key in branch.get("properties", ()):
            members.append(branch["properties"][key])
        else:
            members += [branch.get("additionalProperties"), *branch.get("patternProperties", {}).values()]
    return [{} if member is True else member for member in members]
