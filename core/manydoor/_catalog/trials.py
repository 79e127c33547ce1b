"""Imports and describes plugins in a child process, where a hang or a crash costs only that plugin.

`trial_child.py` is the child's side. It is given an `Order`, and writes lines of JSON:

    {"step": origin}                    It is about to run code of that source.
    {"found": {origin: [plugin]}}       It has described every source, and written the cache.

If it hangs or crashes, faulthandler writes its stack there instead, and another child does the rest.
"""

import json
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._catalog.cache import read_plugin_info
from manydoor._catalog.deadline import LONGEST_SECONDS, overdue_cause
from manydoor._catalog.discovery import Source
from manydoor._catalog.notes import Notes
from manydoor._catalog.places import places_of_dump, where
from manydoor._catalog.trial_process import CarryOut, Order, can_fork, kill, run_fork, run_interpreter
from manydoor._model.config import Config
from manydoor._model.spec import PluginInfo

# A source that hung lately gets this long, or this share of the limit if that is less.
_RETRY_SECONDS = 2
_RETRY_SHARE = 0.25
_SECONDS_BETWEEN_RETRIES = 10


class Casualty(NamedTuple):
    """An import that hung or crashed."""

    cause: str
    files: set[str]
    """The files on its stack."""


class Trials:
    """Runs the children, and remembers what they found. Safe to use from several threads.

    Args:
        config: The project's config.
        files: The sources that are files. The child finds the installed ones for itself.
        notes: What earlier processes found.
    """

    def __init__(self, config: Config, files: Sequence[Source], notes: Notes) -> None:
        self._notes = notes
        self.found: dict[str, list[PluginInfo]] = {}
        """The plugins of each origin whose import came to an end, even if by raising."""
        self._config = config
        self._files = [Path(source.origin) for source in files]
        self._casualties: dict[str, Casualty] = {}
        self._retry_at: dict[str, float] = {}
        self._children: set[int] = set()
        self._closed = threading.Event()

    def casualty(self, source: Source) -> Casualty | None:
        """How the source's last trial failed, if it hung or crashed."""
        return self._casualties.get(source.origin)

    def run(self, sources: Sequence[Source], cache_key: str | None, in_fork: CarryOut | None) -> None:
        """Try the sources that are due. Any that no child can try is neither found nor a casualty.

        Args:
            sources: What to try.
            cache_key: The cache entry for the child to write, if any.
            in_fork: What a fork would run, or None if this process is not fit to be copied.
        """
        due = [source.origin for source in sources if self._is_due(source)]
        remaining = list(due)
        while remaining and not self._closed.is_set():
            failed = self._try(remaining, cache_key, in_fork)
            if failed is None:
                break
            remaining.remove(failed)
        for origin in due:
            self._retry_at[origin] = time.monotonic() + _SECONDS_BETWEEN_RETRIES

    def close(self) -> None:
        """End the children, and start no more."""
        self._closed.set()
        for child in list(self._children):
            kill(child)

    def _is_due(self, source: Source) -> bool:
        return source.origin not in self.found and time.monotonic() >= self._retry_at.get(source.origin, 0)

    def _try(self, origins: list[str], cache_key: str | None, in_fork: CarryOut | None) -> str | None:
        """Run one child. Returns the origin at which it hung or crashed, if it did."""
        limit = min(self._config.limits.import_seconds, LONGEST_SECONDS)
        hangs = {origin: self._notes.hung_lately(origin) for origin in origins}
        brief = min(_RETRY_SECONDS, limit * _RETRY_SHARE)
        seconds = {origin: brief if hangs[origin] else limit for origin in origins}
        order = Order(self._config, self._files, sys.path, sys.argv, seconds, cache_key)
        try:
            ending = (
                run_fork(order, in_fork) if in_fork and can_fork() else run_interpreter(order, self._children)
            )
        except OSError:
            return None

        output, status = ending.output.decode(errors="replace"), ending.status
        report = _last_report(output)
        for origin, rows in report.get("found", {}).items():
            self.found[origin] = list(map(read_plugin_info, rows))
            self._casualties.pop(origin, None)
            self._notes.clear(origin)
        failed: str | None = report.get("step")
        if failed is None:
            return None

        places = places_of_dump(output)
        files = {place.file for place in places}
        has_hung = status is None or "\nTimeout (" in output
        if self._closed.is_set():
            cause = "its import was stopped."
        elif not has_hung:
            cause = f"its import ended the process: {_describe_status(status or 0)}{where(places)}."
            self._notes.write(failed, None, files)
        elif earlier_cause := hangs[failed]:
            cause = earlier_cause  # The note keeps its age, so that the full wait comes round again.
        else:
            cause = overdue_cause(limit, places)
            self._notes.write(failed, cause, files)
        self._casualties[failed] = Casualty(cause, files)
        return failed


def _last_report(output: str) -> dict[str, Any]:
    for line in reversed(output.split("\n")):
        if line.startswith("{"):
            with suppress(ValueError):  # The child died as it wrote.
                return dict(json.loads(line))
    return {}


def _describe_status(status: int) -> str:
    return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"
