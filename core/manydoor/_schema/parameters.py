"""Validates arguments as pydantic would, and refuses what it would change or drop in silence.

Callers are shown one name for each field. A call also takes whatever else the model does: its other
aliases, and the shapes that its validators read. `Parameters` conforms to a wider schema that says so.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, core_schema

from manydoor._model.errors import dotted
from manydoor._model.spec import Schema
from manydoor._schema.arguments import DECIMAL, HIDDEN, RESHAPED, SPELLINGS, Conformer, Mismatch, unknown_key
from manydoor._schema.core_schemas import (
    RECORDS,
    SETS,
    Node,
    core_nodes,
    is_users_function,
    rewrite_core,
    validator_of,
)
from manydoor._schema.generator import Generator
from manydoor._schema.hints import schema_of
from manydoor._schema.lossless import (
    keep_distinct_members,
    keeping_keys,
    may_merge_keys,
    place_of,
    unlabelled,
)
from manydoor._schema.plain_form import for_input
from manydoor._schema.reshaping import UNKNOWN_KEY, refuse_unused_keys, watching
from manydoor._schema.walk import merge

AliasPath = list[str | int]

_PATHS = "manydoor_paths"
"""The key, in a record's metadata, of the alias paths by which each field may be given."""
_MOST_ERRORS = 10
_NEED_CHECKS = ("decimal", *SETS)


class Parameters:
    """The validator of one function's arguments. Raises what pydantic does for a type with no JSON Schema."""

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        self._adapter = adapter
        self.schema = for_input(schema_of(adapter, "validation"))
        """The schema that callers are shown."""

    def validate(self, arguments: Mapping[str, Any], ignore_unknown: bool) -> dict[str, Any]:
        """Raises `Mismatch` or `ValidationError`, which `describe` words."""
        fitted = self._conformers[ignore_unknown](arguments)
        if self._is_reshaped and not ignore_unknown:
            with watching():
                return self._with_types(fitted)
        return self._with_types(fitted)

    def _with_types(self, fitted: Any) -> dict[str, Any]:
        # Lax, since JSON types are checked already and dates or enums still arrive as text.
        values: dict[str, Any] = self._validator.validate_python(fitted, strict=False)
        return values

    @cached_property
    def _is_reshaped(self) -> bool:
        return any(map(_may_reshape, core_nodes(self._adapter.core_schema)))

    @cached_property
    def _is_ordinary(self) -> bool:
        """Whether the shown schema and pydantic's own validator do all that is needed."""
        return not self._is_reshaped and not any(map(_needs_checks, core_nodes(self._adapter.core_schema)))

    @cached_property
    def _conformers(self) -> list[Conformer]:
        schema = self.schema
        if not self._is_ordinary:
            schema = for_input(_Accepted().generate(rewrite_core(self._adapter.core_schema, _with_paths)))
        return [Conformer(schema, decode=True, ignore_unknown=ignore) for ignore in (False, True)]

    @cached_property
    def _validator(self) -> Any:
        if self._is_ordinary:
            return self._adapter.validator
        return validator_of(rewrite_core(self._adapter.core_schema, self._with_checks))

    def _with_checks(self, node: Node, config: Node) -> Any:
        if node["type"] in SETS:
            return core_schema.no_info_wrap_validator_function(keep_distinct_members, node)
        if node["type"] not in RECORDS:
            return keeping_keys(unlabelled(node), config)
        node = _with_paths(node, config)
        if (
            not self._is_reshaped
            or node.get("extra_behavior", config.get("extra_fields_behavior")) == "allow"
        ):
            return node
        known = dict.fromkeys(str(path[0]) for paths in node["metadata"][_PATHS].values() for path in paths)
        return core_schema.no_info_before_validator_function(partial(refuse_unused_keys, known), node)


def describe(error: Mismatch | ValidationError) -> str:
    """Word a validation error without the offending values, which may be secret."""
    if isinstance(error, Mismatch):
        return str(error)
    problems = error.errors(include_input=False, include_url=False)[:_MOST_ERRORS]
    return " ".join(dict.fromkeys(map(_sentence, problems)))


def _sentence(problem: ErrorDetails) -> str:
    place, context = place_of(problem["loc"]), problem.get("ctx", {})
    if problem["type"] == "missing":
        return f"{dotted(place)} is required."
    if problem["type"] == UNKNOWN_KEY:
        return unknown_key(place, context["key"], context["known"])
    if problem["type"] == "union_tag_not_found" and context["discriminator"].startswith("'"):
        tag = context["discriminator"].split("'")[-2]  # Pydantic words it as `'name' | 'alias'`.
        return f"{dotted((*place, tag))} is required."
    return f"{dotted(place)}: {problem['msg'].rstrip('.')}."


def _may_reshape(node: Node) -> bool:
    sees_input = node["type"] in ("function-before", "function-wrap")
    return sees_input and is_users_function(node["function"]["function"])


def _needs_checks(node: Node) -> bool:
    if node["type"] in _NEED_CHECKS or "validation_alias" in node:
        return True
    config = node.get("config", {})
    alters_keys = may_merge_keys({"type": "dict", "keys_schema": {"type": "str"}}, config)
    return alters_keys or may_merge_keys(node, config)


def _fields_of(record: Node) -> dict[str, Node]:
    fields = record["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def _with_paths(node: Node, config: Node) -> Node:
    """Note in a record's node how each of its fields may be given."""
    if node["type"] not in RECORDS:
        return node
    paths = {}
    for name, field in _fields_of(node).items():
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
    return generated | {RESHAPED: True} if _may_reshape(node) else generated


def _with_aliases(generated: Schema, record: Node) -> Schema:
    """Give an object's schema a property for every way to spell each field."""
    paths_by_field: dict[str, list[AliasPath]] = record.get("metadata", {}).get(_PATHS, {})
    shown = generated["properties"]
    members: dict[str, list[Schema]] = {}
    uses = Counter(path[0] for paths in paths_by_field.values() for path in paths)
    spellings, hidden = [], []
    for paths in paths_by_field.values():
        keys = [str(path[0]) for path in paths if len(path) == 1]
        if keys[0] not in shown:
            hidden += [path[0] for path in paths]
            continue
        for first, *rest in paths:
            _add_member(members.setdefault(str(first), []), _nested(rest, shown[keys[0]]), bool(rest))
        # A key that another field reads too is not dropped, whichever spelling wins here.
        if len(own_keys := [path[0] for path in paths if uses[path[0]] == 1]) > 1:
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
    inner = _nested(steps[1:], member)
    if isinstance(steps[0], str):
        return {"type": "object", "properties": {steps[0]: inner}}
    # Other items may belong to other fields, or to none.
    return {"type": "array", "prefixItems": [*[{}] * steps[0], inner]} if steps[0] >= 0 else {"type": "array"}
