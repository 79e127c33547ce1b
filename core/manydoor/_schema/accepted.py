"""What a call takes beyond the schema that it shows, for types with aliases, validators, sets or Decimals.

Callers are shown one name for each field. A call also takes whatever else the model does: its other
aliases, and the shapes that its validators read. Plain parameters need none of this, and never import it.
"""

from collections import Counter
from functools import partial
from typing import Any

from pydantic_core import core_schema

from manydoor._model.spec import Schema
from manydoor._schema.core_schemas import (
    RECORDS,
    SETS,
    Node,
    fields_of,
    label_choices,
    may_reshape,
    rewrite_core,
)
from manydoor._schema.fitting import DECIMAL, HIDDEN, RESHAPED, SPELLINGS
from manydoor._schema.generator import Generator
from manydoor._schema.lossless import keep_distinct_members, keeping_keys
from manydoor._schema.plain_form import for_input
from manydoor._schema.reshaping import refuse_unused_keys
from manydoor._schema.walk import merge

AliasPath = list[str | int]

_PATHS = "manydoor_paths"
"""The key, in a record's metadata, of the alias paths by which each field may be given."""


def accepted_schema(schema: Any) -> Schema:
    """Make the JSON Schema of all that a core schema takes, with the keywords that `Conformer` reads."""
    return for_input(_Accepted().generate(rewrite_core(schema, _with_paths)))


def checking_schema(schema: Any, is_reshaped: bool) -> Any:
    """Copy a core schema so that it also refuses merged keys or members, and dropped keys."""
    return rewrite_core(schema, partial(_with_checks, is_reshaped))


def _with_checks(is_reshaped: bool, node: Node, config: Node) -> Any:
    if node["type"] in SETS:
        return core_schema.no_info_wrap_validator_function(keep_distinct_members, node)
    if node["type"] not in RECORDS:
        return keeping_keys(label_choices(node), config)
    node = _with_paths(node, config)
    keeps_extras = node.get("extra_behavior", config.get("extra_fields_behavior")) == "allow"
    if keeps_extras or not is_reshaped:
        return node
    known = dict.fromkeys(str(path[0]) for paths in node["metadata"][_PATHS].values() for path in paths)
    return core_schema.no_info_before_validator_function(partial(refuse_unused_keys, known), node)


def _with_paths(node: Node, config: Node) -> Node:
    """Note in a record's node how each of its fields may be given."""
    if node["type"] not in RECORDS:
        return node
    paths = {}
    for name, field in fields_of(node).items():
        paths[name] = _paths_of(name, field, config)
        if "validation_alias" in field:
            field["validation_alias"] = paths[name]
    return node | {"metadata": node.get("metadata", {}) | {_PATHS: paths}}


def _paths_of(name: str, field: Node, config: Node) -> list[AliasPath]:
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [[name]]
    if isinstance(alias, str):
        paths = [[alias]]
    elif isinstance(alias[0], list):
        paths = list(alias)
    else:
        paths = [alias]
    # A field that has only an `AliasPath` is shown under its own name, so a call must take that too.
    shown_by_name = all(len(path) > 1 for path in paths)
    if (shown_by_name or config.get("validate_by_name")) and [name] not in paths:
        paths.append([name])
    return paths  # type: ignore[return-value]


class _Accepted(Generator):
    """Generates the schema of all that a call takes, with the keywords that `Conformer` reads."""

    def decimal_schema(self, schema: Any) -> Schema:
        generated = super().decimal_schema(schema)
        for option in generated["anyOf"]:
            if option["type"] == "number":
                option[DECIMAL] = True
        return generated

    def function_before_schema(self, schema: Any) -> Schema:
        return _marked(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: Any) -> Schema:
        return _marked(super().function_wrap_schema(schema), schema)

    def model_fields_schema(self, schema: Any) -> Schema:
        return _with_aliases(super().model_fields_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _with_aliases(super().typed_dict_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> Schema:
        return _with_aliases(super().dataclass_args_schema(schema), schema)


def _marked(generated: Schema, node: Node) -> Schema:
    return generated | {RESHAPED: True} if may_reshape(node) else generated


def _with_aliases(generated: Schema, record: Node) -> Schema:
    """Give an object's schema a property for every way to spell each field."""
    paths_by_field: dict[str, list[AliasPath]] = record.get("metadata", {}).get(_PATHS, {})
    shown = generated["properties"]
    members: dict[str, list[Schema]] = {}
    uses = Counter(path[0] for paths in paths_by_field.values() for path in paths)
    spellings, hidden = [], []
    for paths in paths_by_field.values():
        shown_key = next(str(path[0]) for path in paths if len(path) == 1)
        if shown_key not in shown:
            hidden += [path[0] for path in paths]
            continue
        for first, *rest in paths:
            _add_member(
                members.setdefault(str(first), []), _nested(rest, shown[shown_key]), is_nested=bool(rest)
            )
        # A key that another field reads too is not dropped, whichever spelling wins here.
        own_keys = [path[0] for path in paths if uses[path[0]] == 1]
        if len(own_keys) > 1:
            spellings.append(own_keys)
    properties = {
        key: options[0] if len(options) == 1 else {"anyOf": options} for key, options in members.items()
    }
    generated = generated | {"properties": shown | properties, HIDDEN: hidden}
    return generated | {SPELLINGS: spellings} if spellings else generated


def _add_member(options: list[Schema], member: Schema, is_nested: bool) -> None:
    """Fields whose paths start alike share one object."""
    for index, option in enumerate(options):
        if is_nested and "properties" in option and "properties" in member:
            options[index] = merge(option, member)
            return
    options.append(member)


def _nested(steps: list[str | int], member: Schema) -> Schema:
    """The schema of a value that holds `member` at the end of `steps`."""
    if not steps:
        return member
    step, *rest = steps
    inner = _nested(rest, member)
    if isinstance(step, str):
        return {"type": "object", "properties": {step: inner}}
    if step < 0:
        return {"type": "array"}  # A schema cannot count from the end.
    # The items before it may belong to other fields, or to none.
    earlier_items: list[Schema] = [{} for _ in range(step)]
    return {"type": "array", "prefixItems": [*earlier_items, inner]}
