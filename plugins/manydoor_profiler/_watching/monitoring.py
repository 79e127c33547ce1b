"""The source of events on Python 3.12 and later: `sys.monitoring`, which reaches every thread at once."""

import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any

from manydoor_profiler._recording.guard import guard
from manydoor_profiler._tool_ids import claim_tool_id, monitoring
from manydoor_profiler._watching.matching import Plan, Plans
from manydoor_profiler._watching.probe import Probe

_NO_TOOL_ID = "Other tools hold the free ids of sys.monitoring, so a process could not be watched."


class Monitor:
    """Looks at each function once as it starts, and turns local events on in those that are watched."""

    def __init__(self) -> None:
        self._tool: int | None = None
        self._plans = Plans(())
        self._instrumented: dict[int, CodeType] = {}

    def watch(self, probes: Sequence[Probe]) -> None:
        """Send events to these probes and no others."""
        self.close()
        if not probes:
            return
        self._tool = claim_tool_id("manydoor")
        if self._tool is None:
            for probe in probes:
                probe.run.note(_NO_TOOL_ID)
            return
        self._plans = Plans(probes)
        for event, callback in self._callbacks().items():
            monitoring.register_callback(self._tool, event, callback)
        events = monitoring.events
        wanted = events.PY_START | events.PY_RESUME
        if any(probe.target.function for probe in probes):
            wanted |= events.PY_UNWIND  # It cannot be a local event.
        monitoring.set_events(self._tool, wanted)
        # An earlier watch has disabled these events in all the code that it did not want.
        monitoring.restart_events()
        for innermost in sys._current_frames().values():
            frame: Any = innermost
            while frame:  # A loop that is already running will not start again.
                self._instrument(frame.f_code)
                frame = frame.f_back

    def close(self) -> None:
        """Leave the interpreter as it was."""
        tool, self._tool = self._tool, None
        if tool is None:
            return
        self._plans = Plans(())
        monitoring.set_events(tool, 0)
        while self._instrumented:
            monitoring.set_local_events(tool, self._instrumented.popitem()[1], 0)
        for event in self._callbacks():
            monitoring.register_callback(tool, event, None)
        monitoring.free_tool_id(tool)

    def _callbacks(self) -> dict[int, object]:
        events = monitoring.events
        return {
            events.PY_START: self._on_start,
            events.PY_RESUME: self._on_resume,
            events.LINE: self._on_line,
            events.PY_YIELD: self._on_yield,
            events.PY_RETURN: self._on_return,
            events.PY_UNWIND: self._on_unwind,
        }

    def _instrument(self, code: CodeType) -> Plan | None:
        plan = self._plans.of(code)
        if plan and id(code) not in self._instrumented and self._tool is not None:
            events = monitoring.events
            wanted = events.LINE if plan.lines else 0
            if plan.calls:
                wanted |= events.PY_RETURN | events.PY_YIELD
            monitoring.set_local_events(self._tool, code, wanted)
            self._instrumented[id(code)] = code
        return plan

    def _on_start(self, code: CodeType, _offset: int) -> object:
        with guard("watch a call"):
            plan = self._instrument(code)
            if not plan or not plan.calls:
                return monitoring.DISABLE
            for probe in plan.calls:
                probe.called(sys._getframe(1))
        return None

    def _on_resume(self, code: CodeType, _offset: int) -> object:
        with guard("watch a call"):
            self._instrument(code)
        return monitoring.DISABLE

    def _on_line(self, code: CodeType, _line: int) -> object:
        with guard("watch a line"):
            frame, plan = sys._getframe(1), self._plans.of(code)
            if not plan or frame.f_lasti not in plan.lines:
                return monitoring.DISABLE
            for probe in plan.lines[frame.f_lasti]:
                probe.reached(frame)
        return None

    def _on_yield(self, code: CodeType, _offset: int, value: object) -> None:
        with guard("watch a call"):
            for probe in self._calls_in(code):
                probe.yielded(sys._getframe(1), value)

    def _on_return(self, code: CodeType, _offset: int, value: object) -> None:
        with guard("watch a call"):
            for probe in self._calls_in(code):
                probe.returned(sys._getframe(1), value)

    def _on_unwind(self, code: CodeType, _offset: int, error: BaseException) -> None:
        if id(code) in self._instrumented:
            with guard("watch a call"):
                for probe in self._calls_in(code):
                    probe.raising(sys._getframe(1), error)
                    probe.raised(sys._getframe(1))

    def _calls_in(self, code: CodeType) -> list[Probe]:
        plan = self._plans.of(code)
        return plan.calls if plan else []
