"""Checks a result against its declared type, and turns it into JSON.

The steps are: survey it, simplify it if the survey found cause, validate it, serialize it, and settle what
JSON cannot hold.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, to_json

from manydoor._model.config import Limits
from manydoor._model.errors import dotted
from manydoor._model.json_pieces import parse_in_pieces
from manydoor._model.limits import LONG_INTEGER, MOST_DIGITS, load_plain_json
from manydoor._model.pauses import dump_json, free_gradually
from manydoor._model.rendering import encodable
from manydoor._schema.building import validator_of
from manydoor._schema.core_schemas import core_nodes, rewrite_core
from manydoor._schema.dumped import SCALARS, Dumped, Misfit
from manydoor._schema.frames import is_array_type
from manydoor._schema.lossless import first_problem, lossless_result, lossless_result_with_series
from manydoor._schema.pacing import stopping_early, validating_with_pauses
from manydoor._schema.plain_values import Path, Simplifier, check_texts_stay_apart, is_cell, survey
from manydoor._schema.serializing import CarefulSerializer, Findings, schema_needs_care, type_needs_care

_ROOT = ("result",)
_TOO_MANY_DIGITS = 10**MOST_DIGITS
# The types whose valid values are written alike with or without their schema.
_WRITTEN_AS_THEY_ARE = frozenset(
    {"any", "str", "int", "float", "bool", "none", "nullable", "union", "list", "tuple", "dict"}
)


class Dumper:
    """Dumps the values of one declared type. Each validator and serializer is built when first needed."""

    def __init__(self, adapter: TypeAdapter[Any], hint: Any) -> None:
        self._adapter = adapter
        self._careful = CarefulSerializer(adapter.core_schema, hint)
        self._validators: dict[tuple[bool, bool], SchemaValidator] = {}

    def dump(self, result: Any, limits: Limits, pauses: bool) -> Dumped:
        """Turn a result into JSON data. It fails as `ResultType.dump` does."""
        # A simple result needs no `Simplifier`. A plain one is safe with pydantic's own serializer too.
        kind: type = type(result)
        holds_models = True
        if kind in SCALARS:
            is_simple, is_plain = True, True
        elif BaseModel in kind.__mro__:
            is_simple, is_plain = True, not type_needs_care(kind)
        else:
            is_simple, other_types = survey(result, limits)
            is_plain = is_simple and not any(map(type_needs_care, other_types))
            holds_models = bool(other_types)
        valid = self._validate(result, limits, is_simple, pauses)
        if pauses:
            held = [valid]
            del valid
            return self._dump_with_pauses(held, is_data=is_plain and not holds_models)
        if is_plain and not self._needs_care:
            try:
                value = self._adapter.serializer.to_python(valid, mode="json", by_alias=True, warnings=False)
            except (TypeError, ValueError):
                pass  # A model holds what its type does not say. The careful serializer finds the place.
            else:
                return _settled(value, None)
        return _settled(*self._careful.dump(valid, pauses=False))

    def _dump_with_pauses(self, held: list[Any], is_data: bool) -> Dumped:
        """`held` has the valid result, which is a copy as large as the result, and is freed gradually."""
        text = _strict_json(held[0], dump_json) if is_data and self._is_written_as_it_is else None
        if text is not None:
            # Reading the text back makes one copy of the data, where the careful serializer makes two.
            free_gradually(held)
            return Dumped(parse_in_pieces(text.encode(), load_plain_json), text)
        value, findings = self._careful.dump(held[0], pauses=True)
        free_gradually(held)
        return _settled(value, findings)

    def _validate(self, result: Any, limits: Limits, is_simple: bool, pauses: bool) -> Any:
        has_series = False
        if not is_simple:
            simplifier = Simplifier(limits, self._array_types)
            result = simplifier.visit(result, _ROOT)
            has_series = simplifier.found_series
        try:
            return self._validator(has_series, pauses).validate_python(result, by_name=True)
        except ValidationError as error:
            if is_simple and "string_unicode" in str(error):  # The survey does not look for surrogates.
                return self._validate(result, limits, is_simple=False, pauses=pauses)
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
    def _is_written_as_it_is(self) -> bool:
        nodes = core_nodes(self._adapter.core_schema)
        return not self._needs_care and all(node["type"] in _WRITTEN_AS_THEY_ARE for node in nodes)

    def _validator(self, has_series: bool, pauses: bool) -> SchemaValidator:
        if (has_series, pauses) not in self._validators:
            lossless = lossless_result_with_series if has_series else lossless_result
            # Only the first fault of a result is ever told.
            schema = rewrite_core(rewrite_core(self._adapter.core_schema, lossless), stopping_early)
            if pauses:
                schema = rewrite_core(schema, validating_with_pauses)
            self._validators[has_series, pauses] = validator_of(schema)
        return self._validators[has_series, pauses]


def _settled(value: Any, findings: Findings | None) -> Dumped:
    """Make the JSON text. Serialized data may still hold placeholders, NaN, infinity and surrogates."""
    binary = frozenset(findings.binary) if findings else frozenset()
    misfits = findings.misfits if findings else {}
    if type(value) is str and not misfits:
        return Dumped(encodable(value), None, binary)
    write = dump_json if findings and findings.pauses else to_json
    if not misfits and (text := _strict_json(value, write)) is not None:
        return Dumped(value, text, binary)
    value = _settle(value, _ROOT, misfits)
    return Dumped(value, write(value).decode(), binary, emptied=True)


def _strict_json(value: Any, write: Callable[[Any], bytes]) -> str | None:
    """The JSON text of `value`, or None if it may hold a lone surrogate, NaN, infinity or a long integer."""
    try:
        text = write(value)
        # Each of these may be only a part of a string.
        if b"NaN" in text or b"Infinity" in text or (len(text) > MOST_DIGITS and _has_many_digits(text)):
            parse_in_pieces(text, load_plain_json)
    except ValueError:
        return None
    return text.decode()


def _has_many_digits(text: bytes) -> bool:
    """A run of too many digits covers a whole block of half that length, wherever it starts."""
    block = MOST_DIGITS // 2
    return any(text[start : start + block].isdigit() for start in range(0, len(text) - block + 1, block))


def _settle(value: Any, path: Path, misfits: dict[str, str]) -> Any:
    if isinstance(value, str):
        if value in misfits:
            raise Misfit(f"{dotted(path)} {misfits[value]}")
        return encodable(value)
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value) and is_cell(path):
            return None
        raise Misfit(f"{dotted(path)} is {value}, which JSON cannot hold")
    if isinstance(value, int) and abs(value) >= _TOO_MANY_DIGITS:
        raise Misfit(f"{dotted(path)} is {LONG_INTEGER}. Return it as text")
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
