"""`App`: puts a project's parts together, and lets a Python program call into them."""

from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from manydoor._calls.services import Services
from manydoor._catalog.cache import Cache
from manydoor._catalog.catalog import Catalog
from manydoor._catalog.extensions import Extensions
from manydoor._local_gateway import LocalGateway
from manydoor._model.channel import SILENT, Caller, Channel
from manydoor._model.config import Config, DoorConfig
from manydoor._model.config_file import load_config
from manydoor._model.plugin import Plugin
from manydoor._model.redactions import Redactions
from manydoor._runtime.runtime import Runtime

if TYPE_CHECKING:
    from manydoor._model.budget import Budget
    from manydoor._model.following import Tasks
    from manydoor._model.task import Task
    from manydoor._tasks.service import TaskService

T = TypeVar("T")
Arguments = Mapping[str, Any] | None
Credentials = Mapping[str, str] | None


class App:
    """A project's capabilities. Use it in a `with` or `async with` block, which closes plugin state.

    Args:
        project: Where the search for the config starts (the working directory by default), or a config.
        load: Python files whose `Plugin` objects are added.
        plugins: Plugins to add; each replaces an installed one of its name.
        hooks: Objects or modules with hook implementations, beside the installed ones.
        installed: Whether to include the plugins and hooks of installed packages.
        cache: Whether lists may come from the user's cache. Right only if no plugin is imported yet.
        owns_process: Whether the process exists for this app, as the `manydoor` command's does. Plugins are
            then described in a child process, which has no `plugins` or `hooks` but the installed ones, and
            an import that cannot be stopped ends the process.

    Raises:
        Failure: The config is wrong, a hook cannot be loaded, or the audit log cannot be opened.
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
        owns_process: bool = False,
    ) -> None:
        config = project if isinstance(project, Config) else load_config(project)
        given = list(plugins)
        self.config = config
        """The project's config."""
        self.files = _plugin_files(config, load)
        self.extensions = Extensions(config, hooks, installed, owns_process)
        redactions = Redactions(config, self.extensions.hooks.hook.manydoor_redaction_rules(config=config))
        self.redactions = redactions
        self.redactor = redactions.redactor
        """The project's redactor."""
        self.runtime = Runtime(config, self.files, {plugin.name for plugin in given}, self._settings_of)
        self._listeners: list[Callable[[], None]] = []
        sources = self.extensions.plugin_sources(self, given, self.files)
        cached = Cache(config, [source.origin for source in sources]) if cache else None
        catalog = Catalog(sources, config, self.extensions, redactions, self.changed, cached)
        self._services = Services(config, self.extensions.hooks, redactions, catalog, self.runtime)

    @property
    def catalog(self) -> Catalog:
        """The plugins, under no policy."""
        return self._services.catalog

    @cached_property
    def budget(self) -> "Budget":
        """The room for large messages, which all doors share."""
        from manydoor._model.budget import Budget  # It imports asyncio, which a listing does not need.

        return Budget(self.config.limits)

    @cached_property
    def task_service(self) -> "TaskService":
        """Not for authors: the project's tasks, under no policy. Only a task imports their code."""
        from manydoor._tasks.service import TaskService

        return TaskService(self._services, self.files, self.extensions.owns_process)

    @property
    def tasks(self) -> "Tasks":
        """Lists, answers and cancels the tasks of the caller `local`."""
        return self.gateway().tasks

    def gateway(self, door: str = "python", *, approve_all: bool = False) -> LocalGateway:
        """A `Gateway` under the policy `[doors.DOOR]`. With `approve_all`, destructive tools ask nobody."""
        rules = self.config.doors.get(door, DoorConfig())
        if approve_all:
            rules = rules._replace(approve=("*",))
        return LocalGateway(self, self._services, door, rules, lambda: self.task_service)

    def call(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        approve: bool = False,
        credentials: Credentials = None,
    ) -> Any:
        """Call a tool from sync code, on any thread. Returns JSON data, or raises `Failure`.

        `credentials` fills `Credential` parameters, by their headers' names. The environment never does.
        """
        gateway = self.gateway(approve_all=approve)
        return self.wait(gateway.request("tool", name, arguments or {}, _channel(credentials))).value

    def stream(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        approve: bool = False,
        credentials: Credentials = None,
    ) -> Generator[Any, None, None]:
        """Like `call`, but yield a generator's items as they come. Closing it cancels the call."""
        from manydoor._model.iterating import items

        request = partial(self.gateway(approve_all=approve).request, "tool", name, arguments or {})
        return items(lambda channel: request(_channel(credentials, channel)), self.wait)

    def submit(
        self,
        name: str,
        arguments: Arguments = None,
        *,
        approve: bool = False,
        credentials: Credentials = None,
    ) -> "Task":
        """Begin a task, and return once it is accepted. Raises `Failure` if it is not."""
        gateway, channel = self.gateway(approve_all=approve), _channel(credentials, Channel(detach=True))
        task = self.wait(gateway.request("tool", name, arguments or {}, channel)).task
        assert task
        return task

    def result(self, task_id: str) -> Any:
        """Wait for a task, and return or raise as `call` would have."""
        return self.wait(self.tasks.wait(task_id)).value

    def read(self, uri: str, *, credentials: Credentials = None) -> Any:
        """Read a resource from sync code. Returns JSON data, or raises `Failure`."""
        return self.wait(self.gateway().request("resource", uri, {}, _channel(credentials))).value

    def prompt(self, name: str, arguments: Arguments = None, *, credentials: Credentials = None) -> Any:
        """Get a prompt from sync code. Returns its messages, or raises `Failure`."""
        return self.wait(self.gateway().request("prompt", name, arguments or {}, _channel(credentials))).value

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine for sync code, on an event loop that is kept for that. Raises what it raises."""
        return self.runtime.wait(work)

    async def in_thread(self, function: Callable[..., T], /, *arguments: Any) -> T:
        """Run blocking work, such as a listing, on threads that hung tools cannot use up.

        Raises what `function` raises, or `Failure` with `unavailable` if no thread comes free in time.
        """
        return await self.runtime.in_thread(function, *arguments)

    def allows(self, door: str, name: str, caller: Caller, tags: Sequence[str] = ()) -> bool:
        """Whether the patterns of a door and a caller allow something of that name and tags. Never blocks."""
        return self.gateway(door).allows(name, caller, tags)

    def on_change(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Call `listener`, on any thread, whenever the lists change. Returns what unsubscribes it."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def changed(self) -> None:
        """Say that the lists have changed in a way that `Plugin.add` and `Plugin.remove` did not."""
        self.catalog.drop_cache()
        for listener in list(self._listeners):
            listener()

    def on_close(self, closer: Callable[[], Awaitable[None]]) -> None:
        """Await `closer` when the app closes, after the plugins' state, and latest first."""
        self.runtime.on_close(closer)

    async def reload(self) -> None:
        """Load the plugins anew from the modules now imported, and close the old state and workers.

        State that does not close is logged, and makes `aclose` raise in the end.
        """
        # The catalog goes first, so that no call reopens the old state while that closes.
        loader = self.catalog.loader
        loader.close()
        self._services.catalog = Catalog(
            loader.sources, self.config, self.extensions, self.redactions, self.changed
        )
        self.catalog.screen_every_import()
        await self.runtime.close_plugins()
        self.changed()

    async def aclose(self) -> None:
        """Wait for the calls in flight, then close plugin state, workers and mounts.

        Raises `Failure` if something raised as it closed, or took over `limits.close_seconds`. The rest has
        closed by then.
        """
        try:
            await self.runtime.aclose()
        finally:
            self.catalog.loader.close()

    def close(self) -> None:
        """Like `aclose`, for sync code."""
        try:
            self.runtime.close()
        finally:
            self.catalog.loader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.aclose()

    def _settings_of(self, plugin: Plugin) -> Any:
        return self.catalog.settings(plugin)


def _channel(credentials: Credentials, channel: Channel = SILENT) -> Channel:
    if not credentials:
        return channel
    from manydoor._model.credentials import GivenCredentials

    return channel._replace(credentials=GivenCredentials(credentials))


def _plugin_files(config: Config, given: Iterable[str | Path]) -> list[Path]:
    files = [*map(Path, given), *(config.root / name for name in config.load)]
    return list(dict.fromkeys(file.resolve() for file in files))
