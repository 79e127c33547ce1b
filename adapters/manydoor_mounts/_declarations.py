"""Keeps a plugin's declarations in step with a server's lists."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from manydoor import Caller, Plugin, Spec
from manydoor.doors import Host, Kind
from manydoor_mounts._adjusting import pick_tools
from manydoor_mounts._config import read_mount
from manydoor_mounts._connection import Connection
from manydoor_mounts._forwarding import Forwarder, Handler
from manydoor_mounts._listing import Lists
from manydoor_mounts._names import room_after, valid_names
from manydoor_mounts._session_resources import SessionResources


class Declarations:
    """Adds and removes the tools, prompts and resources of `plugin`, whose calls go through `connection`."""

    def __init__(self, plugin: Plugin, app: Host, connection: Connection) -> None:
        self._plugin = plugin
        self._app = app
        self._connection = connection
        self._mount = read_mount(app.config, plugin.name)
        self._forwarder = Forwarder(plugin.name, self._mount, connection)
        self._session_resources = SessionResources(plugin, app, self._forwarder)
        self._own_plugins: WeakKeyDictionary[Lists, Plugin] = WeakKeyDictionary()
        self._entries: dict[Kind, dict[str, Any]] = {"tool": {}, "prompt": {}, "resource": {}}

    def update(self, lists: Lists) -> None:
        """Declare what `lists` holds, and withdraw the rest. An entry that has not changed is left alone."""
        picked = pick_tools(self._plugin.name, self._mount, lists.tools)
        self._update("tool", {name: lists.tools[own] for own, name in picked.items()}, self._forwarder.tool)
        self._update("prompt", self._named(lists.prompts), self._forwarder.prompt)
        self._update("resource", self._named(lists.resources), self._forwarder.resource)
        if lists.offers_resources and self._connection.keeps_callers_apart:
            self._session_resources.declare_last()

    def seen_by(self, caller: Caller) -> Plugin:
        """The plugin, or one of the same name if the caller's session has lists of its own."""
        lists = self._connection.own_lists(caller.name)
        if lists is None:
            return self._plugin
        if lists not in self._own_plugins:
            own = Plugin(self._plugin.name, untrusted=True)
            Declarations(own, self._app, self._connection).update(lists)
            self._own_plugins[lists] = own
        return self._own_plugins[lists]

    def _named(self, entries: dict[str, Any]) -> dict[str, Any]:
        labels = {key: entry.name for key, entry in entries.items()}
        names = valid_names(labels, room_after(self._plugin.name))
        return {names[key]: entry for key, entry in entries.items()}

    def _update(
        self, kind: Kind, wanted: dict[str, Any], translate: Callable[[Spec, Any], tuple[Spec, Handler]]
    ) -> None:
        declared = self._entries[kind]
        for name, entry in list(declared.items()):
            if wanted.get(name) != entry:
                del declared[name]
                self._plugin.remove(kind, name)
        for name, entry in wanted.items():
            if name not in declared:
                declared[name] = entry
                spec, handler = translate(Spec(kind, name, entry.description or "", entry.title), entry)
                self._plugin.add(spec, handler)
