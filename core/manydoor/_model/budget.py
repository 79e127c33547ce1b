"""`limits.bytes_in_flight`: the room that large requests and replies share, on every door."""

import asyncio
import threading
from collections import Counter
from contextvars import ContextVar
from typing import NamedTuple

from manydoor._model.config import Limits
from manydoor._model.errors import Failure

LARGE_BYTES = 64 * 1024
"""A message up to this size needs no room, and so never waits. `limits.calls` bounds their number."""

# A result's size is not known until it is in memory, and nor is a gRPC request's. Those that then find no
# room wait in a backlog, which is this many times as large as the budget.
_BACKLOG_FACTOR = 4

current_hold: ContextVar["Hold | None"] = ContextVar("current_hold", default=None)
"""The hold of the request that is being answered. A door sets it, and the call counts its result there."""


class _Waiter(NamedTuple):
    """What a waiting hold has asked for."""

    size: int
    is_reply: bool
    granted: "asyncio.Future[None]"


class Budget:
    """The room for large messages. An app has one, and its doors use it from one event loop.

    The caller who holds least is served first. Two rules let a message pass the limit, so that nothing waits
    for ever: one reply may always be on its way, and a caller is never kept out by a single other caller.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        """The limits that it applies."""
        self._holds: set[Hold] = set()
        self._waiters: dict[Hold, _Waiter] = {}
        self._backlog: dict[Hold, int] = {}
        self._backlog_bytes = 0
        self._backlog_lock = threading.Lock()  # A result is counted on the thread that made it.

    @property
    def is_contended(self) -> bool:
        """Whether any message is waiting for room."""
        return bool(self._waiters)

    @property
    def is_overdrawn(self) -> bool:
        """Whether the messages that wait in memory would fill the whole budget again."""
        return self._backlog_bytes >= self.limits.bytes_in_flight

    def refusal(self) -> Failure:
        """The `unavailable` that a message gets if there is no room for it."""
        return Failure(
            f"Large messages fill the limit of {self.limits.bytes_in_flight} bytes in flight. "
            "Try again later, or raise limits.bytes_in_flight.",
            "unavailable",
        )

    def _admit_waiters(self) -> None:
        while hold := self._next_to_grant():
            waiter = self._waiters.pop(hold)
            if not waiter.granted.cancelled():
                hold.is_reply = waiter.is_reply
                self._set_size(hold, waiter.size)
                self._leave_backlog(hold)
                waiter.granted.set_result(None)

    def _next_to_grant(self) -> "Hold | None":
        """The first in line if it fits, or else any that may pass the limit."""
        if not self._waiters:
            return None
        held: Counter[str] = Counter()
        for hold in self._holds:
            held[hold.caller] += hold.size

        def place_in_line(hold: Hold) -> tuple[int, bool]:
            return held[hold.caller], not self._waiters[hold].is_reply  # A reply frees its room sooner.

        first = min(self._waiters, key=place_in_line)
        if held.total() - first.size + self._waiters[first].size <= self.limits.bytes_in_flight:
            return first
        if first.caller not in held and len(held) <= 1:
            return first
        if any(hold.is_reply and hold not in self._waiters for hold in self._holds):
            return None
        replies = (hold for hold, waiter in self._waiters.items() if waiter.is_reply)
        return min(replies, key=place_in_line, default=None)

    def _set_size(self, hold: "Hold", size: int) -> None:
        hold.size = size
        if size:
            self._holds.add(hold)
        else:
            self._holds.discard(hold)

    def _join_backlog(self, hold: "Hold", size: int) -> bool:
        room = _BACKLOG_FACTOR * max(self.limits.bytes_in_flight, self.limits.message_bytes)
        with self._backlog_lock:
            if hold.is_closed:
                return True
            if all(other.caller != hold.caller for other in self._backlog):
                room += room // _BACKLOG_FACTOR  # Kept for callers who have no part in the backlog.
            total = self._backlog_bytes - self._backlog.get(hold, 0) + size
            if total > room:
                return False
            self._backlog[hold] = size
            self._backlog_bytes = total
            return True

    def _leave_backlog(self, hold: "Hold") -> None:
        with self._backlog_lock:
            self._backlog_bytes -= self._backlog.pop(hold, 0)


class Hold:
    """The room that one request and its reply take. Close it once the reply has left the process.

    Args:
        budget: Where the room comes from.
        caller: Whose request it is.
    """

    size = 0
    """The room that it has, in bytes."""
    is_reply = False
    """Whether the room is a reply's, and so will come free without any more being needed."""
    is_claimed = False
    """Whether a call counts its result here. The calls that its function makes in turn do not."""
    is_closed = False
    """Whether the request is over."""
    _has_asked = False
    """Whether the budget may know of it. Most requests and replies are small, and never need it."""

    def __init__(self, budget: Budget, caller: str) -> None:
        self.budget = budget
        """Where the room comes from."""
        self.caller = caller
        """Whose request it is."""

    async def reserve(self, size: int, *, is_reply: bool = False, may_refuse: bool = True) -> None:
        """Wait until there is room for a message. A small one, or one that fits already, does not wait.

        Args:
            size: The message's size in bytes. A reply takes over the room of its request.
            is_reply: Whether the message is the reply.
            may_refuse: False to wait however long it takes.

        Raises:
            Failure: `unavailable`, if no room comes free within `limits.queue_seconds`.
        """
        if size <= LARGE_BYTES or self.is_closed:
            return
        self._has_asked = True
        budget = self.budget
        if size <= self.size:
            self.is_reply = is_reply
            return
        granted = asyncio.get_running_loop().create_future()
        budget._waiters[self] = _Waiter(size, is_reply, granted)
        budget._admit_waiters()
        try:
            async with asyncio.timeout(budget.limits.queue_seconds if may_refuse else None):
                await granted
        except TimeoutError:
            raise budget.refusal() from None
        finally:
            if budget._waiters.pop(self, None):
                budget._admit_waiters()  # Those behind it may fit.

    def join_backlog(self, size: int) -> bool:
        """Count a message that is in memory before it has room. Safe on any thread.

        Returns:
            True if it may stay while `reserve` waits, and False if it must be dropped.
        """
        if size <= max(self.size, LARGE_BYTES):
            return True
        self._has_asked = True
        return self.budget._join_backlog(self, size - self.size)

    def resize(self, size: int) -> None:
        """Take exactly the room for a message whose size has become known, without waiting. Never fails."""
        if not self.is_closed:
            self._has_asked = True
            self.budget._set_size(self, size if size > LARGE_BYTES else 0)
            self.budget._leave_backlog(self)
            self.budget._admit_waiters()

    def close(self) -> None:
        """Give the room back. Never fails."""
        self.is_closed = True
        if not self._has_asked:
            return
        budget = self.budget
        budget._leave_backlog(self)
        waiter = budget._waiters.pop(self, None)
        if waiter and not waiter.granted.done():
            waiter.granted.set_exception(Failure("The caller has gone.", "cancelled"))
        if waiter or self.size:
            budget._set_size(self, 0)
            budget._admit_waiters()
