"""Tells whether a task is blocking its event loop."""

import threading
import time
from contextlib import suppress
from contextvars import Context
from typing import Any

#: A task that keeps the event loop for this long is said to block it.
BLOCKING_SECONDS = 0.05
# A request that was kept waiting is read and begun in the loop's next few turns.
_JUST_BEFORE_SECONDS = 0.01

#: The latest step that was seen on each event loop, by its thread.
_latest: dict[int, "Step"] = {}
#: The latest one that lasted long.
_latest_long: dict[int, "Step"] = {}


class Step:
    """One turn of a task on an event loop. Whether it is too long is known only after some samples."""

    def __init__(self, thread: int, task_id: int, began: float) -> None:
        self.thread = thread
        self.task_id = task_id
        self.began = began
        self.ended: float | None = None
        self.blocks = False
        #: Where it was last seen, as a `tally.Stack`.
        self.stack: Any = None

    def note(self, stack: Any, now: float) -> None:
        """Note a sample of it. Sync code that waits blocks the loop, however briefly."""
        self.stack = stack
        is_long = now - self.began >= BLOCKING_SECONDS
        self.blocks = self.blocks or is_long or stack.activity == "waiting"
        if is_long:
            _latest_long[self.thread] = self

    def end(self) -> None:
        """Note that the loop has moved on."""
        self.ended = time.perf_counter()


def step_of(thread: int, loop: Any, task: object, began: float) -> Step:
    """Return the step in which a loop is running a task. If it was not seen before, it `began` then."""
    step = _latest.get(thread)
    if step is None or step.ended or step.task_id != id(task):
        step = _latest[thread] = Step(thread, id(task), began)
        # Seeing a task twice does not prove that it kept the loop. A callback that has not run does.
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(step.end, context=Context())
    return step


def block_just_before(now: float) -> dict[str, Any] | None:
    """Describe the step that blocked this thread's loop until just now, if one did.

    A request that arrives during such a step waits before its recording can begin.
    """
    step = _latest_long.get(threading.get_ident())
    if step is None or step.ended is None or now - step.ended > _JUST_BEFORE_SECONDS:
        return None
    return {"ms": (step.ended - step.began) * 1000, **step.stack.described()}
