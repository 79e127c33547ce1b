"""The test that is running, whichever runner runs it."""

from typing import Literal

from manydoor_profiler._recording.imports import catch_up
from manydoor_profiler._recording.recording import Recording, State
from manydoor_profiler._work.unit import Work

Phase = Literal["setup", "call", "teardown"]


class RunningTest:
    """Records a test from its set-up until `end`. No method raises."""

    #: The outermost test in progress. A test that it runs itself is only part of its work.
    now: "RunningTest | None" = None

    def __init__(self, name: str) -> None:
        catch_up()
        self._work = Work("test", name)
        self.recording = self._work.recording
        #: The `unittest.TestCase` that is being run, if it is one.
        self.case: object = None
        #: Whether it is a `TestCase` that pytest runs, and judges.
        self.is_pytest_case = False
        #: How many of a `TestCase`'s parts have begun, of which `setUp` is the first, and how many are open.
        self.parts_begun = self.open_parts = 0
        self._phase: Phase = "setup"
        self._phase_began = 0.0
        RunningTest.now = self
        Recording.running_test = self.recording
        if self.recording:
            self.recording.parts["test"] = {"setup_ms": 0.0, "call_ms": 0.0, "teardown_ms": 0.0}
            self.recording.phase = "setup"

    def enter(self, phase: Phase) -> None:
        """Charge the time so far to the phase that ends, and begin the next."""
        if self.recording:
            now = self.recording.elapsed_ms()
            self.recording.parts["test"][f"{self._phase}_ms"] += now - self._phase_began
            self._phase, self._phase_began = phase, now
            self.recording.phase = None if phase == "call" else phase

    def fail(self, error: BaseException | None, phase: Phase | None = None) -> None:
        """Fail the test. Its first failure is the one that is described."""
        if self.recording and self.recording.outcome != "failed":
            self.recording.outcome = "failed"
            self.recording.parts["test"]["failed_in"] = phase or self._phase
            self.recording.fail(error)

    def conclude(self, state: State, remark: str) -> None:
        """Give the test a state that no exception explains, unless it has failed."""
        if self.recording and self.recording.outcome != "failed":
            self.recording.outcome = state
            self.recording.parts["test"]["message"] = remark

    def end(self) -> None:
        """Store the profile."""
        self.enter("teardown")
        RunningTest.now = Recording.running_test = None
        self._work.end()
