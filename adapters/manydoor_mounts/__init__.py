"""Offers each `[mounts.NAME]` as a plugin. Every command imports this module, so it imports little."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from manydoor import Config, Plugin, Rules, hookimpl, hosting

if TYPE_CHECKING:
    from manydoor.doors import Host
    from manydoor_mounts._openapi.mount import ApiMount
    from manydoor_mounts._plugin import Mounted
    from manydoor_mounts._session import Tasks
    from manydoor_mounts._shell.mount import ShellMount


class _Factory:
    """Makes the plugin of a mounted MCP server. `tasks` are those of all the app's mounts."""

    def __init__(self, name: str, app: "Host", tasks: "Tasks") -> None:
        self._name = name
        self._app = app
        self._tasks = tasks

    def __call__(self) -> Plugin:
        """Start the server, or reach the one that is kept. Raises `Failure` if it does not start."""
        shell_mount = self._shell_mount()
        return shell_mount.start() if shell_mount else self._mounted.started()

    def recall(self) -> Plugin | None:
        """For a shell command, the lists that an earlier one read."""
        shell_mount = self._shell_mount()
        return shell_mount.recall() if shell_mount else None

    def _shell_mount(self) -> "ShellMount | None":
        if not isinstance(self._app, hosting.ShellApp):
            return None
        from manydoor_mounts._shell.mount import ShellMount

        return ShellMount(self._name, self._app, lambda: self._mounted.started())

    @cached_property
    def _mounted(self) -> "Mounted":
        from manydoor_mounts._plugin import Mounted

        return Mounted(self._name, self._app, self._tasks)


class _ApiFactory:
    """Makes the plugin of a mount that has an OpenAPI document. It has no session for a shell to keep."""

    def __init__(self, name: str, app: "Host") -> None:
        self._name = name
        self._app = app

    def __call__(self) -> Plugin:
        """Read the document. Raises `Failure` if it cannot be used."""
        return self._api.plugin()

    @cached_property
    def _api(self) -> "ApiMount":
        from manydoor_mounts._openapi.mount import ApiMount

        return ApiMount(self._name, self._app)


@hookimpl
def manydoor_plugins(app: "Host") -> dict[str, Callable[[], Plugin]]:
    """Offer each mount as a plugin, which starts its server when it is first needed."""
    tasks: Tasks = set()
    return {
        name: _ApiFactory(name, app) if "openapi" in table else _Factory(name, app, tasks)
        for name, table in app.config.mounts.items()
    }


@hookimpl
def manydoor_redaction_rules(config: Config) -> Rules:
    """Tell the redactor the secrets that the mounts are given.

    Raises:
        Failure: A `[mounts.NAME]` table is wrong. Every command runs this hook, so every command says so.
    """
    if not config.mounts:
        return Rules()
    from manydoor_mounts._secrets import secrets_of

    return Rules(values=[secret for name in config.mounts for secret in secrets_of(config, name)])
