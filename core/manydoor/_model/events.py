"""Carries a running call's progress and log lines to its door, in order and before the reply."""

from collections import deque
from collections.abc import Callable
from inspect import iscoroutinefunction
from threading import get_ident
from typing import TYPE_CHECKING, Any

from manydoor._model.channel import Channel

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

Callback = Callable[..., Any]

# A caller that stops reading must not fill the server's memory.
_MOST_WAITING = 10_000


class Events:
    """The events of one call. Make it on the event loop; `send` works on any thread."""

    # These are class attributes so that a call with no events pays nothing to set them.
    _waiting: deque[tuple[Callback, tuple[Any, ...]]]
    _sending: "Task[None] | None" = None
    _is_open = True
    _sent = 0
    _delivered = 0

    def __init__(self, channel: Channel, loop: "AbstractEventLoop") -> None:
        self.channel = channel
        self._loop = loop
        self._loop_thread = get_ident()

    def send(self, callback: Callback | None, *values: Any) -> bool:
        """Pass `values` to one of the channel's callbacks, and say whether that was possible.

        It is not when the door has no such callback, the call is over, or the caller is too far behind.
        """
        if callback is None or not self._is_open or self._sent - self._delivered >= _MOST_WAITING:
            return False
        self._sent += 1
        if get_ident() == self._loop_thread:
            self._deliver(callback, values)
        else:
            self._loop.call_soon_threadsafe(self._deliver, callback, values)
        return True

    def close(self) -> None:
        """Accept no more events. Those that an async callback has yet to send are kept for `flush`."""
        self._is_open = False

    @property
    def is_sending(self) -> bool:
        """Whether there is anything to `flush` or `discard`."""
        return self._sending is not None

    async def flush(self) -> None:
        """Wait until the door has sent every event. Raises what its callback raised."""
        if self._sending:
            await self._sending

    def discard(self) -> None:
        """Drop the events that have not been sent, since nobody is listening."""
        if self._sending:
            self._sending.cancel()
            self._sending = None

    def _deliver(self, callback: Callback, values: tuple[Any, ...]) -> None:
        if not self._is_open:
            return
        if not iscoroutinefunction(callback):
            self._delivered += 1
            callback(*values)
        elif self._sending:
            self._waiting.append((callback, values))
        else:
            self._waiting = deque([(callback, values)])
            self._sending = self._loop.create_task(self._send_waiting())

    async def _send_waiting(self) -> None:
        while self._waiting:
            callback, values = self._waiting.popleft()
            await callback(*values)
            self._delivered += 1
        self._sending = None
