"""A rate limit per caller."""

from collections import OrderedDict

_MOST_CALLERS = 50_000


class RateLimit:
    """A bucket for each caller that holds a minute's calls and refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._per_second = per_minute / 60
        # Each caller's calls left, and when they were counted. The latest caller is last.
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, caller: str, now: float) -> float:
        """Count a call and return 0, or return the seconds until one would be allowed."""
        calls_left, counted_at = self._buckets.pop(caller, (self.per_minute, now))
        refill = (now - counted_at) * self._per_second
        calls_left = min(self.per_minute, calls_left + refill)
        if calls_left >= 1:
            calls_left -= 1
            seconds_to_wait = 0.0
        else:
            seconds_to_wait = (1 - calls_left) / self._per_second
        self._buckets[caller] = (calls_left, now)
        if len(self._buckets) > _MOST_CALLERS:
            self._buckets.popitem(last=False)  # The caller who has been quiet for longest.
        return seconds_to_wait
