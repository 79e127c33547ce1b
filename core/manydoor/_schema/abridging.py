"""A call's arguments as an approval or an audit entry shows them: free of secrets, and bounded in size."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import pydantic  # Its classes are named through it, which imports them only when a value is shown.
from pydantic_core import to_jsonable_python

from manydoor._model.rendering import encodable
from manydoor._redaction import REDACTED, Redactor

_SEQUENCES = (list, tuple, set, frozenset)
_LEAST_ROOM = 100
# Half a secret is not recognised, so a long text is redacted this far past the place where it is cut.
_OVERLAP = 8192
_MOST_INTEGER_BITS = 4096
_MOST_BYTES = 128 * 1024  # More than any room. To spell out millions would hold up every thread.


def shown(value: Any, redactor: Redactor, room: int) -> Any:
    """Return `value` as redacted JSON data of about `room` characters at most.

    Whatever is left out is counted in its place. One long argument never crowds out the others.
    """
    whole = _Abridger(redactor, room)
    data = whole.visit(value)
    can_share_room = isinstance(value, Mapping) and len(value) * _LEAST_ROOM <= room
    if whole.has_cut and can_share_room:
        share = room // len(value)
        data = {}
        for name, item in value.items():
            data |= _Abridger(redactor, share).visit({name: item})
    return redactor.data(data)[0]


class _Abridger:
    """Copies any value as JSON data, until its room is used up."""

    def __init__(self, redactor: Redactor, room: int) -> None:
        self._redactor = redactor
        self._room = room
        self.has_cut = False

    def visit(self, value: Any) -> Any:
        if isinstance(value, bytes) and len(value) > _MOST_BYTES:
            return self._text(_outer_layer(value[:_MOST_BYTES]), f"{len(value)} bytes")
        value = _outer_layer(value)
        self._room -= len(", ")
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, _SEQUENCES):
            return self._sequence(value)
        self._room -= len(str(value))
        return value

    def _text(self, text: str, whole_size: str = "") -> str:
        keep = max(self._room, _LEAST_ROOM)
        self._room -= len(text)
        if len(text) <= keep:
            return encodable(text)
        self.has_cut = True
        start = self._redactor.text(encodable(text[: keep + _OVERLAP]))[0]
        if len(text) > keep + _OVERLAP:
            start = start[:-_OVERLAP]
        whole_size = whole_size or f"{len(text)} characters"
        return f"{start[:keep]}… ({whole_size} in all)"

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        copy: dict[str, Any] = {}
        for key, item in mapping.items():
            if self._room <= 0:
                self.has_cut = True
                return copy | {"…": f"({len(mapping)} keys in all)"}
            name = self._text(str(key))
            copy[name] = self.visit(item)
        return copy

    def _sequence(self, items: Any) -> list[Any]:
        copy: list[Any] = []
        for item in items:
            if self._room <= 0:
                self.has_cut = True
                return [*copy, f"… ({len(items)} items in all)"]
            copy.append(self.visit(item))
        return copy


def _outer_layer(value: Any) -> Any:
    """Turn the outermost layer of a value into something that JSON can hold.

    A model gives all its fields, as the function will see them, and not what its serializer would choose.
    """
    if isinstance(value, (pydantic.Secret, pydantic.SecretStr, pydantic.SecretBytes)):
        return REDACTED
    if type(value) is float and not math.isfinite(value):
        return str(value)
    if type(value) is int and value.bit_length() > _MOST_INTEGER_BITS:
        return f"(an integer of {value.bit_length()} bits)"
    if value is None or type(value) in (str, int, float, bool) or isinstance(value, (Mapping, *_SEQUENCES)):
        return value
    if isinstance(value, pydantic.RootModel):
        return _outer_layer(value.root)
    if isinstance(value, pydantic.BaseModel):
        return vars(value) | (value.model_extra or {})
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Iterator):
        return "(an iterator)"  # To read it would use it up.
    return to_jsonable_python(value, fallback=repr)
