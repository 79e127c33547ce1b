"""Tells open recordings of calls that the project makes for none of them.

A long-lived thread or task that takes its work from a queue cannot be followed, and may yet work for them.
"""

import sys
from collections import Counter

from manydoor_profiler._recording import gaps
from manydoor_profiler._recording.sampler import sampler

_CALLS_OF = {"sql": "queries", "http": "HTTP calls", "redis": "Redis commands"}


def note_outside_call(collector: str) -> None:
    """Count the call that the calling thread is making. One that only a library asked for is left out."""
    recordings = [recording for recording in sampler.recordings() if recording.answered_ms is None]
    place = recordings[0].sites.nearest(sys._getframe(1)) if recordings else None
    if place is None:
        return
    for recording in recordings:
        counts: Counter[str] = recording.state.setdefault(note_outside_call, Counter())
        counts[collector] += 1
        gaps.of_recording(recording)[note_outside_call, collector] = (
            f"Threads or tasks outside this work made {_CALLS_OF[collector]} meanwhile, perhaps for it: "
            f"{counts[collector]:,} not counted, the last at {place}."
        )
