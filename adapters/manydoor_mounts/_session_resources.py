"""Lets a caller read the resources that only its own session lists, through one template."""

from functools import partial
from typing import Any
from urllib.parse import unquote

import mcp_types as mcp
from mcp import Client

from manydoor import Context, Failure, Plugin, Spec
from manydoor.doors import Host, Unknown
from manydoor_mounts import _results
from manydoor_mounts._adjusting import adjust
from manydoor_mounts._config import read_mount
from manydoor_mounts._forwarding import Forwarder
from manydoor_mounts._listing import read_resources
from manydoor_mounts._names import room_after, valid_names

_NAME = "own-session-resource"
_DESCRIPTION = "A resource that your own session with this server has made, such as one that a tool links to."
_LONGEST_QUOTED = 200


class SessionResources:
    """The template `NAME:{+uri}`. What a session adds is not declared, since every caller would see it."""

    def __init__(self, plugin: Plugin, app: Host, forwarder: Forwarder) -> None:
        self._plugin = plugin
        self._app = app
        self._forwarder = forwarder
        self._room = room_after(plugin.name)
        self._name = valid_names({_NAME: _NAME}, self._room)[_NAME]

    def declare_last(self) -> None:
        """Declare the template after the server's own, since the first that matches a URI serves it."""
        mount = self._plugin.name
        key = ("resource", f"{mount}_{self._name}")
        last_key = next(reversed(self._plugin.declarations), None)
        if key == last_key:
            return
        if key in self._plugin.declarations:
            self._plugin.remove("resource", self._name)
        spec = Spec("resource", self._name, _DESCRIPTION, uri=f"{mount}:{{+uri}}")
        self._plugin.add(adjust(read_mount(self._app.config, mount), spec), self._read)

    async def _read(self, values: dict[str, Any], context: Context) -> Any:
        return await self._forwarder.send("resource", partial(self._find, values["uri"], context), context)

    async def _find(self, uri: str, context: Context, client: Client) -> Any:
        mount = self._plugin.name
        entries = await read_resources(mount, client)
        names = valid_names({key: entry.name for key, entry in entries.items()}, self._room)
        for key, entry in entries.items():
            if isinstance(entry, mcp.Resource) and unquote(entry.uri) == uri:
                self._check_rules(f"{mount}_{names[key]}", context)
                return _results.resource_value(mount, await client.read_resource(entry.uri), entry.mime_type)
        raise Unknown(
            f"There is no resource at {mount}:{uri[:_LONGEST_QUOTED]}. List the resources to see which exist."
        )

    def _check_rules(self, name: str, context: Context) -> None:
        """The template is no way round a rule for the resource's own name, on any door that offers it.

        Raises:
            Failure: `permission_denied`, if such a door or the caller may not use `name`.
        """
        template = f"{self._plugin.name}_{self._name}"
        tags = read_mount(self._app.config, self._plugin.name).tags
        allows = partial(self._app.allows, caller=context.caller, tags=tags)
        for door in {"python", *self._app.config.doors}:
            if allows(door, template) and not allows(door, name):
                raise Failure(f"The permission rules do not allow {name}.", "permission_denied")
