"""The application object. It owns the config, the plugin manager, the catalog and all that runs."""

import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pluggy

from manydoor._cache import Cache
from manydoor._catalog import Catalog
from manydoor._config import Config, DoorConfig, load_config
from manydoor._discovery import Source, entry_points, from_entry_point, from_factory, from_file
from manydoor._errors import Failure, Unknown, suggest
from manydoor._gateway import Gateway
from manydoor._hooks import Hooks
from manydoor._plugin import Plugin
from manydoor._redaction import Redactor
from manydoor._redactions import Redactions
from manydoor._spec import PluginInfo, Spec

if TYPE_CHECKING:
    from manydoor._closing import Closing
    from manydoor._embedding import Background
    from manydoor._isolation import Workers
    from manydoor._runner import Runner
    from manydoor._threads import Threads

T = TypeVar("T")


class App:
    """A project's capabilities. Use it in a `with` or `async with` block, which closes plugin state.

    Args:
        project: Where the search for the config starts (the working directory by default), or a config.
        load: Python files whose `Plugin` objects are added.
        plugins: Plugins to add; each replaces an installed one of its name.
        hooks: Objects or modules with hook implementations, beside the installed ones.
        installed: Whether to include the plugins and hooks of installed packages.
        cache: Whether lists may come from the user's cache. Right only if no plugin is imported yet.

    Raises:
        Failure: The config is wrong, or a hook cannot be loaded.
    """

    def __init__(
        self,
        project: str | Path | Config | None = None,
        *,
        load: Iterable[str | Path] = (),
        plugins: Iterable[Plugin] = (),
        hooks: Iterable[object] = (),
        installed: bool = True,
        cache: bool = False,
    ) -> None:
        self.config = config = project if isinstance(project, Config) else load_config(project)
        self.files = list(
            dict.fromkeys(Path(one).resolve() for one in (*load, *(config.root / f for f in config.load)))
        )
        self._given = list(plugins)
        self._installed = installed
        self._points = entry_points()
        self._listeners: list[Callable[[], None]] = []
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._workers: dict[str, Workers] = {}
        self._runner: Runner | None = None
        self._background: Background | None = None
        self._lock = threading.Lock()
        self._check_doors()
        self.hooks = self._load_hooks(hooks)
        hook_rules = self.hooks.hook.manydoor_redaction_rules(config=config)
        try:
            self.redactor = Redactor.for_project(config, *hook_rules)
        except ValueError as error:
            raise Failure(f"{config.file or 'A redaction hook'}: {error}", "invalid_argument") from None
        self.redactions = Redactions(self.redactor, [config.redaction, *hook_rules])
        self.audit = None
        if config.audit:
            from manydoor._audit import Audit

            self.audit = Audit(config, self.redactor)
        self._sources = self._find_sources()
        self._cache = Cache(config, (one.origin for one in self._sources)) if cache else None
        self.catalog = Catalog(self._sources, config, self.hooks, self.redactions, self.changed)

    def gateway(self, door: str = "python", *, approve_all: bool = False) -> Gateway:
        """The catalog under the policy `[doors.DOOR]`. With `approve_all`, destructive tools ask nobody."""
        config = self.config.doors.get(door, DoorConfig())
        return Gateway(self, door, config._replace(approve=("*",)) if approve_all else config)

    def plugins(self, *, start: Callable[[str], bool] | None = None) -> list[PluginInfo]:
        """Every plugin, disabled and broken ones too, under no policy.

        One made at run time, such as a mount, is listed empty if it is not up and `start` refuses its name.
        """
        listing, file = self.catalog.listing(self._cache, start), self.config.file
        known = [*(info.name for info in listing), *self.entry_names("hooks")]
        for name in sorted(self.config.plugins.keys() - set(known)):
            problem = f"{file}: [plugins.{name}] names no plugin.{suggest(name, known)}"
            listing.append(PluginInfo(name, str(file), enabled=False, problems=(problem,)))
        return listing

    def remembered(self) -> list[Spec]:
        """The specs that the cache can vouch for, which may be none. Imports nothing."""
        entries = self._cache.read().values() if self._cache else ()
        return [spec for infos in entries for info in infos for spec in info.specs]

    def call(self, name: str, arguments: Mapping[str, Any] | None = None, *, approve: bool = False) -> Any:
        """Call a tool from sync code, on any thread. Returns JSON data; raises `Failure`."""
        return self.wait(self.gateway(approve_all=approve).request("tool", name, arguments or {})).value

    def read(self, uri: str) -> Any:
        return self.wait(self.gateway().request("resource", uri, {})).value

    def prompt(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        return self.wait(self.gateway().request("prompt", name, arguments or {})).value

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine for sync code, on an event loop that the app keeps for that."""
        from manydoor._embedding import Background

        with self._lock:
            if self._background is None:
                self._background = Background()
            background = self._background
        return background.wait(work)

    def entry_names(self, group: str) -> list[str]:
        """The names in the entry-point group `manydoor.GROUP`."""
        return sorted({point.name for point in self._points.get(group, ())})

    def packages(self, group: str) -> set[str]:
        """The top-level packages that those entry points lead into."""
        return {point.module.partition(".")[0] for point in self._points.get(group, ())}

    def load_entry(self, group: str, name: str) -> Any:
        """Import one entry point of `manydoor.GROUP`, such as a door. Raises `Failure` with the cause."""
        points = [point for point in self._points.get(group, ()) if point.name == name]
        if not points:
            known = self.entry_names(group)
            raise Unknown(f"{name} is not one of the {group}: {', '.join(known)}.{suggest(name, known)}")
        if len(points) > 1:
            raise Failure(
                f"{' and '.join(one.value for one in points)} share the name {name}.", "unavailable"
            )
        try:
            loaded = points[0].load()
        except Exception as error:
            raise Failure(f"{points[0].value} did not load: {error!r}.", "unavailable") from error
        if not self.hooks.is_registered(loaded):
            self.hooks.register(loaded, f"{group}:{name}")
        return loaded

    async def in_thread(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run blocking work, such as a listing, on threads that hung tools cannot use up."""
        return await self._threads.run(function, *arguments)

    def on_change(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Call `listener`, on any thread, whenever the lists change. Returns what unsubscribes it."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def on_close(self, closer: Callable[[], Awaitable[None]]) -> None:
        self._closers.append(closer)

    def changed(self) -> None:
        self._cache = None
        for listener in list(self._listeners):
            listener()

    async def reload(self) -> None:
        """Load the plugins anew from the modules now imported, and close the old state and workers.

        State that does not close is logged, and makes `aclose` raise in the end.
        """
        # The catalog goes first, so that no call reopens the old state while that closes.
        self.catalog.close()
        self.catalog = Catalog(self._sources, self.config, self.hooks, self.redactions, self.changed)
        await self._close_plugins()
        self.changed()

    async def aclose(self) -> None:
        """Wait for the calls in flight, then close plugin state, workers and mounts.

        Raises:
            Failure: Something raised as it closed, or took over `limits.close_seconds`. The rest has closed.
        """
        if self._runner:
            await self._runner.drain()
            await self._runner.close()
        await self._close_plugins()
        self.catalog.close()
        while self._closers:
            await self._closing.close("a door or a mount", self._closers.pop())
        self._threads.close()
        self._closing.raise_losses()

    def close(self) -> None:
        """Like `aclose`, for sync code. An app that has nothing open starts no event loop for it."""
        has_open_state = self._runner is not None and self._runner.states.unclosed()
        try:
            if self._background or self._closers or has_open_state:
                self.wait(self.aclose())
        finally:
            if self._background:
                self._background.stop()
                self._background = None
            self.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.aclose()

    def workers(self, plugin: str) -> "Workers | None":
        """The worker processes of a plugin that has `isolate = true`."""
        if not self.config.plugins.get(plugin, {}).get("isolate"):
            return None
        if plugin not in self._workers:
            from manydoor._isolation import Workers

            if any(one.name == plugin for one in self._given):
                raise Failure(f"To isolate {plugin}, install it or load it from a file.", "unavailable")
            self._workers[plugin] = Workers(plugin, self.config, self.files, self._closing)
        return self._workers[plugin]

    # What follows is made on first use, so that listing imports neither asyncio nor pydantic.

    @cached_property
    def runner(self) -> "Runner":
        """What runs the plugins' functions and holds their state."""
        from manydoor._runner import Runner
        from manydoor._state import States

        states = States(lambda plugin: self.catalog.settings(plugin), self._closing)
        self._runner = Runner(self.config.limits, states)
        return self._runner

    @cached_property
    def _closing(self) -> "Closing":
        from manydoor._closing import Closing

        return Closing(self.config.limits.close_seconds)

    @cached_property
    def _threads(self) -> "Threads":
        from manydoor._threads import Threads

        return Threads(32, self.config.limits.queue_seconds)

    async def _close_plugins(self) -> None:
        import asyncio

        closings = [workers.close() for workers in self._workers.values()]
        if self._runner:
            closings.append(self._runner.states.close())
        await asyncio.gather(*closings)

    def _check_doors(self) -> None:
        known = ["cli", "python", *self.entry_names("doors")]
        for door in self.config.doors.keys() - set(known):  # A typo here would leave a door open.
            mend = suggest(door, known) or f" Installed doors: {', '.join(known)}."
            raise Failure(f"{self.config.file}: unknown key doors.{door}.{mend}", "invalid_argument")

    def _load_hooks(self, given: Iterable[object]) -> pluggy.PluginManager:
        manager = pluggy.PluginManager("manydoor")
        manager.add_hookspecs(Hooks)
        for point in self._points.get("hooks", ()) if self._installed else ():
            if not self.config.enables(point.name):
                continue
            try:
                manager.register(point.load(), f"hooks:{point.name}:{point.value}")
                manager.check_pending()
            except Exception as error:
                # A hook may be what guards or redacts, so nothing runs without it.
                raise Failure(
                    f"The hook {point.name} ({point.value}) did not load: {error!r}. Mend or uninstall it, "
                    f"or run `manydoor plugins disable {point.name}`.",
                    "unavailable",
                ) from error
        for hook in given:
            manager.register(hook)
        manager.check_pending()
        return manager

    def _find_sources(self) -> list[Source]:
        given = {plugin.name: plugin for plugin in self._given}
        points = self._points.get("plugins", ()) if self._installed else ()
        return [
            *(from_factory(name, "the embedding program", partial(given.get, name)) for name in given),
            *(from_entry_point(point) for point in points if point.name not in given),
            *(
                from_factory(name, f"a hook's {name}", make)
                for made in self.hooks.hook.manydoor_plugins(app=self)
                for name, make in made.items()
            ),
            *(from_file(file, self.config.root) for file in self.files),
        ]
