"""The interface of the collectors."""

from manydoor_profiler._recording.recording import Recording


class Collector:
    """Gathers one part of every profile. Name a subclass in the `manydoor_profiler.collectors` group.

    One instance serves the whole process, so state belongs in `Recording.state`. An exception in any
    method is logged and fails no request.
    """

    #: A module that the app must have imported before this collector is installed.
    requires: str | None = None

    def install(self) -> None:
        """Attach to a library's hooks, once per process. The hooks find the request with `current()`."""

    def start(self, recording: Recording) -> None:
        """Prepare for a request that is about to run."""

    def finish(self, recording: Recording) -> None:
        """Complete a profile before it is saved. Called again if the request goes on after its response."""
