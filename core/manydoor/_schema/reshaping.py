"""Refuses misspelt keys in values that a model's own validators may reshape.

Such a validator may take keys that no schema names, so they cannot be refused beforehand. They are looked
at when the validators are done: a key that the model lacks, and that no validator used, would be dropped.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from pydantic_core import PydanticCustomError

UNKNOWN_KEY = "unknown_key"
"""The type of the validation error, whose context holds the `key` and the `known` ones."""

_used_keys: ContextVar[set[Any] | None] = ContextVar("used_keys", default=None)


class Watched(dict[Any, Any]):
    """A dict that notes which keys are read or set, while `watching` lasts."""

    def __getitem__(self, key: Any) -> Any:
        _note(key)
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _note(key)
        super().__setitem__(key, value)

    def get(self, key: Any, default: Any = None) -> Any:
        """Note the key, then act as `dict.get`."""
        _note(key)
        return super().get(key, default)

    def copy(self) -> Self:
        """Return a copy that is watched too."""
        return type(self)(self)


@contextmanager
def watching() -> Iterator[None]:
    """Turn `refuse_unused_keys` on for one validation."""
    token = _used_keys.set(set())
    try:
        yield
    finally:
        _used_keys.reset(token)


def refuse_unused_keys(known: Collection[str], value: Any) -> Any:
    """A validator that stands between a model's own validators and its fields.

    Raises:
        PydanticCustomError: A key is neither `known` nor was used by a validator.
    """
    used = _used_keys.get()
    if used is not None and isinstance(value, dict):
        for key in value:
            if key not in known and key not in used:
                raise PydanticCustomError(UNKNOWN_KEY, "Unknown key", {"key": key, "known": list(known)})
    return value


def _note(key: Any) -> None:
    if (used := _used_keys.get()) is not None:
        used.add(key)
