"""Walks pydantic's core schemas, from which it builds validators and serializers.

A user's model is never changed. Where a call needs more than the model does, its schema is copied with
checks added, and a validator or serializer is built from the copy.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic_core import SchemaValidator

Node = dict[str, Any]
Change = Callable[[Node, Node], Any]
"""Takes a copy of a node and the config in force there, and returns what is to stand in its place."""

DICTS = ("dict", "ordered-dict", "counter", "frozendict")
SETS = ("set", "frozenset")
RECORDS = ("model-fields", "typed-dict", "dataclass-args")

_HOLDS_NODES = frozenset(
    {
        *("schema", "items_schema", "keys_schema", "values_schema", "extras_schema", "return_schema"),
        *("lax_schema", "strict_schema", "json_schema", "python_schema", "choices", "steps"),
        *("fields", "computed_fields", "definitions", "arguments_schema"),
    }
)
_HOLDS_BY_NAME = ("fields", "choices")


def rewrite_core(schema: Any, change: Change, config: Node | None = None) -> Any:
    """Copy a core schema with `change` applied to every node, innermost first."""
    config = schema.get("config", config or {})
    node = _with_children(schema, lambda child: rewrite_core(child, change, config))
    # Other nodes find this one by its `ref`, so that belongs on whatever wraps it.
    ref = node.pop("ref", None)
    changed = change(node, config)
    return changed | {"ref": ref} if ref else changed


def core_nodes(schema: Any) -> Iterator[Node]:
    """Yield every node of a core schema."""
    found = [schema]

    def note(child: Node) -> Node:
        found.append(child)
        return child

    for node in found:
        _with_children(node, note)
        yield node


def validator_of(schema: Any) -> SchemaValidator:
    """Build a validator that follows `schema` throughout, and not the validators that its models hold."""
    return SchemaValidator(schema, None, False)


def is_users_function(function: Any) -> bool:
    """Whether a validator or serializer was written for a model, and is no part of a type of pydantic's."""
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__module__", "")).partition(".")[0] != "pydantic"


def key_type(node: Node) -> str:
    """The type of the keys of a dict's node."""
    return str(node.get("keys_schema", {}).get("type", "any"))


def _with_children(node: Any, change: Callable[[Node], Node]) -> Node:
    def changed(held: Any) -> Any:
        if isinstance(held, (list, tuple)):
            return type(held)(map(changed, held))
        return change(held) if isinstance(held, dict) else held

    copy = dict(node)
    for key in _HOLDS_NODES.intersection(node):
        if key in _HOLDS_BY_NAME and isinstance(node[key], dict):
            copy[key] = {name: changed(child) for name, child in node[key].items()}
        else:
            copy[key] = changed(node[key])
    if "serialization" in node:
        copy["serialization"] = _with_children(node["serialization"], change)
    return copy
