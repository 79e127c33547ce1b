"""Writes a validated result as JSON data, where pydantic's own serializer would change or lose something.

Left alone, pydantic merges keys that are spelt alike, writes bytes as each model's config says, and turns
infinity into null. Here a copy of its serializer calls back wherever the type does not settle the matter.
"""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from enum import Enum
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic_core import PydanticSerializationUnexpectedValue, SchemaSerializer, core_schema

from manydoor._model.content import Content
from manydoor._model.pauses import Pause, with_pauses
from manydoor._schema.building import serializer_of
from manydoor._schema.core_schemas import (
    DICTS,
    RECORDS,
    Node,
    core_nodes,
    is_users_function,
    key_type,
    rewrite_core,
)
from manydoor._schema.dumped import SCALARS, base64_of
from manydoor._schema.frames import Labelled, NoPlainForm, from_array_type, is_array_type
from manydoor._schema.hints import adapter_for
from manydoor._schema.pacing import serializing_with_pauses
from manydoor._schema.plain_values import COLLECTIONS, is_plain_dataclass, json_keys

_BYTES = (bytes, bytearray, memoryview)
_KEEP_NON_FINITE: Any = {"ser_json_inf_nan": "constants"}
# Two different keys of one of these types are never spelt alike in JSON.
_DISTINCT_KEYS = ("int", "date", "uuid")
_TIME_SETTINGS = ("ser_json_temporal", "ser_json_timedelta")
# Before 2.14, pydantic makes a named tuple by a call, and writes it as it would an untyped value.
_UNTYPED = ("any", "call")
_FUNCTIONS = ("function-plain", "function-wrap")


class Findings:
    """What the callbacks met in one result."""

    def __init__(self, pauses: bool) -> None:
        self.pauses = pauses
        """Whether the result is so large that other threads must get their turn."""
        self.binary: set[str] = set()
        """The base64 strings that stand for bytes."""
        self.misfits: dict[str, str] = {}
        """What is wrong, by the placeholder that was written in the value's place.

        Pydantic tells a callback no path, so the path is found by looking for the placeholder.
        """


_findings: ContextVar[Findings] = ContextVar("findings")


class CarefulSerializer:
    """Serializes the values of one hint, by its core schema."""

    def __init__(self, schema: Any, hint: Any) -> None:
        self._schema = schema
        # Pydantic writes untyped dates and durations as the outermost model says.
        own = getattr(hint, "model_config", {})
        self._config = _KEEP_NON_FINITE | {key: own[key] for key in _TIME_SETTINGS if key in own}
        self._built: dict[tuple[bool, bool], SchemaSerializer] = {}

    def dump(self, value: Any, pauses: bool) -> tuple[Any, Findings]:
        """Return `value` as JSON data, which may still hold placeholders, NaN and lone surrogates."""
        findings = Findings(pauses)
        token = _findings.set(findings)
        try:
            return self.write(value), findings
        finally:
            _findings.reset(token)

    def write(self, value: Any) -> Any:
        """Serialize a part of the result that is being dumped."""
        with_pandas = "pandas" in sys.modules  # Only then can a datetime be a NaT.
        pauses = _findings.get().pauses
        if (with_pandas, pauses) not in self._built:
            schema = rewrite_core(self._schema, partial(_with_callbacks, with_pandas))
            if pauses:
                schema = rewrite_core(rewrite_core(schema, _with_pausing_callback), serializing_with_pauses)
            self._built[with_pandas, pauses] = serializer_of(schema, self._config)
        serializer = self._built[with_pandas, pauses]
        return serializer.to_python(value, mode="json", by_alias=True, warnings=False, fallback=_foreign)


def schema_needs_care(schema: Any) -> bool:
    """Whether pydantic's own serializer could go wrong in a place that `survey` does not see."""
    nodes = list(core_nodes(schema))
    has_models = any(node["type"] in ("model", "dataclass") for node in nodes)
    for node in nodes:
        kind = node["type"]
        runs_code = "serialization" in node or kind in ("function-after", "function-before", *_FUNCTIONS)
        if runs_code or kind in ("bytes", "generator") or _is_polymorphic(node):
            return True
        if kind in DICTS and key_type(node) not in (*_DISTINCT_KEYS, "str", "any"):
            return True
        if has_models and (kind in _UNTYPED or _keeps_extras(node, node.get("config", {}))):
            return True
    return False


@lru_cache(maxsize=1024)
def type_needs_care(kind: type) -> bool:
    """Whether pydantic could go wrong with an instance of `kind` that stands where no type is declared."""
    if issubclass(kind, Enum):
        return any(type(member.value) not in SCALARS for member in kind)
    if _is_model(kind):
        return schema_needs_care(adapter_for(kind).core_schema)
    return not issubclass(kind, (UUID, PurePath))


def _is_model(kind: type) -> bool:
    """Whether `kind` is a model or a dataclass of pydantic's."""
    return hasattr(kind, "__pydantic_fields__")


def _with_callbacks(with_pandas: bool, node: Node, config: Node) -> Node:
    """Give a node the callback that its type needs, or put one round the serializer that it has."""
    if node["type"] in RECORDS and _keeps_extras(node, config):
        node.setdefault("extras_schema", _any_written_by(_untyped))
    callback = _callback_for(node, with_pandas)
    if "config" in node:
        node["config"] = node["config"] | _KEEP_NON_FINITE
        if "serialization" not in node:  # The callback finds a subclass's serializer, so pydantic must not.
            node["config"].pop("polymorphic_serialization", None)
    own = node.get("serialization")
    if own is None:
        return node | {"serialization": callback} if callback else node
    if own["type"] == "any":
        return node | {"serialization": _written_by(_untyped)}
    if own["type"] in _FUNCTIONS and not _writes_path(own["function"]):
        if callback and own["type"] == "function-wrap":
            own.setdefault("schema", node | {"serialization": callback})
        if _encodes_bytes(own["function"]):
            own["return_schema"] = _any_written_by(_encoded_bytes)
        own.setdefault("return_schema", _any_written_by(_untyped))
    return node


def _with_pausing_callback(node: Node, config: Node) -> Node:
    """Pydantic copies what a callback returns in one call, unless there are pauses in it."""
    callback = node.get("serialization", {}).get("function")
    if callback in (_untyped, _untyped_dict, _typed_dict):
        node["serialization"]["function"] = lambda *arguments: with_pauses(callback(*arguments))
    return node


def _callback_for(node: Node, with_pandas: bool) -> Any:
    kind = node["type"]
    if kind in (*_UNTYPED, "function-plain"):
        return _written_by(_untyped)
    if kind == "bytes":
        return _written_by(_typed_bytes)
    if kind in DICTS and key_type(node) in ("str", "any") and _is_untyped(node.get("values_schema")):
        return _written_by(_untyped_dict)
    if kind in DICTS and key_type(node) not in _DISTINCT_KEYS:
        return core_schema.wrap_serializer_function_ser_schema(_typed_dict)
    if _is_polymorphic(node):
        return core_schema.wrap_serializer_function_ser_schema(partial(_as_its_own_class, node["cls"]))
    if kind in ("datetime", "timedelta") and with_pandas:
        return core_schema.wrap_serializer_function_ser_schema(_typed_time)
    return None


def _written_by(callback: Callable[[Any], Any]) -> Any:
    return core_schema.plain_serializer_function_ser_schema(callback)


def _any_written_by(callback: Callable[[Any], Any]) -> Any:
    return core_schema.any_schema(serialization=_written_by(callback))


def _is_untyped(node: Node | None) -> bool:
    return node is None or node.get("serialization", {}).get("function") is _untyped


def _is_polymorphic(node: Node) -> bool:
    """Whether `node` is a model whose subclasses are written with their own fields."""
    return "cls" in node and bool(node.get("config", {}).get("polymorphic_serialization"))


def _keeps_extras(node: Node, config: Node) -> bool:
    return "allow" in (node.get("extra_behavior"), config.get("extra_fields_behavior"))


def _writes_path(function: Any) -> bool:
    """Whether `function` is pydantic's serializer of paths, whose text needs no second look."""
    return getattr(function, "__name__", "") == "ser_path" and not is_users_function(function)


def _encodes_bytes(function: Any) -> bool:
    """Whether `function` is the serializer of a type such as `Base64Bytes`, which encodes for itself."""
    return hasattr(getattr(function, "__self__", None), "encoder")


def _untyped(value: Any) -> Any:
    """Write what has no declared type. Dates and the like are left to pydantic, and the model's config."""
    kind: type = type(value)
    if kind in SCALARS:
        return value
    if isinstance(value, dict):
        return _untyped_dict(value)
    if isinstance(value, (*COLLECTIONS, Iterator)):
        return [item if type(item) in SCALARS else _untyped(item) for item in value]
    if isinstance(value, _BYTES):
        return _typed_bytes(value)
    if isinstance(value, Labelled) or is_array_type(kind):
        return _foreign(value)
    if isinstance(value, Enum):
        return _untyped(value.value)
    if _is_model(kind):
        return _serializer_of(kind).write(value)
    if is_plain_dataclass(kind):
        return {field.name: _untyped(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def _untyped_dict(value: Any) -> Any:
    if not isinstance(value, dict):
        raise PydanticSerializationUnexpectedValue("not a dict")  # A union goes on to its next choice.
    if _is_flat(value):
        return value
    if _has_ascii_keys(value):
        return dict(zip(value, map(_untyped, value.values()), strict=True))
    try:
        keys = json_keys(value)
    except NoPlainForm as problem:
        return _placeholder(str(problem))
    _findings.get().binary.update(base64_of(key) for key in value if isinstance(key, bytes))
    return dict(zip(keys, map(_untyped, value.values()), strict=True))


def _is_flat(value: dict[Any, Any]) -> bool:
    for key in value:
        if type(key) is not str or not key.isascii() or type(value[key]) not in SCALARS:
            return False
    return True


def _has_ascii_keys(value: dict[Any, Any]) -> bool:
    try:
        return "".join(value).isascii()
    except TypeError:
        return False


def _typed_dict(value: Any, serialize: Callable[[Any], Any]) -> Any:
    if not isinstance(value, dict) or _has_ascii_keys(value):
        return serialize(value)
    size = len(value)
    if set(map(type, value)) == {str}:
        try:
            value = dict(zip(json_keys(value), value.values(), strict=True))
        except NoPlainForm as problem:
            return _placeholder(str(problem))
    written = serialize(value)
    return written if len(written) == size else _placeholder("has two keys that are the same in JSON")


def _as_its_own_class(declared: type, value: Any, serialize: Callable[[Any], Any]) -> Any:
    is_derived = isinstance(value, declared) and type(value) is not declared
    return _untyped(value) if is_derived else serialize(value)


def _typed_time(value: Any, serialize: Callable[[Any], Any]) -> Any:
    kind: type = type(value)
    if kind in SCALARS or not is_array_type(kind):
        return serialize(value)
    plain = from_array_type(value)
    return plain if plain is None or isinstance(plain, str) else serialize(plain)


def _typed_bytes(value: Any) -> Any:
    if not isinstance(value, _BYTES):
        raise PydanticSerializationUnexpectedValue("not bytes")
    text = base64_of(value)
    _findings.get().binary.add(text)
    return text


def _encoded_bytes(encoded: bytes | str) -> str:
    if isinstance(encoded, str):
        return encoded
    text = encoded.decode()
    _findings.get().binary.add(text)
    return text


def _foreign(value: Any) -> Any:
    """Write a value of a type that pydantic does not know."""
    kind: type = type(value)
    if kind is Pause:
        return value.value
    if isinstance(value, Content):
        block = value.to_json()
        if "data" in block:
            _findings.get().binary.add(block["data"])
        return block
    try:
        if isinstance(value, Labelled):
            return _untyped(value.values if value.is_numbered else value.as_dict())
        if is_array_type(kind) and (plain := from_array_type(value)) is not value:
            return _untyped(plain)
    except NoPlainForm as problem:
        return _placeholder(str(problem))
    advice = "Return a list, dict or model, or declare the result as one"
    return _placeholder(f"is a {kind.__name__}, which has no JSON form. {advice}")


def _placeholder(problem: str) -> str:
    """Note a problem, and return the random text that marks its place in the output."""
    placeholder = os.urandom(12).hex()
    _findings.get().misfits[placeholder] = problem
    return placeholder


@lru_cache(maxsize=1024)
def _serializer_of(model: type) -> CarefulSerializer:
    return CarefulSerializer(adapter_for(model).core_schema, model)
