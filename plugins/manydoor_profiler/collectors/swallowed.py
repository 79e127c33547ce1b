"""Exceptions that are caught and kept silent about."""

import contextlib

from manydoor_profiler import Collector
from manydoor_profiler._frameworks.hooks import after, monitor
from manydoor_profiler._trail.silenced import note_suppressed, on_handled


class Swallowed(Collector):
    """Adds to `handled` what the project's code catches, unless it is routine or raised again."""

    def install(self) -> None:
        """Ask Python to report each exception that reaches a handler. Python 3.11 cannot."""
        if monitored := monitor():
            monitoring, tool = monitored
            monitoring.register_callback(tool, monitoring.events.EXCEPTION_HANDLED, on_handled)
            monitoring.set_events(tool, monitoring.get_events(tool) | monitoring.events.EXCEPTION_HANDLED)
        else:
            after(contextlib.suppress, "__exit__", note_suppressed)
