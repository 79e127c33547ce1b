"""`Deadline`: the time at which a call is ended."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class Deadline:
    """Ends its block with an error once its time has come. Make it in the task that it may cancel.

    It does what `asyncio.timeout` does, but costs next to nothing while it has no time, as in most calls.

    Args:
        loop: The running loop.
        seconds: How long from now, or None for no limit yet.
        make_error: Makes what the block raises. It also replaces a `TimeoutError` that comes too late.
    """

    when: float | None = None
    """By the event loop's clock."""
    has_passed = False
    """Whether it has cancelled the task."""
    _timer: asyncio.Handle | None = None
    _is_over = False
    _pauses = 0
    _seconds_left: float | None = None

    def __init__(
        self, loop: asyncio.AbstractEventLoop, seconds: float | None, make_error: Callable[[], Exception]
    ) -> None:
        task = asyncio.current_task(loop)
        assert task is not None
        self._loop = loop
        self._make_error = make_error
        self._task = task
        self._earlier_cancellations = task.cancelling()
        if seconds is not None:
            self.move(loop.time() + seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_over = True
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.has_passed:
            is_only_cause = self._task.uncancel() <= self._earlier_cancellations
            if isinstance(error, TimeoutError) or (is_only_cause and kind is asyncio.CancelledError):
                raise self._make_error() from None

    def move(self, when: float) -> None:
        """Set another time, unless the deadline has passed or its block has ended."""
        if self.has_passed or self._is_over:
            return
        if self._timer:
            self._timer.cancel()
        self.when = when
        loop = self._loop
        self._timer = loop.call_at(when, self._pass) if when > loop.time() else loop.call_soon(self._pass)

    def fail(self, error: Exception) -> None:
        """End the block now, with `error`."""
        if not self.has_passed:
            self._make_error = lambda: error
            self.move(0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock for a block. Such blocks may overlap, and `move` still works within them."""
        if self._timer and self.when and not self._pauses:
            self._timer.cancel()
            self._seconds_left = self.when - self._loop.time()
            self.when = None
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            was_moved = self.when is not None
            if self._seconds_left is not None and not (self._pauses or was_moved):
                self.move(self._loop.time() + self._seconds_left)

    def _pass(self) -> None:
        self.has_passed = True
        self._task.cancel()
