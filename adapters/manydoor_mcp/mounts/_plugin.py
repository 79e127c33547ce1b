"""A server's tools, resources and prompts, declared as those of a plugin."""

import asyncio
from functools import cached_property
from pathlib import Path

from mcp import Client, MCPError

from manydoor import App, Caller, Failure, Plugin
from manydoor_mcp.mounts._connection import Connection
from manydoor_mcp.mounts._declarations import Declarations
from manydoor_mcp.mounts._listing import Lists, has_skills
from manydoor_mcp.mounts._session import Tasks
from manydoor_mcp.mounts._transports import log

_SKILLS_SECONDS = 60
_PRUNE_SECONDS = 24 * 3600


class Mounted(Plugin):
    """The plugin of one `[mounts.NAME]`. Raises `Failure` if that table mixes a command and a URL."""

    def __init__(self, name: str, app: App, tasks: Tasks) -> None:
        super().__init__(name, untrusted=True)
        mount = app.config.mounts[name]
        if bool(mount.command) == bool(mount.url) or (mount.env if mount.url else mount.headers):
            raise Failure(f"Give [mounts.{name}] either `command` and any `env`, or `url` and any `headers`.")
        self._app = app
        self._connection = Connection(name, app, tasks, self._publish)
        self._declarations = Declarations(self, app, self._connection)
        self._pruning: asyncio.TimerHandle | None = None

    def seen_by(self, caller: Caller) -> Plugin:
        """What the caller's own session offers."""
        return self._declarations.seen_by(caller)

    def started(self) -> Plugin:
        """Start the server and read its lists. Raises `Failure` if it does not start."""
        self._app.wait(self._connection.start())
        return self

    @cached_property
    def skills(self) -> Path | None:  # type: ignore[override]
        """Only a listing reads this, so a call never waits for skills."""
        if not self._has_skills:
            return None
        try:
            return self._app.wait(asyncio.wait_for(self._connection.use(self._fetch_skills), _SKILLS_SECONDS))
        except (Failure, MCPError, ValueError, OSError) as error:
            log.warning("%s: its skills are left out: %r", self.name, error)
            return None

    async def _fetch_skills(self, client: Client) -> Path | None:
        from manydoor_mcp.mounts._skills import fetch_skills, prune

        def keep(home: Path) -> None:
            prune(home)
            if self._pruning:
                self._pruning.cancel()
            self._pruning = asyncio.get_running_loop().call_later(_PRUNE_SECONDS, keep, home)

        if home := await fetch_skills(self.name, self._app, client):
            keep(home)
        return home

    def _publish(self, lists: Lists, client: Client) -> None:
        """Declare what the server offers to every caller."""
        self.instructions = client.instructions or ""
        self._has_skills = has_skills(client)
        vars(self).pop("skills", None)
        self._declarations.update(lists)
        if self._has_skills:  # No list shows that a skill changed.
            for watcher in self.watchers:
                watcher()
