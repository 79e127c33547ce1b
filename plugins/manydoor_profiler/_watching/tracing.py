"""The source of events on Python 3.11: a trace function, which each thread must set for itself."""

import sys
import threading
from collections.abc import Sequence
from opcode import opmap
from types import FrameType
from typing import Any

from manydoor_profiler import _watch_state as state
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._watching.matching import Plan, Plans
from manydoor_profiler._watching.probe import Probe

_FIRST_RESUME = bytes([opmap["RESUME"], 0])
_SLOWER = "On Python 3.11 a watch slows all code down, and misses work that had begun before this run."
_OTHER_TRACER = (
    "Coverage or a debugger holds Python 3.11's one trace function, so hits may be missing. "
    "Run without it (pytest --no-cov), or on Python 3.12 or later."
)


class Tracer:
    """Traces the watched code in new threads, and in older ones from when they next take recorded work."""

    def __init__(self) -> None:
        self._plans = Plans(())
        # One object, since each mention of a method makes a new one.
        self._trace = self._on_call
        self._traced = threading.local()

    def watch(self, probes: Sequence[Probe]) -> None:
        """Send events to these probes and no others."""
        self._plans = Plans(probes)
        state.trace_this_thread = self._trace_this_thread if probes else None
        if threading.gettrace() in (None, self._trace):
            threading.settrace(self._trace if probes else None)
        self._note(_SLOWER)

    def close(self) -> None:
        """Stop tracing, and say so if something else has taken this thread's trace function meanwhile."""
        if getattr(self._traced, "plans", None) is self._plans and sys.gettrace() is not self._trace:
            self._note(_OTHER_TRACER)
        self.watch(())

    def _note(self, text: str) -> None:
        for probe in self._plans.probes:
            probe.run.note(text)

    def _trace_this_thread(self) -> None:
        tracer = sys.gettrace()
        if tracer is not None and tracer is not self._trace:
            self._note(_OTHER_TRACER)
        elif tracer is None or getattr(self._traced, "plans", None) is not self._plans:
            self._traced.plans = self._plans
            with guard("watch a thread"):
                frame: FrameType | None = sys._getframe()
                while frame:  # A loop that is already running will not be called again.
                    if plan := self._plans.of(frame.f_code):
                        frame.f_trace = _FrameTracer(plan)
                    frame = frame.f_back
                sys.settrace(self._trace)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        # This runs for every call in the thread, so the usual case comes first.
        probes = self._plans.in_file.get(frame.f_code.co_filename)
        if probes is not None and not probes:
            return None
        if not self._plans.probes:
            sys.settrace(None)
            return None
        with guard("watch a call"):
            if plan := self._plans.of(frame.f_code):
                is_start = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2] == _FIRST_RESUME
                for probe in plan.calls if is_start else ():
                    probe.called(frame)
                return _FrameTracer(plan)
        return None


class _FrameTracer:
    """Follows one frame until it returns or yields."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._raised_at: int | None = None

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        with guard("watch a line"):
            if event == "line":
                self._raised_at = None
                for probe in self._plan.lines.get(frame.f_lasti, ()):
                    probe.reached(frame)
            elif event == "exception":
                self._raised_at = frame.f_lasti
                for probe in self._plan.calls:
                    probe.raising(frame, argument[1])
            elif event == "return":
                self._leave(frame, argument)
        return self

    def _leave(self, frame: FrameType, value: object) -> None:
        """Tell a return from a yield and from an exception, for all of which Python has one event."""
        instruction = frame.f_code.co_code[frame.f_lasti]
        was_thrown_into = self._raised_at == frame.f_lasti
        for probe in self._plan.calls:
            if instruction == opmap["RETURN_VALUE"]:
                probe.returned(frame, value)
            elif instruction == opmap["YIELD_VALUE"] and not was_thrown_into:
                probe.yielded(frame, value)
            else:
                probe.raised(frame)
