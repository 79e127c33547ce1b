"""Two threads for large work, so that the event loop stays free for health checks and small calls.

Each lane does one job at a time, which bounds both the memory in use and the threads that compete with the
loop. There are two so that a job of 200 kB never waits behind one of 16 MB. They belong to the process, as
the interpreter's lock and the garbage collector do.
"""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from manydoor._model.pauses import free_gradually
from manydoor._model.weight import HUGE
from manydoor._runtime.threads import Threads

T = TypeVar("T")

# The loop gives up the interpreter's lock at every system call, and waits this long to get it back.
_SWITCH_SECONDS = 0.001
_MANY_OBJECTS = 100_000
_MOST_BLOCKS_OF_GARBAGE = 1_000_000

_quick_lane = Threads(1, None)
_slow_lane = Threads(1, None)
_slow_lane_lock = threading.RLock()


async def run_in_lane(weight: int, function: Callable[..., T], /, *arguments: Any) -> T:
    """Run work that only computes, in the lane for its weight. Raises what `function` raises."""
    if weight <= HUGE:
        return await _quick_lane.run(function, *arguments)
    return await _slow_lane.run(_run_slow, function, *arguments)


def _run_slow(function: Callable[..., T], /, *arguments: Any) -> T:
    with slow_lane():
        return function(*arguments)


@contextmanager
def slow_lane() -> Iterator[None]:
    """Take the slow lane's turn, on any thread. Threads then change more often, and no garbage is collected.

    A collection stops every thread while it visits each container, and a large value has millions.
    """
    with _slow_lane_lock:
        switch_seconds, was_collecting = sys.getswitchinterval(), gc.isenabled()
        sys.setswitchinterval(min(switch_seconds, _SWITCH_SECONDS))
        gc.disable()
        try:
            yield
        finally:
            _collector.hide_new_objects()
            if was_collecting:
                gc.enable()
            sys.setswitchinterval(switch_seconds)


def free(values: list[Any]) -> None:
    """Free large values a piece at a time. Call it in the slow lane."""
    blocks = sys.getallocatedblocks()
    free_gradually(values)
    _collector.show_hidden_objects()
    # Python returns memory by the megabyte, so a little garbage that arose among the values holds much of it.
    left = sys.getallocatedblocks()
    if blocks - left > max(left, _MOST_BLOCKS_OF_GARBAGE):
        gc.collect()


class _Collector:
    """Keeps the containers of a large value from the garbage collector for as long as that value lives."""

    def __init__(self) -> None:
        self._is_hiding = False
        self._usual_blocks: int | None = None

    def hide_new_objects(self) -> None:
        new_objects = gc.get_count()[0]
        if new_objects > _MANY_OBJECTS:
            gc.freeze()
            self._is_hiding = True

    def show_hidden_objects(self) -> None:
        if not self._is_hiding:
            return
        self._is_hiding = False
        gc.unfreeze()
        # The collector has not counted what was hidden, so garbage among it would never set one off.
        blocks = sys.getallocatedblocks()
        if self._usual_blocks is None or blocks < self._usual_blocks:
            self._usual_blocks = blocks
        elif blocks > 2 * self._usual_blocks + _MOST_BLOCKS_OF_GARBAGE:
            gc.collect()
            self._usual_blocks = sys.getallocatedblocks()


_collector = _Collector()
