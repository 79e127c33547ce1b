"""One test, job, command or block, whose beginning and end may lie in two different hooks."""

import json
from contextlib import suppress

from manydoor_profiler._recording.recorder import work_recorder
from manydoor_profiler._recording.recording import Kind, Recording, active


class Work:
    """Records what the calling thread or task does from now until `end`. No method raises."""

    def __init__(self, kind: Kind, name: str) -> None:
        #: None if the project has turned the profiler off.
        self.recording: Recording | None = work_recorder().begin_work(kind, name)
        if self.recording:
            active.set(self.recording)

    def end(self, error: BaseException | None = None) -> None:
        """Store the profile, as failed if there is an error."""
        if self.recording and not self.recording.closed:
            self.recording.fail(error)
            self.recording.changed = True
            # It may stay active, in this context or a copy: `current` passes over a closed recording.
            work_recorder().close(self.recording)


def hide_arguments(recording: Recording | None, arguments: object) -> None:
    """Take private values out of a profile's messages, as if they were the body of a request."""
    if recording and not recording.shares_secrets:
        with suppress(ValueError, RecursionError):  # They refer to themselves.
            item = json.dumps(arguments, skipkeys=True, default=lambda _: None)
            # A body may stop anywhere, so this list is left open for a later call to add to.
            start = "" if recording.state.get(hide_arguments) else "["
            recording.state[hide_arguments] = True
            recording.submitted.feed(f"{start}{item},".encode())


def is_clean_exit(error: BaseException | None) -> bool:
    """Whether an exception only says that the program or a generator is done."""
    return isinstance(error, GeneratorExit) or (isinstance(error, SystemExit) and error.code in (0, None))
