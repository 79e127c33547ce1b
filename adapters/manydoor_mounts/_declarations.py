"""Keeps a plugin's declarations in step with a server's lists."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import mcp_types as mcp

from manydoor import Caller, DefinitionError, Plugin, Spec
from manydoor.doors import Host, Kind
from manydoor_mounts._adjusting import adjust, pick_tools
from manydoor_mounts._config import read_mount
from manydoor_mounts._connection import Connection
from manydoor_mounts._forwarding import Forwarder, Handler
from manydoor_mounts._listing import Lists
from manydoor_mounts._names import room_after, valid_names, with_digest
from manydoor_mounts._session_resources import SessionResources
from manydoor_mounts._views import view_of, view_spec

_LONGEST_ICON = 100_000  # Characters. Every list repeats it.

_log = logging.getLogger("manydoor")


class _Wanted(NamedTuple):
    """One declaration."""

    source: Any
    """What it is made of. While that stays equal, it is left alone."""
    make: Callable[[], tuple[Spec, Handler]]


class Declarations:
    """Adds and removes the tools, prompts and resources of `plugin`, whose calls go through `connection`."""

    def __init__(self, plugin: Plugin, app: Host, connection: Connection) -> None:
        self._plugin = plugin
        self._app = app
        self._connection = connection
        self._mount = read_mount(app.config, plugin.name)
        self._room = room_after(plugin.name)
        self._forwarder = Forwarder(plugin.name, self._mount, connection)
        self._session_resources = SessionResources(plugin, app, self._forwarder)
        self._own_plugins: WeakKeyDictionary[Lists, Plugin] = WeakKeyDictionary()
        self._sources: dict[tuple[Kind, str], Any] = {}

    def update(self, lists: Lists) -> None:
        """Declare what `lists` holds, and withdraw the rest. An entry that has not changed is left alone."""
        wanted = self._wanted(lists)
        for key, source in list(self._sources.items()):
            if key not in wanted or wanted[key].source != source:
                del self._sources[key]
                self._plugin.remove(*key)
        for key, (source, make) in wanted.items():
            if key not in self._sources:
                self._add(*make())
                self._sources[key] = source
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

    def _wanted(self, lists: Lists) -> dict[tuple[Kind, str], _Wanted]:
        mount, forwarder = self._plugin.name, self._forwarder
        prompts, resources = self._named(lists.prompts), self._named(lists.resources)
        picked = pick_tools(mount, self._mount, lists.tools)
        tool_names = {own: f"{mount}_{name}" for own, name in picked.items()}
        wanted: dict[tuple[Kind, str], _Wanted] = {}
        for own, name in picked.items():
            tool = lists.tools[own]
            spec = _described("tool", name, tool)
            if view := view_of(tool, lists, tool_names):
                # Rules may name a resource of the server's already, so that keeps its name.
                view_name = with_digest(name, view.uri, self._room) if name in resources else name
                page = view_spec(mount, view_name, adjust(self._mount, spec, own), view)
                wanted["resource", view_name] = _Wanted(view, partial(forwarder.view, page, view))
                spec = spec._replace(view=page.uri)
            wanted["tool", name] = _Wanted((tool, spec.view), partial(forwarder.tool, spec, tool))
        for name, prompt in prompts.items():
            spec = _described("prompt", name, prompt)
            wanted["prompt", name] = _Wanted(prompt, partial(forwarder.prompt, spec, prompt))
        for name, resource in resources.items():
            spec = _described("resource", name, resource)
            wanted["resource", name] = _Wanted(resource, partial(forwarder.resource, spec, resource))
        return wanted

    def _named(self, entries: dict[str, Any]) -> dict[str, Any]:
        names = valid_names({key: entry.name for key, entry in entries.items()}, self._room)
        return {names[key]: entry for key, entry in entries.items()}

    def _add(self, spec: Spec, handler: Handler) -> None:
        """Declare it, without its icons if the core does not take one of them."""
        if spec.icons:
            try:
                self._plugin.add(spec, handler)
                return
            except DefinitionError:
                _log.warning("%s: the icons of %s are left out, as invalid.", self._plugin.name, spec.name)
        self._plugin.add(spec._replace(icons=()), handler)


def _described(
    kind: Kind, name: str, entry: mcp.Tool | mcp.Prompt | mcp.Resource | mcp.ResourceTemplate
) -> Spec:
    """The part of a spec that is alike for every kind."""
    icons = [
        {"src": icon.src, "mime_type": icon.mime_type, "sizes": icon.sizes, "theme": icon.theme}
        for icon in entry.icons or ()
        if len(icon.src) <= _LONGEST_ICON
    ]
    return Spec(kind, name, entry.description or "", entry.title, icons=icons)
