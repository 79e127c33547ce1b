"""Checks a result against its declared type, and turns it into JSON.

survey → simplify, if the survey found cause → validate → serialize → settle what JSON cannot hold
"""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel, PydanticSchemaGenerationError, ValidationError
from pydantic_core import SchemaValidator, from_json, to_json

from manydoor._model.config import Limits
from manydoor._model.content import Content, WithContent
from manydoor._model.errors import dotted
from manydoor._model.rendering import encodable
from manydoor._schema.core_schemas import core_nodes, rewrite_core, validator_of
from manydoor._schema.frames import is_array_type
from manydoor._schema.hints import adapter_for, parts, schema_of
from manydoor._schema.lossless import first_problem, lossless_result, lossless_result_with_series
from manydoor._schema.plain_form import for_output
from manydoor._schema.plain_values import (
    SCALARS,
    Misfit,
    Path,
    Simplifier,
    check_texts_stay_apart,
    is_cell,
    survey,
)
from manydoor._schema.ported import declares_ported
from manydoor._schema.serializing import CarefulSerializer, Findings, schema_needs_care, type_needs_care

_ROOT = ("result",)


class Dumped(NamedTuple):
    """A result as JSON data."""

    value: Any
    json: str | None
    """None for a string."""
    binary: frozenset[str] = frozenset()
    """The strings in `value` that are the base64 of bytes."""
    emptied: bool = False
    """Whether a NaN became null after validation, so that the type may not allow it."""


class ResultType:
    """Checks and serialises the values of one declared type."""

    def __init__(self, hint: Any) -> None:
        classes = [part for part in parts(hint) if isinstance(part, type)]
        # Content types, arrays and frames say too little for a schema, so the result counts as undeclared.
        try:
            self._adapter = adapter_for(Any if WithContent in classes or declares_ported(hint) else hint)
        except PydanticSchemaGenerationError:
            if not any(map(is_array_type, classes)):
                raise
            self._adapter = adapter_for(Any)
        is_content = any(issubclass(kind, Content) for kind in classes)
        self.schema = None if is_content else for_output(schema_of(self._adapter, "serialization")) or None
        self._careful = CarefulSerializer(self._adapter.core_schema, hint)

    def dump(self, result: Any, limits: Limits) -> Dumped:
        """Raises `Misfit`, which names the path, for a result that would not arrive as it was returned."""
        kind: type = type(result)
        if kind in SCALARS:
            is_simple, is_plain = True, True
        elif BaseModel in kind.__mro__:
            is_simple, is_plain = True, not type_needs_care(kind)
        else:
            is_simple, other_types = survey(result)
            is_plain = is_simple and not any(map(type_needs_care, other_types))
        valid = self._validate(result, limits, is_simple)
        if is_plain and not self._needs_care:
            try:
                value = self._adapter.serializer.to_python(valid, mode="json", by_alias=True, warnings=False)
            except (TypeError, ValueError):
                pass  # A model holds what its type does not say. The careful serializer finds the place.
            else:
                return _settled(value, None)
        return _settled(*self._careful.dump(valid))

    def _validate(self, result: Any, limits: Limits, is_simple: bool) -> Any:
        validator = self._validator
        if not is_simple:
            simplifier = Simplifier(limits, self._array_types)
            result = simplifier.visit(result, _ROOT)
            if simplifier.found_series:
                validator = self._series_validator
        try:
            return validator.validate_python(result, by_name=True)
        except ValidationError as error:
            if is_simple and "string_unicode" in str(error):  # The survey does not look for surrogates.
                return self._validate(result, limits, is_simple=False)
            raise Misfit(first_problem(error)) from None

    @cached_property
    def _array_types(self) -> tuple[type, ...]:
        """The classes of numpy and pandas that the declared type takes as they are, and serializes itself."""
        nodes = core_nodes(self._adapter.core_schema)
        classes = (node["cls"] for node in nodes if node["type"] == "is-instance")
        return tuple(kind for kind in classes if isinstance(kind, type) and is_array_type(kind))

    @cached_property
    def _needs_care(self) -> bool:
        return schema_needs_care(self._adapter.core_schema)

    @cached_property
    def _validator(self) -> SchemaValidator:
        return validator_of(rewrite_core(self._adapter.core_schema, lossless_result))

    @cached_property
    def _series_validator(self) -> SchemaValidator:
        return validator_of(rewrite_core(self._adapter.core_schema, lossless_result_with_series))


def result_type(hint: Any) -> ResultType:
    """Return the `ResultType` of a hint, which tools that declare the same one share."""
    try:
        return _shared_type(hint, repr(hint))
    except TypeError:  # An unhashable hint; a real error comes again below.
        return ResultType(hint)


@lru_cache(maxsize=1024)
def _shared_type(hint: Any, spelling: str) -> ResultType:
    """`spelling` tells apart hints that compare equal, such as `int | float` and `float | int`."""
    return ResultType(hint)


def _settled(value: Any, findings: Findings | None) -> Dumped:
    """Make the JSON text. Serialized data may still hold placeholders, NaN, infinity and surrogates."""
    binary = frozenset(findings.binary) if findings else frozenset()
    misfits = findings.misfits if findings else {}
    if type(value) is str and not misfits:
        return Dumped(encodable(value), None, binary)
    if not misfits and (text := _strict_json(value)) is not None:
        return Dumped(value, text, binary)
    value = _settle(value, _ROOT, misfits)
    return Dumped(value, to_json(value).decode(), binary, emptied=True)


def _strict_json(value: Any) -> str | None:
    """The JSON text of `value`, or None if it holds a lone surrogate, NaN or infinity."""
    try:
        text = to_json(value).decode()
        if "NaN" in text or "Infinity" in text:  # Either may be only a word in a string.
            from_json(text, allow_inf_nan=False)
    except ValueError:
        return None
    return text


def _settle(value: Any, path: Path, misfits: dict[str, str]) -> Any:
    if isinstance(value, str):
        if value in misfits:
            raise Misfit(f"{dotted(path)} {misfits[value]}")
        return encodable(value)
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value) and is_cell(path):
            return None
        raise Misfit(f"{dotted(path)} is {value}, which JSON cannot hold")
    if isinstance(value, list):
        check_texts_stay_apart(value, path)
        return [_settle(item, (*path, index), misfits) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    settled = {}
    for key, item in value.items():
        name = _settle(key, path, misfits)
        if name in settled:
            raise Misfit(f"{dotted(path)} has two keys that are both {name[:80]!r} in JSON")
        settled[name] = _settle(item, (*path, name), misfits)
    return settled
