"""The plugins of one app: loads each when first needed, and keeps a broken one from harming the rest."""

import os
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from pluggy import PluginManager

from manydoor._config import Config
from manydoor._context import Caller
from manydoor._discovery import Source
from manydoor._errors import Failure, Unknown
from manydoor._plugin import DefinitionError, Plugin
from manydoor._redactions import Redactions
from manydoor._rendering import encodable
from manydoor._spec import Kind, PluginInfo, Spec
from manydoor._templates import template_of
from manydoor._watched import Reads, is_editable

if TYPE_CHECKING:
    from manydoor._cache import Cache
    from manydoor._capability import Capability


class Catalog:
    """Its methods may block on imports, and are safe to call from several threads."""

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        hooks: PluginManager,
        redactions: Redactions,
        changed: Callable[[], None],
    ) -> None:
        # Named sources come first, so that a call to one runs no file, and they win a clash with one.
        self._sources = sorted(sources, key=lambda source: source.name is None)
        self._config = config
        self._hooks = hooks
        self._redactions = redactions
        self._redactor = redactions.redactor
        self._notify = changed
        self._files = [source for source in sources if source.name is None]
        shared = threading.RLock()  # Files may import each other, and Python's import lock does not know.
        self._locks = {source: threading.RLock() if source.name else shared for source in sources}
        self._reads: Reads | None = None
        self._may_cache = True
        self._loaded: dict[Source, list[Plugin] | str] = {}
        self._settings: dict[Plugin, Any] = {}
        self._infos: dict[Source, list[PluginInfo]] = {}
        self.ready: dict[tuple[Kind, str], Capability] = {}
        """What can be called without blocking."""
        self.known_parameters: dict[str, frozenset[str]] = {}
        """What `parameters` has worked out so far."""
        self.suspects: set[str] = set()
        """The files in the traceback of a failed import, which no list of modules holds."""

    def listing(
        self, cache: "Cache | None" = None, start: Callable[[str], bool] | None = None
    ) -> list[PluginInfo]:
        cached = cache.read() if cache else {}
        missing = [one for one in self._sources if one.cacheable and one.origin not in cached]
        if cache and missing and self._may_cache:
            self._reads = self._reads or Reads()
        for source in (one for one in missing if one.name is None):
            self._load(source)  # All first, since one may add to another's plugin.
        unmade = [one for one in self._sources if not (one.cacheable or one in self._loaded)]
        made = {
            one: [PluginInfo(one.name or "", one.origin)]
            for one in unmade
            if start and not start(one.name or "")
        }
        made |= self._describe_together([one for one in unmade if one not in made])
        found = {
            source: cached.get(source.origin) or made.get(source) or self._describe(source)
            for source in self._sources
        }
        sound = {
            source.origin: infos
            for source, infos in found.items()
            if source.cacheable and all(info.enabled and not info.problems for info in infos)
        }
        if cache and self._reads and self._may_cache and sound.keys() - cached.keys():
            self._may_cache = False
            cache.write(sound, self._reads)
        listing: dict[str, PluginInfo] = {}
        for info in (info for infos in found.values() for info in infos):
            first = listing.setdefault(info.name, info)
            if first.problems != info.problems or first._replace(origin=info.origin) != info:
                clash = f"Plugin {info.name} of {info.origin} is left out: {first.origin} has that name."
                listing[info.name] = first._replace(problems=(*first.problems, clash))
        return sorted(listing.values(), key=lambda info: info.name)

    def capability(self, kind: Kind, name: str, caller: Caller | None = None) -> "Capability | None":
        """Import only the plugin that owns `name`. Raises `Failure` if that is disabled or broken."""
        if ready := self.ready_for(kind, name, caller):
            return ready
        plugin = self._plugin(name.partition("_")[0])
        for source in self._files if plugin and (kind, name) not in plugin.declarations else ():
            self._load(source)  # It may add to the plugin.
        own = plugin.seen_by(caller) if plugin and caller else plugin
        if own is None or (kind, name) not in own.declarations:
            return None
        try:
            capability = self._build(own, kind, name)
        except DefinitionError as error:
            raise Failure(str(error), "unavailable") from None
        return self.ready.setdefault((kind, name), capability) if own is plugin else capability

    def ready_for(self, kind: Kind, name: str, caller: Caller | None) -> "Capability | None":
        """The capability, if `caller` can call it without blocking."""
        ready = self.ready.get((kind, name))
        if ready and caller and ready.plugin.seen_by(caller) is not ready.plugin:
            return None
        return ready

    def own_specs(self, caller: Caller, plugin_name: str) -> tuple[Spec, ...] | None:
        """What a loaded plugin offers `caller`, or None if that is what it offers everybody."""
        plugin = self._hooks.get_plugin(f"plugin:{plugin_name}")
        if plugin is None or (own := plugin.seen_by(caller)) is plugin:
            return None
        specs = []
        for kind, name in own.declarations:
            with suppress(DefinitionError, Failure):  # One odd entry costs no other.
                specs.append(self._build(own, kind, name).spec)
        return tuple(specs)

    def resources_of(self, scheme: str, caller: Caller) -> list[Spec]:
        """The resources of the plugin that is named like a URI's scheme, which is where most are."""
        plugin = self._plugin(scheme) if self._config.enables(scheme) else None
        declarations = list(plugin.seen_by(caller).declarations.values()) if plugin else []
        return [declaration.spec for declaration in declarations if declaration.spec.uri]

    def parameters(self, plugin_name: str) -> frozenset[str]:
        """The names under which a loaded plugin takes plain text, at any depth of its arguments."""
        from manydoor._disclosure import plain_text_names

        known = self.known_parameters
        plugin = self._plugin(plugin_name)
        specs = self._info(plugin, "").specs if plugin else ()
        names = frozenset(name for spec in specs for name in plain_text_names(spec.input_schema))
        known[plugin_name] = names
        return names

    def settings(self, plugin: Plugin) -> Any:
        if plugin not in self._settings:
            from manydoor._settings import read_settings

            self._settings[plugin] = read_settings(plugin, self._config)
        return self._settings[plugin]

    def close(self) -> None:
        for name, plugin in self._hooks.list_name_plugin():
            if isinstance(plugin, Plugin) and self._changed in plugin.watchers:
                plugin.watchers.remove(self._changed)
                self._hooks.unregister(name=name)

    def _plugin(self, name: str) -> Plugin | None:
        if not self._config.enables(name):
            raise Unknown(f"The plugin {name} is disabled. Turn it on with `manydoor plugins enable {name}`.")
        problems = []
        for source in (source for source in self._sources if source.name in (name, None)):
            loaded = self._load(source)
            if isinstance(loaded, str):
                problems.append(loaded)
                if source.name:
                    break
            elif plugin := next((one for one in loaded if one.name == name), None):
                return plugin
        if problems:  # A file that failed may well be the one that holds it.
            raise Failure(" ".join(problems), "unavailable")
        return None

    def _load(self, source: Source) -> list[Plugin] | str:
        """Return the source's plugins, or why it has none."""
        with self._locks[source]:
            if source in self._loaded:
                return self._loaded[source]
            twins = [one.origin for one in self._sources if one.name == source.name] if source.name else []
            try:
                if len(twins) > 1:
                    raise DefinitionError(f"{' and '.join(twins)} share that name; remove or rename one")
                if source.cacheable and not self._reads:
                    self._may_cache = False  # What it reads now goes unseen.
                with self._reads.watched() if self._reads and source.cacheable else nullcontext():
                    plugins = source.load()
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self.suspects |= {frame.filename for frame in traceback.extract_tb(error.__traceback__)}
                self.suspects |= {error.filename or ""} if isinstance(error, SyntaxError) else set()
                problem = f"Plugin {source.name or source.origin} did not load: {_cause(error)}"
                problem = self._redactor.text(encodable(problem))[0]
                if source.cacheable:  # One made at run time, such as a mount, may come up later.
                    self._loaded[source] = problem
                return problem
            for plugin in plugins:
                if not self._hooks.is_registered(plugin) and not self._hooks.has_plugin(
                    f"plugin:{plugin.name}"
                ):
                    self._hooks.register(plugin, f"plugin:{plugin.name}")
                    plugin.watchers.append(self._changed)
            self._loaded[source] = plugins
            return plugins

    def _changed(self) -> None:
        self.ready = {}
        self.known_parameters = {}
        self._infos = {}
        self._notify()

    def _build(self, plugin: Plugin, kind: Kind, name: str) -> "Capability":
        from manydoor._capability import Capability

        if self._config.plugins.get(plugin.name):
            self.settings(plugin)
        declaration = plugin.declarations[kind, name]
        spec = declaration.spec._replace(reveals_secrets=self._redactions.reveals(declaration.spec))
        return Capability(plugin, declaration._replace(spec=spec), self._config.limits, self._redactor)

    def _describe_together(self, sources: list[Source]) -> dict[Source, list[PluginInfo]]:
        """Plugins made at run time may each wait for a server to start."""
        if len(sources) < 2:
            return {}
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(len(sources)) as pool:
            return dict(zip(sources, pool.map(self._describe, sources), strict=True))

    def _describe(self, source: Source) -> list[PluginInfo]:
        if source.name and not self._config.enables(source.name):
            return [PluginInfo(source.name, source.origin, enabled=False)]
        with self._locks[source]:
            infos = self._infos
            if source not in infos:
                loaded = self._load(source)
                if isinstance(loaded, str):
                    return [PluginInfo(source.name or source.origin, source.origin, problems=(loaded,))]
                infos[source] = [self._info(plugin, source.origin) for plugin in loaded]
            return infos[source]

    def _info(self, plugin: Plugin, origin: str) -> PluginInfo:
        if not self._config.enables(plugin.name):
            return PluginInfo(plugin.name, origin, enabled=False)
        specs, problems = [], []
        for kind, name in list(plugin.declarations):
            try:
                specs.append((self.ready.get((kind, name)) or self._build(plugin, kind, name)).spec)
            except (DefinitionError, Failure) as error:
                problems.append(self._redactor.text(str(error))[0])
        instructions = self._redactor.text(encodable(plugin.instructions))[0]
        skills = str(plugin.skills) if isinstance(plugin.skills, Path) else plugin.skills
        once = tuple(dict.fromkeys(problems))
        return PluginInfo(
            plugin.name, origin, True, instructions, skills, plugin.untrusted, tuple(specs), once
        )


def match_resource(uri: str, specs: Sequence[Spec]) -> tuple[str, dict[str, str]] | None:
    """Return the name of the resource that serves `uri`, and its variables. A fixed URI beats a template."""
    decoded = unquote(uri)
    for spec in specs:
        if spec.uri and not spec.is_template and unquote(spec.uri) == decoded:
            return spec.name, {}
    for spec in specs:
        try:
            template = template_of(spec.uri) if spec.uri and spec.is_template else None
        except ValueError:
            continue  # The listing reports it.
        if template and (variables := template.match(uri)) is not None:
            return spec.name, variables
    return None


def _cause(error: BaseException) -> str:
    if isinstance(error, (DefinitionError, Failure)):
        return f"{str(error).rstrip('.')}."
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [one for one in frames if not one.filename.startswith(("<", f"{Path(__file__).parent}{os.sep}"))]
    # The author's own line says more than one deep in a library.
    theirs = [one for one in theirs if is_editable(one.filename)] or theirs
    placed = theirs and not isinstance(error, SyntaxError)
    place = f" ({theirs[-1].filename}:{theirs[-1].lineno})" if placed else ""
    return f"{type(error).__name__}: {error}{place}."
