"""What one collector has noted for one profile. Equal events from one place fold into an entry."""

from collections.abc import Hashable
from typing import Any

from manydoor_profiler._privacy.sanitiser import MAX_ITEMS

Entry = dict[str, Any]

# The other half of the entries is for events that are slow or important.
_MAX_ROUTINE_ENTRIES = MAX_ITEMS // 2
_SLOW_MS = 50


class Events:
    """The entries and the totals of one collector. The caller holds the recording's lock."""

    def __init__(self) -> None:
        #: The time before the response that no other event accounts for.
        self.ms = 0.0
        #: The part of `ms` that was spent in threads beside the work's own.
        self.ms_beside = 0.0
        self._count = 0
        self._not_kept = 0
        self._entries: dict[Hashable, Entry] = {}

    def repeat(self, key: Hashable, ms: float | None, end_ms: float) -> Entry | None:
        """Count an event in the entry that has its key, and return that entry, if there is one."""
        entry = self._entries.get(key)
        if entry:
            self._count += 1
            entry["count"] += 1
            entry["end_ms"] = end_ms
            if ms is not None:
                entry["ms"] += ms
                if ms > entry["max_ms"]:
                    entry["max_ms"] = ms
        return entry

    def has_room(self, ms: float | None, is_important: bool) -> bool:
        """Whether an event may have a new entry."""
        is_routine = not is_important and (ms or 0) <= _SLOW_MS
        return len(self._entries) < (_MAX_ROUTINE_ENTRIES if is_routine else MAX_ITEMS)

    def leave_out(self) -> None:
        """Count an event for which there is no room."""
        self._count += 1
        self._not_kept += 1

    def keep(self, key: Hashable, entry: Entry, ms: float | None, at_ms: float) -> None:
        """Count the first event of an entry."""
        self._count += 1
        entry.update(count=1, at_ms=at_ms)
        if ms is not None:
            entry.update(ms=ms, max_ms=ms)
        self._entries[key] = entry

    def export(self) -> dict[str, Any]:
        """Return the collector's part of the profile."""
        entries = list(self._entries.values())
        return {"count": self._count, "ms": self.ms, "not_kept": self._not_kept, "entries": entries}
