"""Imports each plugin when it is first needed, and keeps a broken one from harming the rest."""

import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

from pluggy import PluginManager

from manydoor._catalog.discovery import Source
from manydoor._catalog.watched import is_editable
from manydoor._model.config import Config
from manydoor._model.errors import Failure, Unknown
from manydoor._model.folders import CORE_FOLDER
from manydoor._model.plugin import DefinitionError, Plugin
from manydoor._model.rendering import encodable
from manydoor._redaction import Redactor

if TYPE_CHECKING:
    from manydoor._catalog.reads import Reads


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
    """

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        hooks: PluginManager,
        redactor: Redactor,
        on_change: Callable[[], None],
    ) -> None:
        self.sources = sorted(sources, key=lambda source: source.name is None)
        """Named sources come first, so that a call to one runs no file, and they win a clash with one."""
        self.reads: Reads | None = None
        """Set it before any load, to learn what the imports depend on."""
        self.has_unwatched_loads = False
        """Whether a source that could be cached was loaded while `reads` was not set."""
        self.suspects: set[str] = set()
        """The files in the traceback of a failed import, which no list of modules holds."""
        self._config = config
        self._hooks = hooks
        self._redactor = redactor
        self._on_change = on_change
        # Files may import each other, which Python's import lock does not know, so they share one lock.
        files_lock = threading.RLock()
        self._locks = {source: threading.RLock() if source.name else files_lock for source in sources}
        self._loaded: dict[Source, list[Plugin]] = {}
        self._problems: dict[Source, str] = {}

    def plugin(self, name: str) -> Plugin | None:
        """Import as little as it takes to find the plugin `name`. Returns None if there is none.

        Raises:
            Unknown: It is disabled.
            Failure: It is broken, or a file that may hold it is.
        """
        if not self._config.enables(name):
            raise Unknown(f"The plugin {name} is disabled. Turn it on with `manydoor plugins enable {name}`.")
        problems = []
        for source in self.sources:
            if source.name not in (name, None):
                continue
            try:
                plugins = self.load(source)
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

    def load(self, source: Source) -> list[Plugin]:
        """The plugins of one source.

        Raises:
            LoadError: It cannot be imported. Only a source made at run time, such as a mount, is tried again.
        """
        with self.lock(source):
            if source in self._problems:
                raise LoadError(self._problems[source])
            if source not in self._loaded:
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
        for name, plugin in self._hooks.list_name_plugin():
            if isinstance(plugin, Plugin) and self._on_change in plugin.watchers:
                plugin.watchers.remove(self._on_change)
                self._hooks.unregister(name=name)

    def _import(self, source: Source) -> list[Plugin]:
        try:
            self._refuse_shared_name(source)
            with self.watching(source):
                return source.load()
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Even `sys.exit` at import must cost only this plugin.
            self.suspects |= _files_of(error)
            problem = f"Plugin {source.name or source.origin} did not load: {_cause(error)}"
            problem = self._redactor.text(encodable(problem))[0]
            if source.cacheable:
                self._problems[source] = problem
            raise LoadError(problem) from None

    def _refuse_shared_name(self, source: Source) -> None:
        origins = [other.origin for other in self.sources if other.name == source.name]
        if source.name and len(origins) > 1:
            raise DefinitionError(f"{' and '.join(origins)} share that name; remove or rename one")

    def _register(self, plugin: Plugin) -> None:
        name = _registered_name(plugin.name)
        if not (self._hooks.is_registered(plugin) or self._hooks.has_plugin(name)):
            self._hooks.register(plugin, name)
            plugin.watchers.append(self._on_change)


def _registered_name(plugin_name: str) -> str:
    return f"plugin:{plugin_name}"


def _files_of(error: BaseException) -> set[str]:
    files = {frame.filename for frame in traceback.extract_tb(error.__traceback__)}
    if isinstance(error, SyntaxError) and error.filename:
        files.add(error.filename)
    return files


def _cause(error: BaseException) -> str:
    """One sentence on why an import failed, with the line to look at."""
    if isinstance(error, (DefinitionError, Failure)):
        return f"{str(error).rstrip('.')}."
    frames = traceback.extract_tb(error.__traceback__)
    outside_core = [frame for frame in frames if not frame.filename.startswith(("<", CORE_FOLDER))]
    # The author's own line says more than one deep in a library.
    candidates = [frame for frame in outside_core if is_editable(frame.filename)] or outside_core
    if not candidates or isinstance(error, SyntaxError):  # A SyntaxError's own message has its place.
        return f"{type(error).__name__}: {error}."
    innermost = candidates[-1]
    return f"{type(error).__name__}: {error} ({innermost.filename}:{innermost.lineno})."
