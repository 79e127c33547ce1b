"""Events that go on in later calls: a query whose rows are fetched, a process that is waited for."""

from collections.abc import Hashable
from time import perf_counter
from typing import Any

from manydoor_profiler._recording.recording import Mark, Recording

_MAX_OPEN = 1000


class OpenEvent:
    """An event that has its entry, and may yet take more time."""

    __slots__ = ("_collector", "_entry", "_ms")

    def __init__(self, collector: str, entry: dict[str, Any] | None, ms: float) -> None:
        self._collector = collector
        self._entry = entry
        self._ms = ms

    def add_time(self, recording: Recording, since: Mark, **facts: str | int | None) -> None:
        """Count the time since a mark as this event's, and set facts of its entry that are not None."""
        self._ms += recording.prolong(self._collector, self._entry, since, self._ms, facts)


def open_event(
    recording: Recording, handle: Hashable, collector: str, entry: dict[str, Any] | None, since: Mark
) -> None:
    """Keep an event that began at `since` under a handle, such as the `id` of its cursor."""
    events: dict[Hashable, OpenEvent] = recording.state.setdefault(OpenEvent, {})
    events.pop(handle, None)
    events[handle] = OpenEvent(collector, entry, (perf_counter() - since[0]) * 1000)
    if len(events) > _MAX_OPEN:
        for oldest in list(events)[: _MAX_OPEN // 2]:
            events.pop(oldest, None)


def find_event(recording: Recording, handle: Hashable) -> OpenEvent | None:
    """Return the event that was last opened under a handle."""
    events: dict[Hashable, OpenEvent] | None = recording.state.get(OpenEvent)
    return events.get(handle) if events else None


def forget_event(recording: Recording, handle: Hashable) -> None:
    """Stop adding time to the event under a handle, which has passed to work that is not recorded."""
    if events := recording.state.get(OpenEvent):
        events.pop(handle, None)
