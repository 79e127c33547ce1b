"""Reads requests, a few at a time, and finds room for those that turn out to be large.

gRPC tells a request's size only once all of it is in memory. Small ones must not wait for room, so each is
read on trust, in one of a few slots. Once large ones pile up, requests that are likely to be large too wait
for room first, while flow control holds their bytes back.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Any

import grpc

from manydoor import Failure
from manydoor.doors import LARGE_BYTES, Budget, Hold
from manydoor_grpc._silence import is_overdue

Context = grpc.aio.ServicerContext[Any, bytes]

_SLOTS = 8
_TICKS_IN_A_SLOT = 3
_MOST_REGULARS = 10_000


@dataclass(eq=False, slots=True)
class _Read:
    """A request that is arriving."""

    task: "asyncio.Task[Any]"
    hold: Hold | None
    has_slot: bool
    ticks: int = 0
    failure: Failure | None = None
    """Why its task was cancelled."""


class Intake:
    """Reads the first request of each call. Call `tick` every `TICK_SECONDS`."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._limits = budget.limits
        self._free_slots = _SLOTS
        self._reads: set[_Read] = set()
        self._regulars: set[str] = set()
        """The connections whose latest request was small."""
        self._backlogged: Counter[str] = Counter()
        """The connections that have large requests waiting for room."""
        # The calls that wait for a slot, each with its connection. A turn is False if it must wait for room.
        self._waiting_regulars: dict[asyncio.Future[bool], str] = {}
        self._waiting_others: dict[asyncio.Future[bool], str] = {}

    async def read(self, context: Context, hold: Hold | None) -> bytes:
        """Return a call's first request. With no `hold` it must be small, and never waits for room.

        Raises:
            Failure: There is no request, it did not arrive in time, or there is no room for it.
        """
        peer = context.peer()
        is_flood = hold is not None and self._budget.is_overdrawn
        if is_flood and peer in self._backlogged:
            has_slot = False
        elif self._free_slots and (not is_flood or peer in self._regulars):
            self._free_slots -= 1
            has_slot = True
        else:
            has_slot = await self._wait_for_slot(peer)
        if hold and not has_slot:
            await self._wait_for_room(peer, hold, self._limits.message_bytes)

        raw = await self._receive(context, hold, has_slot)
        if len(raw) <= LARGE_BYTES:
            if len(self._regulars) >= _MOST_REGULARS:
                self._regulars.clear()
            self._regulars.add(peer)
            return raw
        self._regulars.discard(peer)
        if hold is None:
            raise Failure(f"This method takes a request of at most {LARGE_BYTES} bytes.", "too_large")
        if not hold.size:
            if not hold.join_backlog(len(raw)):
                del raw  # The traceback would keep it.
                raise self._budget.refusal()
            await self._wait_for_room(peer, hold, len(raw))
        return raw

    def tick(self) -> None:
        """End the reads that have taken too long, and free the slots of slow ones if others need them."""
        if self._waiting_others and self._free_slots:  # In a flood, one is read as a sample of the rest.
            self._free_slots -= 1
            self._pass_slot_on()
        for read in list(self._reads):
            read.ticks += 1
            needs_slots = not self._free_slots and bool(self._waiting_regulars or self._waiting_others)
            others_wait = needs_slots or self._budget.is_contended
            if is_overdue(read.ticks, self._limits.message_bytes, self._limits, others_wait=others_wait):
                message = (
                    "The request did not arrive in time. Send it faster, or raise limits.silence_seconds."
                )
                self._end(read, Failure(message, "timeout"))
            elif needs_slots and read.has_slot and read.ticks >= _TICKS_IN_A_SLOT:
                self._move_to_backlog(read)

    async def _receive(self, context: Context, hold: Hold | None, has_slot: bool) -> bytes:
        task = asyncio.current_task()
        assert task is not None
        read = _Read(task, hold, has_slot)
        self._reads.add(read)
        try:
            raw = await context.read()
            is_large = isinstance(raw, bytes) and len(raw) > LARGE_BYTES
            if is_large and hold and not hold.size and self._budget.is_overdrawn:
                self._presume_large()  # Before the slot passes on, or the next in line would be read too.
        except asyncio.CancelledError:
            if read.failure and not task.uncancel():
                raise read.failure from None
            raise
        finally:
            self._reads.discard(read)
            if read.has_slot:
                self._pass_slot_on()
        if not isinstance(raw, bytes):
            raise Failure("The call holds no request.", "invalid_argument")
        if hold and not read.has_slot:  # It was counted as the largest possible.
            hold.resize(min(len(raw), hold.size))
        return raw

    async def _wait_for_slot(self, peer: str) -> bool:
        """Return True with a slot, or False if the request is presumed to be large.

        Raises:
            asyncio.CancelledError: The caller gave up. A slot that had just come is passed on.
        """
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        line = self._waiting_regulars if peer in self._regulars else self._waiting_others
        line[turn] = peer
        try:
            return await turn
        except asyncio.CancelledError:
            line.pop(turn, None)
            if not turn.cancelled() and turn.result():
                self._pass_slot_on()
            raise

    def _pass_slot_on(self) -> None:
        while self._waiting_regulars or self._waiting_others:
            if self._waiting_regulars:
                turn = next(iter(self._waiting_regulars))
                del self._waiting_regulars[turn]
            else:  # The newest, so that a call which follows a flood need not wait for all of it.
                turn, _ = self._waiting_others.popitem()
            if not turn.done():
                turn.set_result(True)
                return
        self._free_slots += 1

    async def _wait_for_room(self, peer: str, hold: Hold, size: int) -> None:
        self._backlogged[peer] += 1
        try:
            await hold.reserve(size)
        finally:
            self._backlogged[peer] -= 1
            if not self._backlogged[peer]:
                del self._backlogged[peer]

    def _presume_large(self) -> None:
        """Send the calls that wait for a slot to wait for room, unless their connections send small ones."""
        for line in (self._waiting_regulars, self._waiting_others):
            for turn, peer in list(line.items()):
                if peer in self._backlogged or peer not in self._regulars:
                    del line[turn]
                    if not turn.done():
                        turn.set_result(False)

    def _move_to_backlog(self, read: _Read) -> None:
        if not (read.hold and read.hold.join_backlog(self._limits.message_bytes)):
            self._end(read, Failure("Too many requests are arriving slowly. Try again.", "unavailable"))
            return
        read.has_slot = False
        self._pass_slot_on()

    def _end(self, read: _Read, failure: Failure) -> None:
        self._reads.discard(read)
        read.failure = failure
        read.task.cancel()
