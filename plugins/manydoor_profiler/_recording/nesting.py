"""What a recording knows of the profiles made inside it, such as the requests of a test."""

import threading
from typing import Any

_MAX_LISTED = 50
_MAX_MESSAGE = 300


class Inner:
    """Lists the latest inner profiles, and counts all. Their events stay in their own profiles."""

    def __init__(self) -> None:
        self.count = 0
        self.queries = 0
        self._listed: dict[str, dict[str, Any]] = {}
        self._lock = threading.RLock()

    def note(self, row: dict[str, Any], parts: dict[str, Any], *, is_first: bool) -> None:
        """Take in a profile as it was stored, which may happen more than once."""
        summary = {
            name: row[name] for name in ("id", "kind", "state", "method", "url", "status", "ms", "queries")
        }
        summary["refusal"] = parts.get("refusal")
        if exception := parts.get("exception"):
            places = [frame["at"] for frame in exception["frames"] if frame.get("app")]
            summary["exception"] = {
                "type": exception["type"],
                "message": exception["message"][:_MAX_MESSAGE],
                "at": places[-1] if places else None,
            }
        with self._lock:
            earlier = self._listed.get(row["id"])
            if earlier is None and not is_first:
                return
            self.count += is_first
            self.queries += row["queries"] - (earlier["queries"] if earlier else 0)
            self._listed[row["id"]] = summary
            if len(self._listed) > _MAX_LISTED:
                del self._listed[next(iter(self._listed))]

    def export(self) -> dict[str, Any]:
        """Return the `inner` part."""
        with self._lock:
            return {"count": self.count, "queries": self.queries, "profiles": list(self._listed.values())}
