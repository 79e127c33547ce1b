"""Ways to learn of a framework's calls, and of what project functions do, without changing either."""

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import current
from manydoor_profiler._tool_ids import claim_tool_id, monitoring

ReturnListener = Callable[[CodeType, int, object], None]
# By the id of each code, since the same function in two files has equal code. A tool has only one callback.
_followed: dict[int, tuple[CodeType, tuple[ReturnListener, ...]]] = {}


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
        note_gap(
            "Other tools hold the free ids of sys.monitoring, so swallowed exceptions "
            "and the code that ran are not recorded."
        )
    return None if tool is None else (monitoring, tool)


def follow_returns(code: CodeType, listener: ReturnListener) -> None:
    """Call `listener(code, offset, value)` whenever some code returns. It does nothing before Python 3.12."""
    _, listeners = _followed.get(id(code), (code, ()))
    if listener not in listeners:
        _set_listeners(code, (*listeners, listener))


def ignore_returns(code: CodeType, listener: ReturnListener) -> None:
    """Undo `follow_returns`. Code that has no listener left runs at its full speed."""
    _, listeners = _followed.get(id(code), (code, ()))
    _set_listeners(code, tuple(other for other in listeners if other != listener))


def set_local_event(code: CodeType, event: int, *, is_on: bool) -> None:
    """Turn one event of `sys.monitoring` on or off for some code, and leave its others as they are."""
    if monitored := monitor():
        monitoring, tool = monitored
        others = monitoring.get_local_events(tool, code) & ~event
        monitoring.set_local_events(tool, code, others | event if is_on else others)


def _set_listeners(code: CodeType, listeners: tuple[ReturnListener, ...]) -> None:
    if monitored := monitor():
        monitoring, tool = monitored
        if not _followed:
            monitoring.register_callback(tool, monitoring.events.PY_RETURN, _tell_listeners)
        _followed[id(code)] = code, listeners
        set_local_event(code, monitoring.events.PY_RETURN, is_on=bool(listeners))


def _tell_listeners(code: CodeType, offset: int, value: object) -> None:
    try:
        for listener in _followed[id(code)][1]:
            listener(code, offset, value)
    except RecursionError:  # The app is at its limit, and must not be pushed over it.
        return
