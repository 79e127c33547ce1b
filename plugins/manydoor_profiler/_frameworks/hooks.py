"""Ways to learn of a framework's calls, and of what project functions do, without changing either."""

import functools
from collections.abc import Callable
from typing import Any

from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import current
from manydoor_profiler._tool_ids import claim_tool_id, monitoring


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
    tool = claim_tool_id("manydoor frameworks")
    if tool is None and monitoring:
        note_gap("Other tools hold the free ids of sys.monitoring, so swallowed exceptions are not recorded.")
    return None if tool is None else (monitoring, tool)
