"""Walks pydantic's core schemas, from which it builds validators and serializers.

A user's model is never changed. Where a call needs more than the model does, its schema is copied with
checks added, and a validator or serializer is built from the copy.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

Node = dict[str, Any]
Change = Callable[[Node, Node], Any]
"""Takes a copy of a node and the config in force there, and returns what is to stand in its place."""

DICTS = ("dict", "ordered-dict", "counter", "frozendict")
SETS = ("set", "frozenset")
RECORDS = ("model-fields", "typed-dict", "dataclass-args")

# Labels for the choices of unions. Pydantic puts them into an error's path, and `place_of` drops them.
CHOICE_LABEL = "<choice>"
SHORTCUT_LABEL = "<shortcut>"

SKIPPED = "skipped"
"""The type of the error of a field that was not looked at, because an earlier one is wrong."""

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


def is_users_function(function: Any) -> bool:
    """Whether a validator or serializer was written for a model, and is no part of a type of pydantic's."""
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__module__", "")).partition(".")[0] != "pydantic"


def fields_of(record: Node) -> dict[str, Node]:
    """The fields of a model's, a dataclass's or a typed dict's node, by name."""
    fields = record["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def key_type(node: Node) -> str:
    """The type of the keys of a dict's node."""
    return str(node.get("keys_schema", {}).get("type", "any"))


def may_reshape(node: Node) -> bool:
    """Whether `node` runs a user's validator that sees the input first, and may take it in any shape."""
    sees_input = node["type"] in ("function-before", "function-wrap")
    return sees_input and is_users_function(node["function"]["function"])


def may_merge_keys(node: Node, config: Node) -> bool:
    """Whether `node` is a dict whose validation could make two keys one, as with "1" and "01"."""
    if node["type"] not in DICTS or key_type(node) == "any":
        return False
    if key_type(node) != "str":
        return True
    alterations = ("to_lower", "to_upper", "strip_whitespace")
    alters = any(node["keys_schema"].get(name) or config.get(f"str_{name}") for name in alterations)
    return alters or bool(config.get("coerce_numbers_to_str"))


def label_choices(node: Node) -> Node:
    """Label the choices of a union so that `place_of` knows them. Pydantic would name their validators."""
    if node["type"] != "union":
        return node
    choices = [choice[0] if isinstance(choice, tuple) else choice for choice in node["choices"]]
    return node | {"choices": [(choice, CHOICE_LABEL) for choice in choices]}


def place_of(location: tuple[int | str, ...]) -> tuple[int | str, ...]:
    """The path to the value that a validation error is about."""
    return tuple(step for step in location if step not in (SHORTCUT_LABEL, CHOICE_LABEL))


def _with_children(node: Any, change: Callable[[Node], Node]) -> Node:
    def changed(held: Any) -> Any:
        if isinstance(held, (list, tuple)):
            return type(held)(map(changed, held))
        if not isinstance(held, dict):
            return held
        # A parameter of a call holds a node, and is not one.
        return change(held) if "type" in held else _with_children(held, change)

    copy = dict(node)
    for key in _HOLDS_NODES.intersection(node):
        if key in _HOLDS_BY_NAME and isinstance(node[key], dict):
            copy[key] = {name: changed(child) for name, child in node[key].items()}
        else:
            copy[key] = changed(node[key])
    if "serialization" in node:
        copy["serialization"] = _with_children(node["serialization"], change)
    return copy
