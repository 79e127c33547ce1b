"""Lets a caller read the resources that only its own session lists, through one template."""

from functools import partial
from typing import Any
from urllib.parse import unquote

import mcp_types as mcp
from mcp import Client

from manydoor import App, Context, Failure, Plugin, Spec
from manydoor.doors import Unknown
from manydoor_mounts import _results
from manydoor_mounts._forwarding import Forwarder
from manydoor_mounts._listing import names, read_resources

_NAME = "own-session-resource"
_DESCRIPTION = "A resource that your own session with this server has made, such as one that a tool links to."


class SessionResources:
    """The template `NAME:{+uri}`. What a session adds is not declared, since every caller would see it."""

    def __init__(self, plugin: Plugin, app: App, forwarder: Forwarder) -> None:
        self._plugin = plugin
        self._app = app
        self._forwarder = forwarder
        self._room = 63 - len(plugin.name)
        self._name = names({_NAME: _NAME}, self._room)[_NAME]

    def declare_last(self) -> None:
        """Declare the template after the server's own, since the first that matches a URI serves it."""
        mount = self._plugin.name
        key = ("resource", f"{mount}_{self._name}")
        if key not in self._plugin.declarations:
            spec = Spec("resource", self._name, _DESCRIPTION, uri=f"{mount}:{{+uri}}")
            self._plugin.add(spec, self._read)
        elif next(reversed(self._plugin.declarations)) != key:
            self._plugin.remove("resource", self._name)
            self.declare_last()

    async def _read(self, values: dict[str, Any], context: Context) -> Any:
        return await self._forwarder.send("resource", partial(self._find, values["uri"], context), context)

    async def _find(self, uri: str, context: Context, client: Client) -> Any:
        mount = self._plugin.name
        entries = await read_resources(mount, client)
        named = names({key: entry.name for key, entry in entries.items()}, self._room)
        for key, entry in entries.items():
            if isinstance(entry, mcp.Resource) and unquote(entry.uri) == uri:
                self._check_rules(f"{mount}_{named[key]}", context)
                return _results.resource_value(mount, await client.read_resource(entry.uri), entry.mime_type)
        raise Unknown(f"There is no resource at {mount}:{uri[:200]}. List the resources to see which exist.")

    def _check_rules(self, name: str, context: Context) -> None:
        """The template is no way round a rule for the resource's own name, on any door that offers it."""
        template = f"{self._plugin.name}_{self._name}"
        for door in {"python", *self._app.config.doors}:
            gateway = self._app.gateway(door)
            if gateway.allows(template, context.caller) and not gateway.allows(name, context.caller):
                raise Failure(f"The permission rules do not allow {name}.", "permission_denied")
