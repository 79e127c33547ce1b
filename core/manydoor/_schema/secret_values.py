"""Reads what typed secrets hold, so that a redactor can know it."""

import dataclasses
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from manydoor._model.spec import Schema
from manydoor._schema.typed_secrets import marked_secrets

_SECRET_TYPES = (Secret, SecretStr, SecretBytes)


def secrets_by_schema(value: Any, schema: Schema) -> Iterator[str]:
    """Yield the texts of what `schema` marks as secret in data that is not validated yet."""
    return _texts(list(marked_secrets(value, schema)), is_secret=True)


def secrets_by_type(value: Any) -> Iterator[str]:
    """Yield the texts that `SecretStr`, `SecretBytes` and `Secret[T]` hold at any depth of `value`."""
    return _texts(value, is_secret=False)


def _texts(value: Any, *, is_secret: bool) -> Iterator[str]:
    pending = [(value, is_secret)]
    seen = set()  # A model may refer to itself.
    for part, is_in_secret in pending:
        if (id(part), is_in_secret) in seen:
            continue
        seen.add((id(part), is_in_secret))
        if isinstance(part, _SECRET_TYPES):
            pending.append((part.get_secret_value(), True))
        elif (members := _members(part)) is not None:
            pending += [(member, is_in_secret) for member in members]
        elif is_in_secret:
            yield from _as_printed(part)


def _members(value: Any) -> Iterable[Any] | None:
    """What a container or a model holds, or None if it is neither."""
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, (list, tuple, set, frozenset, deque)):
        return value
    if isinstance(value, BaseModel):
        return [member for _, member in value]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return None


def _as_printed(value: Any) -> list[str]:
    if value is None or isinstance(value, bool):
        return []
    if isinstance(value, bytes):
        return [value.decode(errors="replace"), repr(value)[2:-1], value.hex(), b64encode(value).decode()]
    return [str(value)]
