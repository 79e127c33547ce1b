"""What the recorder knows that it cannot see, as sentences for a profile's `unrecorded` part."""

from collections.abc import Hashable

from manydoor_profiler._recording.recording import Recording

#: Gaps in every profile of this process, in the order in which they were found.
of_process: dict[str, None] = {}


def note_gap(sentence: str) -> None:
    """Have each profile of this process say what it lacks."""
    of_process[sentence] = None


def of_recording(recording: Recording) -> dict[Hashable, str]:
    """Return the gaps of one profile. Whoever adds one may remove it again by its key."""
    gaps: dict[Hashable, str] = recording.state.setdefault(of_recording, {})
    return gaps
