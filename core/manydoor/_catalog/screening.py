"""Decides which imports are tried in a child process before, or instead of, this one.

A list imports nothing here. A call must, and a trial would double its cost, so it gets one only in a server,
for an isolated plugin, or where the last process left a warning.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from manydoor._catalog.cache import Cache
from manydoor._catalog.deadline import Overdue
from manydoor._catalog.discovery import Source
from manydoor._model.config import Config
from manydoor._model.spec import PluginInfo

if TYPE_CHECKING:
    from manydoor._catalog.notes import Notes
    from manydoor._catalog.trial_process import CarryOut
    from manydoor._catalog.trials import Casualty, Trials

_USUAL_SECONDS = 5


class Screening:
    """Its methods may block on a child process, and are safe to call from several threads.

    Args:
        config: The project's config.
        sources: All the app's sources.
        cache: Vouches for the sources that it holds, and is written by the child.
        in_fork: What a child runs if it is a fork.
    """

    def __init__(
        self, config: Config, sources: Sequence[Source], cache: Cache | None, in_fork: "CarryOut"
    ) -> None:
        self.is_strict = False
        """Whether every source must be known to load before it is imported here."""
        self._config = config
        self._files = [source for source in sources if source.name is None]
        self._cache = cache
        self._in_fork = in_fork
        self._trials: Trials | None = None
        self._trials_lock = threading.Lock()
        self._describing = threading.Lock()
        self._describing_since: float | None = None
        self._has_imported = False

    def describe(self, sources: Sequence[Source]) -> dict[str, list[PluginInfo]]:
        """Return the plugins that a child finds, by origin. `check` tells why a source is missing."""
        cached = self._cache.read() if self._cache and sources else {}
        sources = [source for source in sources if source.origin not in cached]
        if not sources:
            return {}
        with self._describing:  # Lists that come together share one child.
            self._describing_since = time.monotonic()
            try:
                found = self._try(sources).found
            finally:
                self._describing_since = None
        return {source.origin: found[source.origin] for source in sources if source.origin in found}

    def is_stalled(self) -> bool:
        """Whether lists have been waiting on a child for longer than imports usually take. Never blocks."""
        since = self._describing_since
        return since is not None and time.monotonic() - since > _USUAL_SECONDS

    def check(self, source: Source, *, isolated: bool) -> "Casualty | None":
        """Try a source if there is reason to. Returns how it hung or crashed, if it did."""
        if not source.cacheable:
            return None
        if self._needs_trial(source, isolated):
            self._try(self._with_companions(source))
        return self._trials.casualty(source) if self._trials else None

    def is_suspect(self, source: Source) -> bool:
        """Whether this is a file that hung or crashed lately, and may stand in the way of other files."""
        return self._is_one_of_several_files(source) and self._notes.is_suspect(source.origin)

    def marking(self, source: Source) -> AbstractContextManager[None]:
        """The block in which to import a source here, so that the next process learns of a crash."""
        self._has_imported = True
        if self._is_one_of_several_files(source):
            return self._notes.marking(source.origin)
        return nullcontext()

    def note_hang(self, source: Source, overdue: Overdue) -> None:
        """Spare the next process the whole wait for an import that hung in this one."""
        self._notes.write(source.origin, str(overdue), (place.file for place in overdue.places))

    def close(self) -> None:
        """End the child processes."""
        if self._trials:
            self._trials.close()

    def renew(self) -> None:
        """Forget what the children found, since the code may have been edited."""
        self.close()
        self._trials = None

    def _needs_trial(self, source: Source, isolated: bool) -> bool:
        if self._trials and self._trials.casualty(source):
            return True
        if self.is_suspect(source):
            return True
        # An isolated plugin's worker has no cache, and is itself where that plugin may crash.
        if self.is_strict or (isolated and self._cache):
            return not (self._cache and source.origin in self._cache.read())
        return False

    def _with_companions(self, source: Source) -> list[Source]:
        """Files are tried together, since they rely on and add to each other. Other suspects are left out."""
        if source.name:
            return [source]
        return [file for file in self._files if file == source or not self.is_suspect(file)]

    def _try(self, sources: Sequence[Source]) -> "Trials":
        from manydoor._catalog.trials import Trials

        with self._trials_lock:
            trials = self._trials = self._trials or Trials(self._config, self._files, self._notes)
        if self._has_imported:  # What that changed in this process, the cache's key does not cover.
            trials.run(sources, None, None)
        else:
            trials.run(sources, self._cache.key if self._cache else None, self._in_fork)
        return trials

    def _is_one_of_several_files(self, source: Source) -> bool:
        return source.name is None and len(self._files) > 1

    @cached_property
    def _notes(self) -> "Notes":
        from manydoor._catalog.notes import Notes

        return Notes(self._config)
