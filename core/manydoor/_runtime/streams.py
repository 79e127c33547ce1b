"""`ItemBuffer`: carries a generator's items to the event loop, and makes the generator wait for room."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any

from manydoor._catalog.capability import Capability
from manydoor._model.errors import Failure
from manydoor._model.gathering import closing_generator, each_item
from manydoor._model.weight import HUGE, weight_of
from manydoor._runtime.encoding import encode_here
from manydoor._runtime.workload import run_by_weight
from manydoor._schema.results import Encoded

_FULL_BYTES = 64 * 1024
_BYTES_BESIDE_AN_ITEM = 32
_SECONDS_BETWEEN_TURNS = 0.005


class ItemBuffer:
    """Holds the items that have been yielded and not yet taken. Make it on the event loop.

    Each is checked and encoded as a list of one before the generator goes on, since that may change it.
    """

    def __init__(self, capability: Capability) -> None:
        self.count = 0
        """How many items have been put in."""
        self._capability = capability
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Condition()
        self._items: list[Encoded] = []
        self._bytes = 0
        self._is_closed = False
        self._has_room = asyncio.Event()
        self.has_news = asyncio.Event()
        """Set when items arrive in an empty buffer, and when it closes."""

    def fill(self, make: Callable[[], Iterable[Any]]) -> None:
        """Put in the items that `make()` yields, until the buffer closes. Raises as they do. It blocks."""
        items = make()
        with closing_generator(items):
            for item in items:
                encoded = self._encode(item)
                with self._lock:
                    self._append(encoded)
                    while self._bytes >= _FULL_BYTES and not self._is_closed:
                        self._lock.wait()
                if self._is_closed:
                    return

    async def fill_on_loop(self, make: Callable[[], Any]) -> None:
        """Like `fill`, for what `each_item` takes. It ends by being cancelled."""
        next_turn = 0.0
        async with aclosing(each_item(make)) as items:
            async for item in items:
                await self.extend([await run_by_weight(weight_of(item, HUGE), self._encode, item)])
                if self._loop.time() > next_turn:  # A generator that never waits must let the items leave.
                    await asyncio.sleep(0)
                    next_turn = self._loop.time() + _SECONDS_BETWEEN_TURNS

    async def extend(self, items: list[Encoded]) -> None:
        """Put in encoded items, and then wait while the buffer is full."""
        with self._lock:
            for item in items:
                self._append(item)
        while self._bytes >= _FULL_BYTES and not self._is_closed:
            self._has_room.clear()
            await self._has_room.wait()

    def take(self) -> list[Encoded]:
        """Remove and return the items that are there."""
        if not self._is_closed:
            self.has_news.clear()
        with self._lock:
            items, self._items, self._bytes = self._items, [], 0
            self._lock.notify()
        self._has_room.set()
        return items

    def close(self) -> None:
        """Accept no more. Those that are there can still be taken."""
        with self._lock:
            self._is_closed = True
            self._lock.notify()
        self._has_room.set()
        self.has_news.set()

    @property
    def is_closed(self) -> bool:
        """Whether no more will come."""
        return self._is_closed

    def _append(self, item: Encoded) -> None:
        if self._is_closed:
            return
        if not self._items:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self.has_news.set)
        self._items.append(item)
        self._bytes += len(item.json or "") + _BYTES_BESIDE_AN_ITEM
        self.count += 1

    def _encode(self, item: Any) -> Encoded:
        """Encode the next item.

        Raises:
            Failure: It breaks its type or a limit.
        """
        try:
            return encode_here(self._capability, [[item]])
        except Failure as failure:
            message = failure.message.replace("result[0]", f"result[{self.count}]")
            raise Failure(message, failure.code) from None
