"""Lists a result that is an iterator, and so may have no end."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager
from inspect import isawaitable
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
    gathered = _Gathered(limits)
    for item in items:
        gathered.add(item)
    return gathered.items


async def gather_on_loop(make: Callable[[], Any], limits: Limits) -> list[Any]:
    """As `gather`, for the items that `each_item` finds. Other tasks run meanwhile."""
    gathered = _Gathered(limits)
    next_turn = _BYTES_BETWEEN_TURNS
    async with aclosing(each_item(make)) as items:
        async for item in items:
            gathered.add(item)
            if gathered.size > next_turn:
                next_turn = gathered.size + _BYTES_BETWEEN_TURNS
                await asyncio.sleep(0)
    return gathered.items


async def each_item(make: Callable[[], Any]) -> AsyncGenerator[Any, None]:
    """Yield the items of what `make` returns, or resolves to. A generator is closed when this one is."""
    source = make()
    items = await source if isawaitable(source) else source
    if not isinstance(items, AsyncIterable):
        with closing_generator(items):
            for item in items:
                yield item
        return
    try:
        async for item in items:
            yield item
    finally:
        if isinstance(items, AsyncGenerator):
            await items.aclose()


@contextmanager
def closing_generator(items: object) -> Iterator[None]:
    """Close `items` after the block, if it is a generator, so that its `finally` clauses run at once."""
    try:
        yield
    finally:
        if isinstance(items, Generator):
            items.close()


class _Gathered:
    def __init__(self, limits: Limits) -> None:
        self.items: list[Any] = []
        self.size = 0
        self._limits = limits

    def add(self, item: Any) -> None:
        """Keep an item.

        Raises:
            Failure: `too_large`, if a message could not hold them all.
        """
        most = self._limits.message_bytes
        if type(item) is str:
            self.size += _QUOTES_AND_COMMA + len(item if item.isascii() else item.encode(errors="replace"))
        else:
            self.size += AS_JSON.member + weight_of(item, most, AS_JSON)
        if self.size > most:
            self.items.clear()  # The failure's traceback would keep them in memory.
            raise too_large("result", self._limits)
        self.items.append(item)
