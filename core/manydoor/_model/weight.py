"""How much work a value is, which decides where and how it is handled.

A weight is roughly the bytes that a value takes in memory.
"""

import gc
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from manydoor._model.content import Content, Message

T = TypeVar("T")

SMALL = 8 * 1024
"""Up to this weight, every error in a request is looked for."""
LARGE = 128 * 1024
"""Past this weight, work leaves the event loop."""
HUGE = 2 * 1024 * 1024
"""Past this weight, work takes the slow lane."""
NEEDS_PAUSES = 8 * 1024 * 1024
"""Past this weight, one call into C would keep the other threads waiting for too long."""

PIECE_ITEMS = 50_000
"""How many items one call into C may be given."""
PIECE_BYTES = 256 * 1024
"""How much JSON text a parser may be given."""

has_neighbours: ContextVar[bool] = ContextVar("has_neighbours", default=True)
"""False in a process that serves nobody else, such as a shell command. There, work never gives way."""

_JSON_TYPES = frozenset({dict, list, str, int, float, bool, type(None)})
_WITHOUT_LENGTH = frozenset({int, float, bool, type(None)})
_CONTAINERS = (list, tuple, set, frozenset, deque)
_BITS_PER_DIGIT = 4
_FEW_ITEMS = 8


class Scale(NamedTuple):
    """What each part of a value adds to its weight."""

    member: int
    """Each item, key and value of a container."""
    container: int
    character: int
    """Each character of a text, and each byte."""
    is_thorough: bool
    """Whether the length of keys and of integers counts too, which takes twice as long."""


IN_MEMORY = Scale(member=32, container=32, character=1, is_thorough=False)
AS_JSON = Scale(member=2, container=0, character=1, is_thorough=True)
"""It gives a little less than the size of the JSON text."""
_MEMBERS_ONLY = Scale(member=1, container=0, character=0, is_thorough=False)


def weight_of(value: Any, most: int, scale: Scale = IN_MEMORY) -> int:
    """Weigh data, models and content, but stop as soon as the weight is past `most`.

    It reads nothing that is lazy, and a value that holds itself is simply heavy.
    """
    per_member, per_container, per_character, is_thorough = scale
    if type(value) is str:
        return per_character * len(value)
    if type(value) in _WITHOUT_LENGTH and not is_thorough:
        return 0
    weight = 0
    pending: list[Iterable[Any]] = [(value,)]
    if type(value) is dict and not is_thorough:  # Every call's arguments, which saves them a round.
        weight, pending = per_container + 2 * per_member * len(value), [value.values()]
    try:
        while pending and weight <= most:
            for item in pending.pop():
                kind = type(item)
                if kind is str:
                    weight += per_character * len(item)
                elif kind in _WITHOUT_LENGTH:
                    if is_thorough and kind is int:
                        weight += item.bit_length() // _BITS_PER_DIGIT
                elif kind is dict:
                    weight += per_container + 2 * per_member * len(item)
                    pending.append(item.values())
                    if is_thorough:
                        pending.append(item)
                elif kind is list and len(item) <= _FEW_ITEMS:
                    weight += per_container + per_member * len(item)
                    pending.append(item)
                elif kind is bytes or kind is bytearray:
                    weight += per_character * len(item)
                else:
                    members = item if kind is list else _members(item)
                    weight += per_container + per_member * len(members)
                    if weight <= most and not is_thorough and _are_rows(members):
                        weight += per_container * len(members) + 2 * per_member * sum(map(len, members))
                        pending.append(chain.from_iterable(map(dict.values, members)))
                    else:
                        pending.append(members)
    except RuntimeError:
        pass  # Another thread changed a dict or a set. The weight is only an estimate.
    return weight


def _are_rows(members: Collection[Any]) -> bool:
    """Most results of some length are lists of dicts, which are weighed faster together."""
    return len(members) > _FEW_ITEMS and set(map(type, members)) == {dict}


def _members(value: Any) -> Collection[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, _CONTAINERS):
        return value
    kind = type(value)
    is_record = hasattr(kind, "__pydantic_fields__") or isinstance(value, (Content, Message))
    if is_record and hasattr(value, "__dict__"):
        return list(vars(value).values())
    return [getattr(value, name, None) for name in getattr(kind, "__dataclass_fields__", ())]


def count_members(value: Any, most: int) -> int:
    """Count the items, keys and values in JSON data at any depth, but stop once there are over `most`."""
    return weight_of(value, most, _MEMBERS_ONLY)


def needs_pauses(value: Any) -> bool:
    """Whether work on `value` must pause, so that other threads get their turn."""
    return has_neighbours.get() and weight_of(value, NEEDS_PAUSES) > NEEDS_PAUSES


def levels(value: Any, *, is_json: bool = False) -> Iterator[tuple[list[Any], int]]:
    """Yield `value` and all that its dicts and lists hold, in pieces, each with its depth from 0.

    It works on a whole piece at the speed of C. With `is_json`, only JSON's own types are expected.
    """
    pending = [([value], 0, 0)]
    while pending:
        piece, depth, start = pending.pop()
        if len(piece) > PIECE_ITEMS:
            if start + PIECE_ITEMS < len(piece):
                pending.append((piece, depth, start + PIECE_ITEMS))
            piece = piece[start : start + PIECE_ITEMS]
        yield piece, depth
        if long_lists := long_lists_in(piece):
            pending += [(items, depth + 1, 0) for items in long_lists]
            piece = [item for item in piece if not any(item is items for items in long_lists)]
        if is_json or _JSON_TYPES.issuperset(map(type, piece)):
            members = gc.get_referents(*piece)  # The values of every dict and list, in one call.
        else:
            holders = (item for item in piece if isinstance(item, (dict, list)))
            members = [
                item for held in holders for item in (held.values() if isinstance(held, dict) else held)
            ]
        if members:
            pending.append((members, depth + 1, 0))


def long_lists_in(piece: list[Any]) -> list[list[Any]]:
    """The lists that are too long even to copy in one go. They are looked for only among a few items."""
    if len(piece) > _FEW_ITEMS:
        return []
    return [item for item in piece if type(item) is list and len(item) > PIECE_ITEMS]


def pieces(items: Iterable[T]) -> Iterator[list[T]]:
    """Cut items into lists that are each short enough for one call into C."""
    remaining = iter(items)
    while piece := list(islice(remaining, PIECE_ITEMS)):
        yield piece
