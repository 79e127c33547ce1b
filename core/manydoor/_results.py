"""Turns what a function returned into checked JSON."""

import math
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import SchemaSerializer, core_schema, to_json

from manydoor._config import Limits
from manydoor._content import Content, File, Message, Text, WithContent
from manydoor._errors import Failure, dotted
from manydoor._hints import adapter_for, parts, schema_of
from manydoor._limits import check_depth, gather, too_deep, too_large
from manydoor._rendering import encodable
from manydoor._schemas import for_output, subschemas
from manydoor._spec import Spec


class Encoded(NamedTuple):
    """A result as a JSON value and as its text, before redaction."""

    value: Any
    json: str | None
    """None for a string, whose JSON text most doors never need."""
    is_content: bool
    content: tuple[dict[str, str], ...] = ()
    """The content blocks that came beside data."""
    binary: frozenset[str] = frozenset()
    """The strings in `value` that are the base64 of bytes, which redaction must leave alone."""


class ResultType:
    """Checks and serialises the values of one declared type."""

    def __init__(self, hint: Any) -> None:
        self._adapter = adapter_for(hint)
        content = any(isinstance(part, type) and issubclass(part, Content) for part in parts(hint))
        self.schema = None if content else for_output(schema_of(self._adapter, "serialization")) or None
        self._serializer: Any = self._adapter.serializer
        if self.schema and any("contentEncoding" in node for node in subschemas(self.schema)):
            # A model's own serializer writes bytes as UTF-8, and fails on binary data.
            self._serializer = SchemaSerializer(_with_base64(self._adapter.core_schema), None, False)

    def dump(self, result: Any) -> tuple[Any, str | None]:
        result = self._adapter.validator.validate_python(result, by_name=True)
        value = self._serializer.to_python(
            result, mode="json", by_alias=True, warnings=False, fallback=_block
        )
        if type(value) is str:
            return encodable(value), None
        text = to_json(value).decode()
        if "null" in text or "NaN" in text or "Infinity" in text:
            # Inside a model, JSON mode may already have turned NaN into null.
            raw = self._serializer.to_python(result, by_alias=True, warnings=False)
            probe = to_json(raw, bytes_mode="base64", serialize_unknown=True)
            if b"NaN" in probe or b"Infinity" in probe:
                _refuse_non_finite(raw, ("result",))
        return value, text

    def plain(self, result: Any) -> Any:
        return self._serializer.to_python(result, by_alias=True, warnings=False)


class Encoder:
    """Encodes the results of one capability. Raises `Failure` for one that breaks its type or a limit."""

    def __init__(self, spec: Spec, result_type: ResultType, limits: Limits) -> None:
        self._spec = spec
        self._type = result_type
        self._limits = limits

    def __call__(self, result: Any) -> Encoded:
        if isinstance(result, Encoded):
            return result
        if isinstance(result, WithContent):
            return self._with_content(result)
        if isinstance(result, Iterator):
            result = gather(result, self._limits)
        blocks = self._blocks(result)
        try:
            value, text = self._dump(result) if blocks is None else _dump(result_type(Any), blocks)
        except _Misfit as misfit:
            raise Failure(f"{self._spec.name} returned a wrong result: {misfit}.", "internal") from None
        except (ValueError, RecursionError) as error:
            if isinstance(error, RecursionError) or re.search(
                "Circular reference|depth exceeded", str(error)
            ):
                raise too_deep("result", self._limits) from None
            raise
        # A character takes at most six bytes, so most results need no exact count.
        most = self._limits.message_bytes
        if len(text or value) * 6 > most and len(text.encode() if text else to_json(value)) > most:
            raise too_large("result", self._limits)
        if text and len(text) > 2 * self._limits.depth:
            check_depth(value, "result", self._limits)
        return Encoded(value, text, blocks is not None)

    @cached_property
    def choices(self) -> frozenset[str]:
        """The schema's enum values, which redaction must leave alone."""
        nodes = subschemas(self._spec.output_schema or {})
        return frozenset(one for node in nodes for one in node.get("enum", ()) if isinstance(one, str))

    def _with_content(self, result: WithContent) -> Encoded:
        encoded = self(result.value)
        blocks = self._blocks_beside(result)
        if len(to_json([encoded.value, blocks])) > self._limits.message_bytes:
            raise too_large("result", self._limits)
        return encoded._replace(content=blocks)

    def _blocks_beside(self, result: WithContent) -> tuple[dict[str, str], ...]:
        blocks, _ = _dump(result_type(Any), [block.to_json() for block in result.content])
        return tuple(blocks)

    def _blocks(self, result: Any) -> Any:
        """Return `result` as content blocks or messages, or None when it is data."""
        spec = self._spec
        items = result if isinstance(result, (list, tuple)) else [result]
        if spec.kind == "prompt":
            if not all(isinstance(item, (str, Content, Message)) for item in items):
                raise Failure(f"{spec.name} must return text, content or Message objects.", "internal")
            return [(item if isinstance(item, Message) else Message(item)).to_json() for item in items]
        if spec.kind == "resource" and isinstance(result, bytes):
            return File(result, spec.mime_type).to_json()
        if spec.output_schema or not any(isinstance(item, Content) for item in items):
            return None
        blocks = [_as_content(item).to_json() for item in items]
        return blocks if items is result else blocks[0]

    def _dump(self, result: Any) -> tuple[Any, str | None]:
        if isinstance(result, bytes) and self._spec.output_schema is None:
            result = _base64(result)
        value, text = _dump(self._type, result)
        # Pydantic trusts model instances, even ones changed after they were made.
        if self._validator and not self._validator.is_valid(value):
            error = next(self._validator.iter_errors(value))
            raise _Misfit(f"{dotted(('result', *error.instance_path))}: {error.message}")
        return value, text

    @cached_property
    def _validator(self) -> Any:
        schema = self._spec.output_schema
        if schema is None or (schema == self._type.schema and "properties" not in str(schema)):
            return None
        from jsonschema_rs import validator_for

        return validator_for(schema, offline=True, validate_formats=False, mask="the value")


class _Misfit(Exception):
    pass


def result_type(hint: Any) -> ResultType:
    try:
        return _shared_type(hint, repr(hint))
    except TypeError:  # An unhashable hint; a real error comes again below.
        return ResultType(hint)


@lru_cache(maxsize=1024)
def _shared_type(hint: Any, spelling: str) -> ResultType:
    """`spelling` tells apart hints that compare equal, such as `int | float` and `float | int`."""
    return ResultType(hint)


def _dump(declared: ResultType, result: Any) -> tuple[Any, str | None]:
    try:
        return declared.dump(result)
    except ValueError as error:
        if "surrogate" in str(error) or "string_unicode" in str(error):
            return result_type(Any).dump(_mended(declared.plain(result)))
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            raise _Misfit(f"{dotted(('result', *first['loc']))}: {first['msg']}") from None
        raise


def _as_content(item: Any) -> Content:
    if isinstance(item, Content):
        return item
    return Text(item if isinstance(item, str) else to_json(_dump(result_type(Any), item)[0]).decode())


def _block(unknown: Any) -> Any:
    if isinstance(unknown, Content):
        return unknown.to_json()
    mend = "Return a list, dict or model, or declare the result as one."
    raise Failure(f"The result holds a {type(unknown).__name__}, which has no JSON form. {mend}", "internal")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _with_base64(node: Any) -> Any:
    if type(node) in (list, tuple):
        return type(node)(map(_with_base64, node))
    if type(node) is not dict:
        return node
    copy = {key: _with_base64(held) for key, held in node.items()}
    if copy.get("type") == "bytes":
        copy.setdefault(
            "serialization", core_schema.plain_serializer_function_ser_schema(_base64, when_used="json")
        )
    return copy


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return {_mended(key): _mended(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_mended(item) for item in value]
    return encodable(value) if isinstance(value, str) else value


def _refuse_non_finite(value: Any, path: tuple[object, ...]) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise _Misfit(f"{dotted(path)} is {value}, which JSON cannot hold")
    if isinstance(value, (dict, list, tuple, set, frozenset)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_non_finite(item, (*path, key))
