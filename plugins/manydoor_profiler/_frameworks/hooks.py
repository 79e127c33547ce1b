"""Ways to learn of a framework's calls, and of what project functions do, without changing either."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import current

# The ids that Python does not set aside for debuggers, coverage, profilers and optimisers.
_FREE_TOOL_IDS = (4, 3)


def before(owner: object, method: str, note: Callable[..., object]) -> None:
    """Call `note(recording, *arguments)` ahead of each call that is made for recorded work."""
    original = getattr(owner, method)
    task = guard(f"follow {method}")

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        if recording := current():
            with task:
                note(recording, *args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, method, call)


def after(owner: object, method: str, note: Callable[..., object]) -> None:
    """Call `note(recording, result, *arguments)` when a call that is made for recorded work has returned."""
    original = getattr(owner, method)
    task = guard(f"follow {method}")

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if recording := current():
            with task:
                note(recording, result, *args, **kwargs)
        return result

    setattr(owner, method, call)


@functools.cache
def monitor() -> tuple[Any, int] | None:
    """Return `sys.monitoring` and a tool id in it, or None before Python 3.12 or if no id is free."""
    monitoring: Any = getattr(sys, "monitoring", None)
    for tool in _FREE_TOOL_IDS if monitoring else ():
        if monitoring.get_tool(tool) is None:
            monitoring.use_tool_id(tool, "manydoor frameworks")
            return monitoring, tool
    return None
