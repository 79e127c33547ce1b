"""The catalog: an app's plugins and their capabilities, under no policy."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from manydoor._catalog.cache import Cache
from manydoor._catalog.discovery import Source
from manydoor._catalog.extensions import Extensions
from manydoor._catalog.listing import Listing, MayStart
from manydoor._catalog.loader import Loader
from manydoor._catalog.screening import Screening
from manydoor._model.channel import Caller
from manydoor._model.config import Config
from manydoor._model.errors import Failure, suggest
from manydoor._model.plugin import DefinitionError, Plugin
from manydoor._model.redactions import Redactions
from manydoor._model.rendering import encodable
from manydoor._model.spec import Kind, PluginInfo, Spec

if TYPE_CHECKING:
    from manydoor._catalog.capability import Capability
    from manydoor._catalog.trial_process import Order


class Catalog:
    """Its methods may block on imports unless they say otherwise. Any thread may call them.

    Args:
        sources: Where the plugins come from.
        config: The project's config.
        extensions: Holds the hook manager, with which plugins are registered.
        redactions: Keeps secrets out of descriptions, and says which tools reveal them.
        on_change: Called when a plugin adds or removes a capability.
        cache: Where lists may come from, and go to.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        config: Config,
        extensions: Extensions,
        redactions: Redactions,
        on_change: Callable[[], None],
        cache: Cache | None = None,
    ) -> None:
        self.screening = (
            Screening(config, sources, cache, self.carry_out) if extensions.owns_process else None
        )
        """Keeps imports that hang or crash out of this process, if the app owns it."""
        self.loader = Loader(
            sources, config, extensions.hooks, redactions.redactor, self._plugin_changed, self.screening
        )
        self.listing = Listing(self.loader, config, self._describe, self.screening)
        self._config = config
        self._extensions = extensions
        self._redactions = redactions
        self._on_change = on_change
        self._cache = cache
        self._ready: dict[tuple[Kind, str], Capability] = {}
        self._settings: dict[Plugin, Any] = {}
        self._parameters: dict[str, frozenset[str]] = {}

    def plugins(self, may_start: MayStart | None = None) -> list[PluginInfo]:
        """Every plugin, disabled and broken ones too, and a problem for each table that names none."""
        listing = self.listing.plugins(self._cache, may_start)
        known = [*(info.name for info in listing), *self._extensions.names("hooks")]
        file = self._config.file
        for name in sorted(self._config.plugins.keys() - set(known)):
            problem = f"{file}: [plugins.{name}] names no plugin.{suggest(name, known)}"
            listing.append(PluginInfo(name, str(file), enabled=False, problems=(problem,)))
        return listing

    def live_plugins(self, may_start: MayStart | None = None) -> list[PluginInfo]:
        """Every plugin as its code declares it now, whatever the cache says."""
        return self.listing.plugins(None, may_start)

    def checked_plugins(self) -> list[PluginInfo]:
        """Like `plugins`, but every import is tried, since one may hang for a reason that no file shows."""
        if self._cache:
            self._cache.distrust()
        return self.plugins()

    def is_stalled(self) -> bool:
        """Whether an import is holding up the lists for unusually long. Never blocks."""
        return bool(self.screening and self.screening.is_stalled())

    def cached_specs(self) -> list[Spec]:
        """The specs that the cache can vouch for, which may be none. Imports nothing."""
        entries = self._cache.read().values() if self._cache else ()
        return [spec for infos in entries for info in infos for spec in info.specs]

    def screen_every_import(self) -> None:
        """From now on, import no plugin here that is not known to load, as befits a server."""
        if self.screening:
            self.screening.is_strict = True

    def carry_out(self, order: "Order", output: BinaryIO) -> None:
        """Be the child process of a trial, which reports to `output`."""
        from manydoor._catalog.trial_child import carry_out

        carry_out(order, self.loader, self.listing, output)

    def drop_cache(self) -> None:
        """List from the live plugins from now on."""
        self._cache = None

    def renew(self, stateful: Collection[str]) -> None:
        """Forget all but the imports. Plugins that hooks made are made again, unless they are `stateful`."""
        dropped = self.loader.drop_made_plugins(spared=stateful)
        self._ready = {key: built for key, built in self._ready.items() if built.plugin.name not in dropped}
        self._parameters = {name: known for name, known in self._parameters.items() if name not in dropped}
        self._settings = {}
        self.listing.forget()
        if self._cache:
            self._cache.renew()
        if self.screening:
            self.screening.renew()

    def ready(self, kind: Kind, name: str, caller: Caller | None = None) -> "Capability | None":
        """The capability, if it is built already. Never blocks."""
        capability = self._ready.get((kind, name))
        if capability and caller and capability.plugin.seen_by(caller) is not capability.plugin:
            return None
        return capability

    def capability(self, kind: Kind, name: str, caller: Caller | None = None) -> "Capability | None":
        """Import only the plugin that owns `name`, and build the capability. Returns None if there is none.

        Raises:
            Failure: The plugin is disabled or broken, or the capability is wrongly written.
        """
        if ready := self.ready(kind, name, caller):
            return ready
        built = self._ready  # If the plugin changes meanwhile, what is built here is forgotten too.
        plugin = self.loader.plugin(name.partition("_")[0])
        if plugin is None:
            return None
        if (kind, name) not in plugin.declarations:
            self.loader.load_files()  # A file may add to a plugin that it does not hold.
        callers_own = plugin.seen_by(caller) if caller else plugin
        if (kind, name) not in callers_own.declarations:
            return None
        try:
            capability = self._build(callers_own, kind, name)
        except DefinitionError as error:
            raise Failure(str(error), "unavailable") from None
        if callers_own is not plugin:
            return capability
        return built.setdefault((kind, name), capability)

    def own_specs(self, caller: Caller, plugin_name: str) -> tuple[Spec, ...] | None:
        """What a loaded plugin offers `caller`, or None if that is what it offers everybody."""
        plugin = self.loader.loaded_plugin(plugin_name)
        if plugin is None:
            return None
        callers_own = plugin.seen_by(caller)
        if callers_own is plugin:
            return None
        specs = []
        for kind, name in callers_own.declarations:
            with suppress(DefinitionError, Failure):  # A wrong declaration does not hide the rest.
                specs.append(self._build(callers_own, kind, name).spec)
        return tuple(specs)

    def resources_of(self, plugin_name: str, caller: Caller) -> list[Spec]:
        """One plugin's resources, as declared. Raises `Failure` if it is broken."""
        plugin = self.loader.plugin(plugin_name) if self._config.enables(plugin_name) else None
        if plugin is None:
            return []
        declarations = list(plugin.seen_by(caller).declarations.values())
        return [declaration.spec for declaration in declarations if declaration.spec.uri]

    def known_parameters(self, plugin_name: str) -> frozenset[str] | None:
        """What `parameters` would return, if it has been asked before. Never blocks."""
        return self._parameters.get(plugin_name)

    def parameters(self, plugin_name: str) -> frozenset[str]:
        """The names under which a loaded plugin takes plain text, at any depth of its arguments."""
        from manydoor._schema.typed_secrets import plain_text_names

        known = self._parameters  # If the plugin changes meanwhile, this answer is forgotten too.
        plugin = self.loader.loaded_plugin(plugin_name)
        specs = self._describe(plugin, "").specs if plugin else ()
        known[plugin_name] = frozenset(name for spec in specs for name in plain_text_names(spec.input_schema))
        return known[plugin_name]

    def settings(self, plugin: Plugin) -> Any:
        """A plugin's settings model, filled in. Raises `Failure` if its table does not fit."""
        if plugin not in self._settings:
            from manydoor._catalog.settings import read_plugin_settings

            self._settings[plugin] = read_plugin_settings(plugin, self._config, self._redactions.redactor)
        return self._settings[plugin]

    def _plugin_changed(self) -> None:
        self._ready = {}
        self._parameters = {}
        self.listing.forget()
        self._on_change()

    def _build(self, plugin: Plugin, kind: Kind, name: str) -> "Capability":
        from manydoor._catalog.capability import Capability

        if self._config.plugins.get(plugin.name):
            self.settings(plugin)  # A wrong table is reported even by a function that takes no settings.
        declaration = plugin.declarations[kind, name]
        spec = declaration.spec._replace(reveals_secrets=self._redactions.reveals(declaration.spec))
        return Capability(
            plugin, declaration._replace(spec=spec), self._config.limits, self._redactions.redactor
        )

    def _describe(self, plugin: Plugin, origin: str) -> PluginInfo:
        if not self._config.enables(plugin.name):
            return PluginInfo(plugin.name, origin, enabled=False)
        redactor = self._redactions.redactor
        specs = []
        problems = [redactor.text(encodable(problem))[0] for problem in plugin.problems]
        for kind, name in list(plugin.declarations):
            try:
                capability = self._ready.get((kind, name)) or self._build(plugin, kind, name)
                specs.append(capability.spec)
            except (DefinitionError, Failure) as error:
                problems.append(redactor.text(str(error))[0])
        return PluginInfo(
            plugin.name,
            origin,
            instructions=redactor.text(encodable(plugin.instructions))[0],
            skills=str(plugin.skills) if isinstance(plugin.skills, Path) else plugin.skills,
            untrusted=plugin.untrusted,
            specs=tuple(specs),
            problems=tuple(dict.fromkeys(problems)),
            development=plugin.development,
        )
