"""The source of a trail on Python 3.11: a trace function. It slows all code, so it runs on an allowance."""

import sys
import time
from opcode import opmap
from types import FrameType, TracebackType
from typing import Any

from manydoor_profiler import _watch_state
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording, current
from manydoor_profiler._trail import MAX_RETURNS, untraced
from manydoor_profiler._trail.silenced import note_escaped, note_silenced, withdraw
from manydoor_profiler._trail.steps import STEPS, ProjectFiles, is_named_function, note_line, note_return

# An event costs about half a microsecond, so tracing takes some 30 ms at once, and 2% in the long run.
_MAX_EVENTS = 60_000
_EVENTS_A_SECOND = 40_000
#: Someone who has named a symptom would rather wait half a second than miss the code behind it.
_MAX_EVENTS_FOR_SYMPTOM = 1_000_000

_following = guard("follow a function")


class Tracer:
    """Traces the threads that do recorded work, unless a debugger, coverage or a watch traces them."""

    def __init__(self, files: ProjectFiles, *, has_symptom: bool) -> None:
        self._files = files
        self._max_events = _MAX_EVENTS_FOR_SYMPTOM if has_symptom else _MAX_EVENTS
        self.events_left = self._max_events
        #: The returns of each code, by its id, since the latest work began.
        self.returns: dict[int, int] = {}
        self._refilled = time.monotonic()
        self._open: list[Recording] = []
        # One object, since each mention of a method makes a new one.
        self._trace = self._on_call
        _watch_state.trail_this_thread = self.resume
        untraced.install(self._pause, self.resume)

    def begin(self, recording: Recording) -> None:
        """Add to the allowance for the time that has passed, and trace the calling thread."""
        now = time.monotonic()
        earned = int((now - self._refilled) * _EVENTS_A_SECOND)
        self.events_left, self._refilled = min(self._max_events, self.events_left + earned), now
        self.returns = {}
        self._open = [*(other for other in self._open if not other.closed), recording]
        self.resume()

    def end(self, recording: Recording) -> None:
        """Stop tracing if no other work goes on. A request that is answered goes on until it is closed."""
        if recording.answered_ms is not None and not recording.closed:
            return
        self._open = [other for other in self._open if other is not recording and not other.closed]
        if not self._open:
            self._pause()

    def resume(self) -> None:
        """Trace the calling thread, if there is work and nothing stands against it."""
        is_taken = _watch_state.is_armed or sys.gettrace() not in (None, self._trace)
        if is_taken or self.events_left <= 0:
            self.give_up()
        elif self._open:
            sys.settrace(self._trace)

    def give_up(self) -> None:
        """Stop tracing the calling thread, and mark the trails that will lack something."""
        self._pause()
        for recording in self._open:
            if steps := recording.state.get(STEPS):
                steps.is_partial = True

    def _pause(self) -> bool:
        """Stop tracing the calling thread, and return whether it was traced."""
        was_tracing = sys.gettrace() is self._trace
        if was_tracing:
            sys.settrace(None)
        return was_tracing

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        self.events_left -= 1
        recordings = self._open  # Another thread may replace the list.
        if self.events_left <= 0 or not recordings:
            self.give_up()
            return None
        if recordings[-1].closed:
            self.end(recordings[-1])
        if self._files[frame.f_code.co_filename]:
            return _FrameTracer(self)
        return None


class _FrameTracer:
    """Follows one frame of the project, to its return and through the exceptions that it catches."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._error: BaseException | None = None
        self._handler: int | None = None

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        tracer = self._tracer
        tracer.events_left -= 3  # This takes longer than the look at a library's call.
        if tracer.events_left <= 0:
            tracer.give_up()
        elif event == "exception":
            with _following:
                self._meet(argument[1], argument[2])
        elif event == "return":
            with _following:
                self._leave(frame)
        else:
            with _following:
                self._reach_line(frame)
        return None  # This keeps the frame's trace function.

    def _meet(self, error: BaseException, stack: TracebackType) -> None:
        # Python would set the same traceback, but only once the exception is caught.
        self._error, self._handler = error.with_traceback(stack), None
        if recording := current():
            withdraw(recording, error)

    def _reach_line(self, frame: FrameType) -> None:
        if is_named_function(frame.f_code) and (recording := current()):
            note_line(recording, frame.f_code, frame.f_lineno)
        if self._error is not None:
            self._follow_handler(frame)

    def _follow_handler(self, frame: FrameType) -> None:
        is_entering = frame.f_code.co_code[frame.f_lasti] == opmap["PUSH_EXC_INFO"]
        if not is_entering and sys.exception() is not self._error:
            self._note_silenced(frame)
        elif self._handler is None:
            self._handler = frame.f_lasti if is_entering else frame.f_lasti - 2

    def _leave(self, frame: FrameType) -> None:
        code = frame.f_code
        # Python has the same event for a yield and for an exception.
        if code.co_code[frame.f_lasti] == opmap["RETURN_VALUE"]:
            self._note_silenced(frame)
            returns = self._tracer.returns[id(code)] = self._tracer.returns.get(id(code), 0) + 1
            if returns <= MAX_RETURNS and is_named_function(code) and (recording := current()):
                note_return(recording, frame)
        elif self._error is not None and (recording := current()):
            note_escaped(recording, self._error)  # Withdrawn if it reaches another frame of the project.
        self._error = None

    def _note_silenced(self, frame: FrameType) -> None:
        error, self._error = self._error, None
        if error is not None and self._handler is not None:
            note_silenced(frame.f_code, self._handler, error)
