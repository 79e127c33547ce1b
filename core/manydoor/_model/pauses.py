"""Lets other threads run while millions of values are written or freed.

Python changes threads only while Python code runs, and never within one call into C.
"""

import gc
import sys
from collections.abc import Iterable
from itertools import compress, islice, repeat
from operator import eq
from typing import Any

from manydoor._model.weight import long_lists_in, needs_pauses, pieces

_VALUES_BETWEEN_PAUSES = 10_000
_SCALARS = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS = (list, tuple, set, frozenset)
_CONTAINERS = (dict, *_COLLECTIONS)


def unchanged(value: Any) -> Any:
    """Return `value`. A validator or serializer that calls this lets other threads run."""
    return value


class Pause:
    """Holds a value. Pydantic does not know this type, so it calls its `fallback`, which is Python code."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def with_pauses(data: Any) -> Any:
    """Return `data` with a `Pause` round one value in some thousands. What changes is copied."""
    return data if type(data) in _SCALARS else _Pauser().visit(data)


class _Pauser:
    def __init__(self) -> None:
        self._since_pause = 0

    def visit(self, value: Any) -> Any:
        members: Iterable[tuple[Any, Any]]
        if isinstance(value, dict):
            members = value.items()
        elif isinstance(value, _COLLECTIONS):
            members = enumerate(value)
        else:
            return value
        changes = {}
        if len(value) > _VALUES_BETWEEN_PAUSES and _holds_only_scalars(value):
            members = ()
        for key, item in members:
            if type(item) in _SCALARS or not (isinstance(item, _CONTAINERS) and item):
                continue
            if (paused := self.visit(item)) is not item:
                changes[key] = paused
        self._since_pause += len(value)
        if not changes and self._since_pause < _VALUES_BETWEEN_PAUSES:
            return value
        self._since_pause = 0
        copy: Any = dict(value) if isinstance(value, dict) else list(value)
        for key, item in changes.items():
            copy[key] = item
        keys = islice(value, 0, None, _VALUES_BETWEEN_PAUSES) if isinstance(value, dict) else None
        for key in keys or range(0, len(copy), _VALUES_BETWEEN_PAUSES):
            copy[key] = Pause(copy[key])
        return copy


def _holds_only_scalars(container: Any) -> bool:
    items = container.values() if isinstance(container, dict) else container
    return all(_SCALARS.issuperset(map(type, piece)) for piece in pieces(items))


def dump_json(value: Any) -> bytes:
    """Write JSON data as compact UTF-8 text, and let other threads run meanwhile if it is large.

    Raises:
        ValueError: It holds something that has no JSON form, such as half a surrogate pair.
    """
    from pydantic_core import to_json

    if type(value) is not str and needs_pauses(value):
        return to_json(with_pauses(value), fallback=_held_value)
    return to_json(value)


def _held_value(pause: Any) -> Any:
    if not isinstance(pause, Pause):
        raise ValueError(f"a {type(pause).__name__} has no JSON form")
    return pause.value


def free_gradually(values: list[Any]) -> None:
    """Empty `values`, so that what nothing else refers to is freed a piece at a time. Nothing is changed."""
    unshared = next(map(sys.getrefcount, [object()]))
    stack = [[value] for value in values]
    values.clear()
    while stack:
        piece = stack[-1][-_VALUES_BETWEEN_PAUSES:]
        del stack[-1][-_VALUES_BETWEEN_PAUSES:]
        if not stack[-1]:
            stack.pop()
        is_unshared = list(map(eq, map(sys.getrefcount, piece), repeat(unshared)))
        piece = list(compress(piece, is_unshared))
        if long_lists := long_lists_in(piece):
            stack += long_lists  # Nothing else refers to them, so they can be emptied where they are.
            piece = [item for item in piece if not any(item is items for items in long_lists)]
        # The members outlive their containers here, so freeing a container frees nothing else.
        if members := gc.get_referents(*piece):
            stack.append(members)
        del piece
