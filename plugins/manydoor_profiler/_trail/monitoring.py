"""The source of a trail on Python 3.12 and later, where only the project's functions report a return."""

import sys
from types import CodeType
from typing import Any

from manydoor_profiler._frameworks.hooks import follow_returns, ignore_returns
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Recording, current
from manydoor_profiler._trail import MAX_RETURNS
from manydoor_profiler._trail.steps import ProjectFiles, is_named_function, note_return

_following = guard("follow a function")


class Monitor:
    """Looks at each function once, when it first starts."""

    def __init__(self, files: ProjectFiles, monitoring: Any, tool: int) -> None:
        self._files = files
        self._disable = monitoring.DISABLE
        # By the id of each code: its returns since the latest work began, and those that had too many.
        self._returns: dict[int, int] = {}
        self._resting: list[CodeType] = []
        monitoring.register_callback(tool, monitoring.events.PY_START, self._on_start)
        monitoring.set_events(tool, monitoring.get_events(tool) | monitoring.events.PY_START)

    def begin(self, recording: Recording) -> None:
        """Follow again the functions that earlier work called too often."""
        self._returns = {}
        while self._resting:
            follow_returns(self._resting.pop(), self._on_return)

    def end(self, recording: Recording) -> None:
        """Do nothing, since a function that is called outside any work soon rests by itself."""

    def _on_start(self, code: CodeType, _offset: int) -> object:
        try:
            if self._files[code.co_filename] and is_named_function(code):
                follow_returns(code, self._on_return)
        except (RecursionError, OSError, ValueError):  # The app must not get an error of ours.
            return None
        return self._disable

    def _on_return(self, code: CodeType, _offset: int, _value: object) -> None:
        with _following:
            returns = self._returns[id(code)] = self._returns.get(id(code), 0) + 1
            if returns >= MAX_RETURNS:
                ignore_returns(code, self._on_return)
                self._resting.append(code)
            if recording := current():
                note_return(recording, sys._getframe(2))
