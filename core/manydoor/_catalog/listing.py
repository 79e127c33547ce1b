"""Describes every plugin: from the cache where that is still right, and otherwise by importing it."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from manydoor._catalog.cache import Cache
from manydoor._catalog.discovery import Source
from manydoor._catalog.loader import Loader, LoadError
from manydoor._catalog.screening import Screening
from manydoor._model.config import Config
from manydoor._model.plugin import Plugin
from manydoor._model.spec import PluginInfo

MayStart = Callable[[str], bool]
"""Says whether a plugin that is made at run time, such as a mount, may be started in order to list it."""

Described = dict[Source, list[PluginInfo]]


class Listing:
    """Safe to use from several threads.

    Args:
        loader: Imports the plugins.
        config: Says which plugins are turned off.
        describe: Makes the description of a loaded plugin, given its origin.
        screening: Describes in a child process what the cache lacks.
    """

    def __init__(
        self,
        loader: Loader,
        config: Config,
        describe: Callable[[Plugin, str], PluginInfo],
        screening: Screening | None,
    ) -> None:
        self._screening = screening
        self._loader = loader
        self._config = config
        self._describe_plugin = describe
        self._described: Described = {}
        self._has_written_cache = False

    def plugins(self, cache: Cache | None, may_start: MayStart | None) -> list[PluginInfo]:
        """Every plugin, by name. What is wrong with one is among its `problems`, and is never raised."""
        known = cache.read() if cache else {}
        sources = _without_replaced(self._loader.sources, known)
        if self._screening:
            found_by_child = self._screening.describe(self._unloaded(sources, known))
            if cache:
                known = known | found_by_child
        uncached = [source for source in sources if source.cacheable and source.origin not in known]
        cache_to_write = None if self._screening else cache
        imported = self.describe(uncached, cache_to_write)
        if cache_to_write:
            self.write_cache(cache_to_write, imported)
        described = imported | self._start(may_start)
        return _by_name(
            {
                source: described.get(source) or known.get(source.origin) or self._describe(source)
                for source in sources
            }
        )

    def describe(
        self,
        sources: Sequence[Source],
        cache: Cache | None,
        begin_step: Callable[[Source], None] = lambda source: None,
    ) -> Described:
        """Import and describe sources in this process.

        Args:
            sources: What to describe.
            cache: If there is one, the imports are watched, for `write_cache`.
            begin_step: Called before each stretch of a source's code runs.
        """
        if cache and sources and self._may_write_cache():
            from manydoor._catalog.reads import Reads

            self._loader.reads = self._loader.reads or Reads()
        for source in sources:  # All are imported first, since a file may add to another's plugin.
            if source.name is None or self._config.enables(source.name):
                begin_step(source)
                with suppress(LoadError):
                    self._loader.load(source)
        described = {}
        for source in sources:
            begin_step(source)
            described[source] = self._describe(source)
        return described

    def write_cache(self, cache: Cache, described: Described) -> None:
        """Add to the cache the sound plugins among those that `describe` returned."""
        sound = {
            source.origin: infos
            for source, infos in described.items()
            if all(info.enabled and not info.problems for info in infos)
        }
        if sound and self._loader.reads and self._may_write_cache():
            self._has_written_cache = True
            cache.write(sound, self._loader.reads)

    def forget(self) -> None:
        """Describe the loaded plugins anew next time."""
        self._described = {}

    def _unloaded(self, sources: Sequence[Source], cached: dict[str, list[PluginInfo]]) -> list[Source]:
        """The uncached sources that a child may describe. Files go together, since they add to each other."""
        loader = self._loader
        has_run_a_file = any(loader.is_loaded(source) for source in loader.sources if source.name is None)
        unloaded = []
        for source in sources:
            if not source.cacheable or source.origin in cached or loader.is_loaded(source):
                continue
            is_wanted = self._config.enables(source.name) if source.name else not has_run_a_file
            if is_wanted:
                unloaded.append(source)
        return unloaded

    def _start(self, may_start: MayStart | None) -> Described:
        """Describe the plugins made at run time that are not up yet. One that may not start is left empty."""
        described: Described = {}
        to_start = []
        for source in self._loader.sources:
            if source.cacheable or self._loader.is_loaded(source):
                continue
            name = source.name or ""
            if may_start and not may_start(name):
                described[source] = [PluginInfo(name, source.origin)]
            elif source.recall and self._config.enables(name) and (recalled := source.recall()):
                described[source] = [self._describe_plugin(recalled, source.origin)]
            else:
                to_start.append(source)
        if len(to_start) > 1:  # Each may wait for a server, so they start side by side.
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(len(to_start)) as pool:
                described.update(zip(to_start, pool.map(self._describe, to_start), strict=True))
        return described

    def _describe(self, source: Source) -> list[PluginInfo]:
        if source.name and not self._config.enables(source.name):
            return [PluginInfo(source.name, source.origin, enabled=False)]
        with self._loader.lock(source):
            described = self._described  # If `forget` runs meanwhile, what is made here is forgotten too.
            if source not in described:
                try:
                    plugins = self._loader.load(source)
                except LoadError as error:
                    return [PluginInfo(source.name or source.origin, source.origin, problems=(str(error),))]
                with self._loader.watching(source):  # Hints that are strings are evaluated only now.
                    described[source] = [self._describe_plugin(plugin, source.origin) for plugin in plugins]
            return described[source]

    def _may_write_cache(self) -> bool:
        return not (self._has_written_cache or self._loader.has_unwatched_loads)


def _without_replaced(sources: Sequence[Source], cached: dict[str, list[PluginInfo]]) -> list[Source]:
    """Leave out each default that a file is known to replace, whose settings it would stumble over."""
    in_files = {
        info.name for source in sources if source.name is None for info in cached.get(source.origin, ())
    }
    return [source for source in sources if not (source.is_default and source.name in in_files)]


def _by_name(found: Described) -> list[PluginInfo]:
    """Sort the plugins. Of two that differ and share a name, the first stays and reports the clash."""
    by_name: dict[str, PluginInfo] = {}
    for source, infos in found.items():
        for info in infos:
            first = by_name.setdefault(info.name, info)
            is_same = first._replace(origin=info.origin) == info  # Two files may hold the very same plugin.
            if not (is_same or source.is_default):
                clash = f"Plugin {info.name} of {info.origin} is left out: {first.origin} has that name."
                by_name[info.name] = first._replace(problems=(*first.problems, clash))
    return sorted(by_name.values(), key=lambda info: info.name)
