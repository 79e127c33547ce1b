"""Variants of pydantic's validators and serializers for large values.

Left alone, pydantic collects an error for every bad item, and keeps all other threads waiting until it is
done. These variants stop at the first bad item, and call a trivial Python function for each item. Each
public function is a change for `rewrite_core`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_core import PydanticCustomError, core_schema

from manydoor._model.pauses import unchanged
from manydoor._schema.core_schemas import DICTS, RECORDS, SETS, SKIPPED, Node, core_nodes, fields_of

_CONTAINERS = ("list", "tuple", "deque", *SETS, *DICTS)


def stopping_early(node: Node, config: Node) -> Node:
    """Make a validator's node stop at its first bad item, or its first bad branch of a tree."""
    if node["type"] in _CONTAINERS:
        return node | {"fail_fast": True}
    if node["type"] in RECORDS:
        _skip_later_branches(node)
    return node


def validating_with_pauses(node: Node, config: Node) -> Node:
    """Make a validator's node let other threads run between its items."""
    return _with_items(node, partial(core_schema.no_info_after_validator_function, unchanged))


def serializing_with_pauses(node: Node, config: Node) -> Node:
    """Make a serializer's node let other threads run between its items."""
    return _with_items(node, _written_after_pause)


def _written_after_pause(item: Any) -> Any:
    if item["type"] == "any" and "serialization" in item:  # It calls Python already.
        return item
    pause = core_schema.plain_serializer_function_ser_schema(unchanged, return_schema=item)
    return core_schema.any_schema(serialization=pause)


def _with_items(node: Node, change: Callable[[Any], Any]) -> Node:
    """Apply `change` to whatever may repeat without end: a container's items, or a branch of a tree."""
    kind = node["type"]
    if kind in ("list", "deque", *SETS) and "items_schema" in node:
        return node | {"items_schema": change(node["items_schema"])}
    if kind in DICTS and "values_schema" in node:
        return node | {"values_schema": change(node["values_schema"])}
    if kind == "tuple" and (index := node.get("variadic_item_index")) is not None:
        items = list(node["items_schema"])
        items[index] = change(items[index])
        return node | {"items_schema": items}
    if kind == "nullable" and node["schema"]["type"] == "definition-ref":
        return node | {"schema": change(node["schema"])}
    return node


def _skip_later_branches(record: Node) -> None:
    """Once one field that may hold a tree is wrong, the record is wrong, and the other trees can wait."""
    earlier: list[str] = []
    for name, field in fields_of(record).items():
        holder = field["schema"] if field["schema"]["type"] == "default" else field
        if holder.get("on_error", "raise") != "raise" or not _may_hold_tree(field):
            continue
        if earlier:
            check = partial(_skip_unless_valid, tuple(earlier))
            holder["schema"] = core_schema.with_info_before_validator_function(check, holder["schema"])
        # Only if it cannot be left out does its absence from the valid fields prove it wrong.
        is_optional_key = record["type"] == "typed-dict" and not field.get("required")
        if not (is_optional_key or field.get("init_only") or field.get("init") is False):
            earlier.append(name)


def _may_hold_tree(field: Node) -> bool:
    return any(node["type"] == "definition-ref" for node in core_nodes(field))


def _skip_unless_valid(names: tuple[str, ...], value: Any, info: Any) -> Any:
    for name in names:
        if name not in info.data:
            raise PydanticCustomError(SKIPPED, "An earlier field is wrong")
    return value
