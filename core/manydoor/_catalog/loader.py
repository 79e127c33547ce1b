"""Imports each plugin when it is first needed, and keeps a broken one from harming the rest."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

from pluggy import PluginManager

from manydoor._catalog.deadline import Overdue, within
from manydoor._catalog.discovery import Source
from manydoor._catalog.places import places_of_error, where
from manydoor._model.config import Config
from manydoor._model.errors import Failure, Unknown
from manydoor._model.plugin import DefinitionError, Plugin
from manydoor._model.rendering import encodable
from manydoor._redaction import Redactor

if TYPE_CHECKING:
    from manydoor._catalog.reads import Reads
    from manydoor._catalog.screening import Screening


class LoadError(Exception):
    """Why a source has no plugins. The message is redacted."""


class Loader:
    """Its methods may block on imports, and are safe to call from several threads.

    Args:
        sources: Where the plugins come from.
        config: Says which plugins are turned off.
        hooks: Each loaded plugin is registered here.
        redactor: For the causes of failed imports.
        on_change: Called when a loaded plugin adds or removes a capability.
        screening: Tries risky imports in a child process first. Only a process's owner has one.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        hooks: PluginManager,
        redactor: Redactor,
        on_change: Callable[[], None],
        screening: "Screening | None" = None,
    ) -> None:
        self.sources = sorted(sources, key=lambda source: (source.is_default, source.name is None))
        """Named sources come first, so that a call to one runs no file, and they win a clash with one.

        Defaults come last, since a file may replace one.
        """
        self.reads: Reads | None = None
        """Set it before any load, to learn what the imports depend on."""
        self.has_unwatched_loads = False
        """Whether a source that could be cached was loaded while `reads` was not set."""
        self.has_stopped_an_import = False
        """Whether an import was interrupted, and so may have left modules half made."""
        self.suspects: set[str] = set()
        """The files in the traceback of a failed import, which no list of modules holds."""
        self.seconds: float | None = config.limits.import_seconds
        """How long an import may take in this process."""
        self._screening = screening
        self._config = config
        self._hooks = hooks
        self._redactor = redactor
        self._on_change = on_change
        # Files may import each other, which Python's import lock does not know, so they share one lock.
        files_lock = threading.RLock()
        self._locks = {source: threading.RLock() if source.name else files_lock for source in sources}
        self._loaded: dict[Source, list[Plugin]] = {}
        self._problems: dict[Source, str] = {}
        self._overdue: dict[Source, tuple[Overdue, float]] = {}  # Each with when to try again.

    def plugin(self, name: str) -> Plugin | None:
        """Import as little as it takes to find the plugin `name`. Returns None if there is none.

        Raises:
            Unknown: It is disabled.
            Failure: It is broken, or a file that may hold it is.
        """
        if not self._config.enables(name):
            raise Unknown(f"The plugin {name} is disabled. Turn it on with `manydoor plugins enable {name}`.")
        problems: list[str] = []
        for source in self._candidates(name):
            if source.is_default and problems:
                break  # The broken file may replace it, and a door's rules were then meant for that plugin.
            try:
                plugins = self.load(source, isolated=self._isolates(name))
            except LoadError as error:
                problems.append(str(error))
                if source.name:
                    break
                continue
            for plugin in plugins:
                if plugin.name == name:
                    return plugin
        if problems:
            raise Failure(" ".join(problems), "unavailable")
        return None

    def loaded_plugin(self, name: str) -> Plugin | None:
        """The plugin `name`, if it is loaded already."""
        plugin: Plugin | None = self._hooks.get_plugin(_registered_name(name))
        return plugin

    def is_loaded(self, source: Source) -> bool:
        """Whether `load` would return at once."""
        return source in self._loaded

    def load(self, source: Source, *, isolated: bool = False) -> list[Plugin]:
        """The plugins of one source. `isolated` says that it may hold a plugin that must not crash us.

        Raises:
            LoadError: It cannot be imported. It is tried again only if it hung or crashed, or is made at run
                time, as a mount is.
        """
        with self.lock(source):
            if source in self._problems:
                raise LoadError(self._problems[source])
            if source not in self._loaded:
                self._refuse_if_overdue(source)
                self._screen(source, isolated)
                plugins = self._import(source)
                for plugin in plugins:
                    self._register(plugin)
                self._loaded[source] = plugins
            return self._loaded[source]

    def load_files(self) -> None:
        """Run every plugin file, since one may add to another's plugin. Problems are kept for later."""
        for source in self.sources:
            if source.name is None:
                with suppress(LoadError):
                    self.load(source)

    def drop_made_plugins(self, spared: Collection[str]) -> set[str]:
        """Let go of the plugins that were made at run time, but for the `spared`. Returns their names."""
        dropped = set()
        for source in list(self._loaded):
            if not source.cacheable and source.name not in spared:
                for plugin in self._loaded.pop(source):
                    self._unregister(plugin)
                    dropped.add(plugin.name)
        return dropped

    def drop_safeguards(self) -> None:
        """Import with no time limit and no trial from now on, as the child of a trial does."""
        self.seconds = None
        self._screening = None

    def lock(self, source: Source) -> AbstractContextManager[object]:
        """What a thread holds while it works on one source."""
        return self._locks[source]

    def watching(self, source: Source) -> AbstractContextManager[None]:
        """A block in which what the source's code reads is noted for the cache."""
        if not source.cacheable:
            return nullcontext()
        if self.reads is None:
            self.has_unwatched_loads = True
            return nullcontext()
        return self.reads.watched()

    def close(self) -> None:
        """Let go of the plugins, which may outlive this loader and serve another."""
        if self._screening:
            self._screening.close()
        for _, plugin in self._hooks.list_name_plugin():
            if isinstance(plugin, Plugin):
                self._unregister(plugin)

    def _candidates(self, name: str) -> Iterator[Source]:
        """Yield the sources that may hold a plugin. A file that hung or crashed lately comes last."""
        postponed = []
        for source in self.sources:
            if source.name not in (name, None):
                continue
            is_suspect = self._screening and not self.is_loaded(source) and self._screening.is_suspect(source)
            if is_suspect or source.is_default:
                postponed.append(source)
            else:
                yield source
        yield from postponed

    def _screen(self, source: Source, isolated: bool) -> None:
        if self._screening and (casualty := self._screening.check(source, isolated=isolated)):
            self.suspects |= casualty.files
            raise LoadError(self._problem(source, casualty.cause))

    def _isolates(self, name: str) -> bool:
        return bool(self._config.plugins.get(name, {}).get("isolate"))

    def _import(self, source: Source) -> list[Plugin]:
        try:
            self._refuse_shared_name(source)
            # What is made at run time, such as a mount, has its own time limits.
            return self._import_in_time(source) if source.cacheable else source.load()
        except KeyboardInterrupt:
            self.has_stopped_an_import |= source.cacheable
            raise
        except Overdue as overdue:
            self.has_stopped_an_import = True
            self.suspects |= {place.file for place in overdue.places}
            self._overdue[source] = overdue, time.monotonic() + self._config.limits.import_seconds
            if self._screening and self.seconds == self._config.limits.import_seconds:
                self._screening.note_hang(source, overdue)
            raise LoadError(self._problem(source, str(overdue))) from None
        except BaseException as error:  # Even `sys.exit` at import must cost only this plugin.
            self.suspects |= _files_of(error)
            problem = self._problem(source, _cause(error))
            if source.cacheable:
                self._problems[source] = problem
            raise LoadError(problem) from None

    def _import_in_time(self, source: Source) -> list[Plugin]:
        def load() -> list[Plugin]:
            with self.watching(source):
                return source.load()

        with self._screening.marking(source) if self._screening else nullcontext():
            return within(self.seconds, load, owns_process=self._screening is not None)

    def _refuse_if_overdue(self, source: Source) -> None:
        # An overdue import is tried again once it has ended, or a while after it was stopped.
        if source not in self._overdue:
            return
        overdue, retry_at = self._overdue[source]
        is_too_soon = overdue.thread.is_alive() if overdue.thread else time.monotonic() < retry_at
        if is_too_soon:
            raise LoadError(self._problem(source, str(overdue)))

    def _problem(self, source: Source, cause: str) -> str:
        problem = f"Plugin {source.name or source.origin} did not load: {cause}"
        return self._redactor.text(encodable(problem))[0]

    def _refuse_shared_name(self, source: Source) -> None:
        origins = [other.origin for other in self.sources if other.name == source.name]
        if source.name and len(origins) > 1:
            raise DefinitionError(f"{' and '.join(origins)} share that name; remove or rename one")

    def _register(self, plugin: Plugin) -> None:
        name = _registered_name(plugin.name)
        defaults = (self._loaded.get(source, ()) for source in self.sources if source.is_default)
        if any(self._hooks.get_plugin(name) in plugins for plugins in defaults):
            self._hooks.unregister(name=name)
        if not (self._hooks.is_registered(plugin) or self._hooks.has_plugin(name)):
            self._hooks.register(plugin, name)
            plugin.watchers.append(self._on_change)
            plugin.projects.add(self._config.root)

    def _unregister(self, plugin: Plugin) -> None:
        if self._on_change in plugin.watchers:
            plugin.watchers.remove(self._on_change)
            self._hooks.unregister(name=_registered_name(plugin.name))


def _registered_name(plugin_name: str) -> str:
    return f"plugin:{plugin_name}"


def _files_of(error: BaseException) -> set[str]:
    files = {place.file for place in places_of_error(error)}
    if isinstance(error, SyntaxError) and error.filename:
        files.add(error.filename)
    return files


def _cause(error: BaseException) -> str:
    """One sentence on why an import failed, with the line to look at."""
    if isinstance(error, (DefinitionError, Failure)):
        return f"{str(error).rstrip('.')}."
    if isinstance(error, SyntaxError):  # Its own message has its place.
        return f"{type(error).__name__}: {error}."
    return f"{type(error).__name__}: {error}{where(places_of_error(error))}."
