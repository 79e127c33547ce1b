"""Validates arguments as pydantic would, and refuses what it would change or drop in silence."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from manydoor._model.config import Limits
from manydoor._model.errors import dotted
from manydoor._model.limits import Tally
from manydoor._model.spec import Schema
from manydoor._model.weight import NEEDS_PAUSES, SMALL, has_neighbours, weight_of
from manydoor._schema.arguments import Conformer, json_types, unknown_key
from manydoor._schema.building import validator_of
from manydoor._schema.core_schemas import (
    SETS,
    SKIPPED,
    Node,
    core_nodes,
    may_merge_keys,
    may_reshape,
    place_of,
    rewrite_core,
)
from manydoor._schema.fitting import Mismatch
from manydoor._schema.hints import schema_of
from manydoor._schema.plain_form import for_input
from manydoor._schema.reshaping import UNKNOWN_KEY, watching
from manydoor._schema.walk import alternatives

_MOST_ERRORS = 10
_NEED_CHECKS = ("decimal", *SETS)
_TEXT_KEYED_DICT: Node = {"type": "dict", "keys_schema": {"type": "str"}}


class Parameters:
    """The validator of a function's arguments, or of a settings model's table.

    Making one raises what pydantic does for a type that has no JSON Schema.

    Args:
        adapter: Pydantic's adapter for all the arguments together.
        from_json: Whether the values came as JSON, where bytes are base64. In the config they are not.
        other_keys: Keys that were taken out beforehand, so that a misspelling of one gets its hint.
    """

    def __init__(
        self, adapter: TypeAdapter[Any], *, from_json: bool = True, other_keys: Sequence[str] = ()
    ) -> None:
        self._adapter = adapter
        self._from_json = from_json
        self._other_keys = other_keys
        self.schema = for_input(schema_of(adapter, "validation"))
        """The schema that callers are shown."""

    def validate(
        self, arguments: Mapping[str, Any], ignore_unknown: bool, limits: Limits, is_small: bool = False
    ) -> Any:
        """Return the values in their declared types. In a large request, only the first errors are found.

        `is_small` says that the arguments are known to weigh at most `SMALL`, which saves weighing them.

        Raises:
            Mismatch: A key is unknown, or a value has the wrong JSON type. `describe` words it.
            ValidationError: Pydantic refuses a value. `describe` words this too.
            Failure: `too_large`, if the values would pass `limits.containers`.
        """
        conformer = self._conformers[ignore_unknown]
        weight = SMALL if is_small else weight_of(arguments, NEEDS_PAUSES)
        fitted = conformer(arguments) if weight <= SMALL else conformer.counting(Tally(limits))(arguments)
        if fitted is not arguments:  # Text may have become a list.
            weight = weight_of(fitted, NEEDS_PAUSES)
        validator = self._validator_for(weight)
        # Lax, since JSON types are checked already and dates or enums still arrive as text.
        if self._is_reshaped and not ignore_unknown:
            with watching():
                return validator.validate_python(fitted, strict=False)
        return validator.validate_python(fitted, strict=False)

    def _validator_for(self, weight: int) -> Any:
        if weight <= SMALL:
            return self._validator
        if weight > NEEDS_PAUSES and has_neighbours.get():
            return self._pausing_validator
        return self._early_stopping_validator

    @cached_property
    def _is_reshaped(self) -> bool:
        return any(map(may_reshape, core_nodes(self._adapter.core_schema)))

    @cached_property
    def _is_ordinary(self) -> bool:
        """Whether the shown schema and pydantic's own validator do all that is needed."""
        return not self._is_reshaped and not any(map(_needs_checks, core_nodes(self._adapter.core_schema)))

    @cached_property
    def _conformers(self) -> dict[bool, Conformer]:
        """By whether unknown keys are ignored."""
        schema = self.schema
        if not self._is_ordinary:
            from manydoor._schema.accepted import accepted_schema

            schema = accepted_schema(self._adapter.core_schema)
        forgives = any(
            node.get("on_error", "raise") != "raise" for node in core_nodes(self._adapter.core_schema)
        )
        # Pydantic makes the copy that the function gets.
        return {
            ignore: Conformer(
                schema,
                decode=self._from_json,
                ignore_unknown=ignore,
                other_keys=self._other_keys,
                shares=True,
                trusts_required=self._is_ordinary and not forgives,
            )
            for ignore in (False, True)
        }

    @cached_property
    def _validator(self) -> Any:
        return self._adapter.validator if self._is_ordinary else validator_of(self._checking_schema)

    @cached_property
    def _early_stopping_validator(self) -> Any:
        from manydoor._schema.pacing import stopping_early

        return validator_of(rewrite_core(self._checking_schema, stopping_early))

    @cached_property
    def _pausing_validator(self) -> Any:
        from manydoor._schema.pacing import stopping_early, validating_with_pauses

        schema = rewrite_core(self._checking_schema, stopping_early)
        return validator_of(rewrite_core(schema, validating_with_pauses))

    @cached_property
    def _checking_schema(self) -> Any:
        from manydoor._schema.accepted import checking_schema

        return checking_schema(self._adapter.core_schema, self._is_reshaped)


class DeclaredParameters:
    """The validator of a capability from `Plugin.add`, which has a schema and no types."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._required = schema.get("required", ())
        self._conformers = {ignore: Conformer(schema, ignore_unknown=ignore) for ignore in (False, True)}

    def validate(
        self, arguments: Mapping[str, Any], ignore_unknown: bool, limits: Limits, is_small: bool = False
    ) -> Any:
        """Return the values in their declared JSON types. Small arguments need no count of their containers.

        Raises:
            Mismatch: A key is unknown, a value has the wrong JSON type, or a required one is missing or null.
            Failure: `too_large`, if text that stands for lists and objects passes `limits.containers`.
        """
        conformer = self._conformers[ignore_unknown]
        values = conformer(arguments) if is_small else conformer.counting(Tally(limits))(arguments)
        for name in self._required:
            if name not in values:
                raise Mismatch(f"{name} is required.")
            if values[name] is None and not self._allows_null(name):
                raise Mismatch(f"{name} is required, and cannot be null.")
        return values

    def _allows_null(self, name: str) -> bool:
        member = self._schema.get("properties", {}).get(name)
        shapes = alternatives(member, self._schema)
        # A schema that was made from OpenAPI 3.0 says `nullable`.
        return any(json_types(shape) & {"null", "any"} or shape.get("nullable") for shape in shapes)


def describe(error: Mismatch | ValidationError) -> str:
    """Word a validation error without the offending values, which may be secret."""
    if isinstance(error, Mismatch):
        return str(error)
    found = error.errors(include_input=False, include_url=False)
    problems = [problem for problem in found if problem["type"] != SKIPPED][:_MOST_ERRORS]
    return " ".join(dict.fromkeys(map(_sentence, problems)))


def _sentence(problem: ErrorDetails) -> str:
    place, context = place_of(problem["loc"]), problem.get("ctx", {})
    if problem["type"] == "missing":
        return f"{dotted(place)} is required."
    if problem["type"] == UNKNOWN_KEY:
        return unknown_key(place, context["key"], context["known"])
    # Pydantic words a tag's field as `'name'` or `'name' | 'alias'`, and a function without quotes.
    if problem["type"] == "union_tag_not_found" and context["discriminator"].startswith("'"):
        tag = context["discriminator"].removesuffix("'").rpartition("'")[2]
        return f"{dotted((*place, tag))} is required."
    return f"{dotted(place)}: {problem['msg'].rstrip('.')}."


def _needs_checks(node: Node) -> bool:
    if node["type"] in _NEED_CHECKS or "validation_alias" in node:
        return True
    config = node.get("config", {})
    config_alters_keys = may_merge_keys(_TEXT_KEYED_DICT, config)
    return config_alters_keys or may_merge_keys(node, config)
