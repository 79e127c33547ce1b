"""Lists a result that is an iterator, and so may have no end."""

import asyncio
from collections.abc import Iterator
from typing import Any

from manydoor._model.config import Limits
from manydoor._model.limits import too_large
from manydoor._model.weight import AS_JSON, weight_of

_BYTES_BETWEEN_TURNS = 10_000
_QUOTES_AND_COMMA = 3


def gather(items: Iterator[Any], limits: Limits) -> list[Any]:
    """List the items.

    Raises:
        Failure: With `too_large`, as soon as they are more than a message could hold.
    """
    gathered: list[Any] = []
    for _ in _gather_into(gathered, items, limits):
        pass
    return gathered


async def gather_on_loop(items: Iterator[Any], limits: Limits) -> list[Any]:
    """As `gather`, for an iterator that belongs to the event loop. Other tasks run meanwhile."""
    gathered: list[Any] = []
    for _ in _gather_into(gathered, items, limits):
        await asyncio.sleep(0)
    return gathered


def _gather_into(gathered: list[Any], items: Iterator[Any], limits: Limits) -> Iterator[None]:
    """Add the items to `gathered`, and yield now and then."""
    most = limits.message_bytes
    size, next_turn = 0, _BYTES_BETWEEN_TURNS
    for item in items:
        if type(item) is str:
            size += _QUOTES_AND_COMMA + len(item if item.isascii() else item.encode(errors="replace"))
        else:
            size += AS_JSON.member + weight_of(item, most, AS_JSON)
        if size > most:
            gathered.clear()  # The failure's traceback would keep them in memory.
            raise too_large("result", limits)
        gathered.append(item)
        if size > next_turn:
            next_turn = size + _BYTES_BETWEEN_TURNS
            yield
