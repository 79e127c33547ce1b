"""How long a message may take to arrive or to be read. gRPC does not show how far one has got."""

from manydoor.doors import Limits

TICK_SECONDS = 0.1
"""Time is counted in ticks of the event loop, so that no client is blamed for a loop that was blocked."""

_BYTES_PER_SILENCE = 2 * 1024 * 1024


def is_overdue(ticks: int, size: int, limits: Limits, *, others_wait: bool) -> bool:
    """Whether a message has taken too long. A large one gets longer, unless others wait for its room."""
    periods = 1 if others_wait else max(1, size / _BYTES_PER_SILENCE)
    return (ticks - 1) * TICK_SECONDS >= limits.silence_seconds * periods
