"""The public way to record any code."""

from collections.abc import Iterator
from contextlib import contextmanager

from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._recording.recording import Recording


@contextmanager
def record(name: str) -> Iterator[Recording | None]:
    """Record a block of code as one profile: `with record("import orders"):`. Its errors pass on."""
    recorder = work_recorder()
    recording = recorder.begin_work("block", name)
    if recording is None:
        yield None
        return
    with recorder.running(recording):
        yield recording
    recorder.close(recording)
