"""Closing things under a time limit, so that none holds up the rest and no loss goes unreported."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from manydoor._model.errors import Failure
from manydoor._runtime.threads import Crash

Closer = Callable[[], Awaitable[object]]
"""Closes one thing."""

_QUIET_SECONDS = 2
"""How long a closer may take before the log says what is being waited for."""

_log = logging.getLogger("manydoor")


class Unclosed(Failure):
    """Something did not close. `losses` has a sentence for each."""

    def __init__(self, losses: list[str]) -> None:
        super().__init__(f"{' '.join(losses)} Unsaved data may be lost.", "internal")
        self.losses = losses


class Closing:
    """Runs closers, and remembers what did not close."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._losses: dict[str, None] = {}  # An ordered set.

    async def close(self, what: str, closer: Closer) -> None:
        """Run `closer` for at most the time limit. If it raises or overruns, `what` is lost."""
        # In a task of its own, so that a closer that ignores cancellation can be left behind.
        task = asyncio.create_task(_error_of(closer))
        await asyncio.wait([task], timeout=min(_QUIET_SECONDS, self._seconds))
        if not task.done() and self._seconds > _QUIET_SECONDS:
            _log.info("waiting up to %g s for %s to close", self._seconds, what)
            await asyncio.wait([task], timeout=self._seconds - _QUIET_SECONDS)
        if not task.done():
            task.cancel()
            _log.error("gave up on closing %s", what)
            self.lose(f"Closing {what} took over {self._seconds:g} s (limits.close_seconds).")
        elif error := task.result():
            _log.error("closing %s raised an exception", what, exc_info=error)
            self.lose(f"Closing {what} raised {type(error).__name__}.")

    def lose(self, message: str) -> None:
        """Note that something did not close."""
        self._losses[message] = None

    def raise_losses(self) -> None:
        """Report what did not close since the last time that this was called.

        Raises:
            Unclosed: Something did not close.
        """
        losses = list(self._losses)
        self._losses.clear()
        if losses:
            raise Unclosed(losses)


async def _error_of(closer: Closer) -> BaseException | None:
    try:
        await closer()
    except Crash as crash:
        return crash.__cause__
    except BaseException as error:
        return error
    return None
