"""Offers each `[mounts.NAME]` as a plugin. Every command imports this module, so it imports little."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from manydoor import Config, Plugin, Rules, hookimpl

if TYPE_CHECKING:
    from manydoor.doors import Host
    from manydoor_mounts._plugin import Mounted
    from manydoor_mounts._session import Tasks


@hookimpl
def manydoor_plugins(app: "Host") -> dict[str, Callable[[], Plugin]]:
    """Offer each mount as a plugin, which starts its server when it is first needed."""
    tasks: Tasks = set()

    @cache
    def mounted(name: str) -> "Mounted":
        from manydoor_mounts._plugin import Mounted

        return Mounted(name, app, tasks)

    def started(name: str) -> Plugin:
        return mounted(name).started()

    return {name: partial(started, name) for name in app.config.mounts}


@hookimpl
def manydoor_redaction_rules(config: Config) -> Rules:
    """Tell the redactor the secrets that the mounts are given.

    Raises:
        Failure: A `[mounts.NAME]` table is wrong. Every command runs this hook, so every command says so.
    """
    if not config.mounts:
        return Rules()
    from manydoor_mounts._config import read_mount
    from manydoor_mounts._secrets import secrets_of

    mounts = [read_mount(config, name) for name in config.mounts]
    return Rules(values=[secret for mount in mounts for secret in secrets_of(mount, config.redaction)])
