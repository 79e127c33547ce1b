"""A server's tools, resources and prompts, declared as those of a plugin."""

import asyncio
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import mcp_types as mcp
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError

from manydoor import App, Failure, Kind, Plugin, Spec
from manydoor_mcp.mounts._connection import Connection, Tasks
from manydoor_mcp.mounts._forwarding import Forwarder, Work
from manydoor_mcp.mounts._listing import names, whole
from manydoor_mcp.mounts._transports import log

_SKILLS = "io.modelcontextprotocol/skills"
_SKILLS_SECONDS = 60
_PRUNE_SECONDS = 24 * 3600


class Mounted(Plugin):
    def __init__(self, name: str, app: App, tasks: Tasks) -> None:
        super().__init__(name, untrusted=True)
        mount = app.config.mounts[name]
        if bool(mount.command) == bool(mount.url) or (mount.env if mount.url else mount.headers):
            raise Failure(f"Give [mounts.{name}] either `command` and any `env`, or `url` and any `headers`.")
        self._app = app
        self._connection = Connection(name, app, tasks, self._adopt)
        self._forwarder = Forwarder(name, self._connection)
        self._entries: dict[tuple[Kind, str], Any] = {}
        self._pruning: asyncio.TimerHandle | None = None

    def started(self) -> Plugin:
        self._app.wait(self._connection.client())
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

    async def _adopt(self, client: Client) -> None:
        offers = client.server_capabilities

        async def listed(field: str, offered: object) -> list[Any]:
            try:
                return await whole(getattr(client, f"list_{field}"), field) if offered else []
            except (MCPError, ValueError) as error:
                if field == "tools" or isinstance(error, ConnectionClosedError):
                    raise
                if getattr(error, "code", None) != mcp.METHOD_NOT_FOUND:
                    log.warning("%s: its %s are left out: %s", self.name, field, error)
                return []

        tools, prompts, fixed, templates = await asyncio.gather(
            listed("tools", offers.tools),
            listed("prompts", offers.prompts),
            listed("resources", offers.resources),
            listed("resource_templates", offers.resources),
        )
        self.instructions = client.instructions or ""
        self._has_skills = _SKILLS in (offers.extensions or {})
        vars(self).pop("skills", None)
        # A skill's files are served as a skill, verified, or not at all.
        resources = {
            one.uri: one for one in fixed if not (self._has_skills and one.uri.startswith("skill://"))
        }
        self._declare_all("tool", {one.name: one for one in tools}, self._forwarder.tool)
        self._declare_all("prompt", {one.name: one for one in prompts}, self._forwarder.prompt)
        self._declare_all(
            "resource", resources | {one.uri_template: one for one in templates}, self._forwarder.resource
        )

        for watcher in self.watchers if self._has_skills else ():  # No list shows that a skill changed.
            watcher()

    def _declare_all(
        self, kind: Kind, entries: dict[str, Any], make: Callable[..., tuple[Spec, Work]]
    ) -> None:
        named = names({key: entry.name for key, entry in entries.items()}, room=63 - len(self.name))
        wanted = {(kind, named[key]): entry for key, entry in entries.items()}
        for key in [key for key, was in self._entries.items() if key[0] == kind and wanted.get(key) != was]:
            del self._entries[key]
            self.remove(*key)
        for key, entry in wanted.items():
            if key not in self._entries:
                self._entries[key] = entry
                spec, work = make(Spec(kind, key[1], entry.description or "", entry.title), entry)
                self.add(spec, partial(self._forwarder.run, kind, work))
