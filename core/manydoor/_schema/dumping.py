"""Checks a result against its declared type, and turns it into JSON.

The steps are: survey it, simplify it if the survey found cause, validate it, serialize it, and settle what
JSON cannot hold.
"""

import math
from functools import cached_property
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, from_json, to_json

from manydoor._model.config import Limits
from manydoor._model.errors import dotted
from manydoor._model.rendering import encodable
from manydoor._schema.building import validator_of
from manydoor._schema.core_schemas import core_nodes, rewrite_core
from manydoor._schema.dumped import SCALARS, Dumped, Misfit
from manydoor._schema.frames import is_array_type
from manydoor._schema.lossless import first_problem, lossless_result, lossless_result_with_series
from manydoor._schema.plain_values import Path, Simplifier, check_texts_stay_apart, is_cell, survey
from manydoor._schema.serializing import CarefulSerializer, Findings, schema_needs_care, type_needs_care

_ROOT = ("result",)


class Dumper:
    """Dumps the values of one declared type. Each validator and serializer is built when first needed."""

    def __init__(self, adapter: TypeAdapter[Any], hint: Any) -> None:
        self._adapter = adapter
        self._careful = CarefulSerializer(adapter.core_schema, hint)

    def dump(self, result: Any, limits: Limits) -> Dumped:
        """Turn a result into JSON data. It fails as `ResultType.dump` does."""
        # A simple result needs no `Simplifier`. A plain one is safe with pydantic's own serializer too.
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
