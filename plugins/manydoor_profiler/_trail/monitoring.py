"""The source of a trail on Python 3.12 and later, where only the project's functions report a return."""

import sys
from types import CodeType
from typing import Any

from manydoor_profiler._frameworks.hooks import follow_returns, ignore_returns, set_local_event
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording, current
from manydoor_profiler._trail import MAX_RETURNS
from manydoor_profiler._trail.steps import STEPS, ProjectFiles, is_named_function, note_line, note_return

#: While other work is open, a line that has run goes on reporting. Each piece of work may cost this many.
_MAX_SHARED_LINES = 2000

_following = guard("follow a function")


class Monitor:
    """Looks at each function once, when it first starts."""

    def __init__(self, files: ProjectFiles, monitoring: Any, tool: int) -> None:
        self._files = files
        self._disable = monitoring.DISABLE
        # By the id of each code: its returns since the latest work began, and those that had too many.
        self._returns: dict[int, int] = {}
        self._resting: list[CodeType] = []
        # Each line reports once, and then no more until the next work begins.
        self._line_event = monitoring.events.LINE
        self._reported: dict[int, CodeType] = {}
        self._open: list[Recording] = []
        self._shared_lines_left = 0
        monitoring.register_callback(tool, self._line_event, self._on_line)
        monitoring.register_callback(tool, monitoring.events.PY_START, self._on_start)
        monitoring.set_events(tool, monitoring.get_events(tool) | monitoring.events.PY_START)

    def begin(self, recording: Recording) -> None:
        """Follow again the lines that earlier work reached, and the functions that it called too often."""
        self._returns = {}
        self._open = [*(other for other in self._open if not other.closed), recording]
        self._shared_lines_left = _MAX_SHARED_LINES
        while self._resting:
            follow_returns(self._resting.pop(), self._on_return)
        reported, self._reported = self._reported, {}
        for code in list(reported.values()):
            # `restart_events` would do this for all code and every tool.
            set_local_event(code, self._line_event, is_on=False)
            set_local_event(code, self._line_event, is_on=True)

    def end(self, recording: Recording) -> None:
        """Forget work that has ended. A function that is called outside any work soon rests by itself."""
        self._open = [other for other in self._open if not other.closed]

    def _on_start(self, code: CodeType, _offset: int) -> object:
        try:
            # In this order, the path of a module that is only imported is never resolved.
            if is_named_function(code) and self._files[code.co_filename]:
                follow_returns(code, self._on_return)
                set_local_event(code, self._line_event, is_on=True)
        except (RecursionError, OSError, ValueError):  # The app must not get an error of ours.
            return None
        return self._disable

    def _on_line(self, code: CodeType, line: int) -> object:
        try:
            self._reported[id(code)] = code
            if recording := current():
                note_line(recording, code, line)
            is_still_needed = self._share_line(recording)
        except RecursionError:
            return None
        return None if is_still_needed else self._disable

    def _share_line(self, recording: Recording | None) -> bool:
        """Return whether a line stays on for concurrent work. If it cannot, mark that work's trail."""
        others = [other for other in self._open if not (other.closed or other.holds(recording))]
        if others and self._shared_lines_left > 0:
            self._shared_lines_left -= 1
            return True
        for other in others:
            other.state[STEPS].is_partial = True
        return False

    def _on_return(self, code: CodeType, _offset: int, _value: object) -> None:
        with _following:
            returns = self._returns[id(code)] = self._returns.get(id(code), 0) + 1
            if returns >= MAX_RETURNS:
                ignore_returns(code, self._on_return)
                self._resting.append(code)
            if recording := current():
                note_return(recording, sys._getframe(2))
