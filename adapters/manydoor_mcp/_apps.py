"""The MCP Apps extension: how tools and views are marked, and what a client without it is spared.

Nothing here imports the SDK, since the stdio door reads it before that has loaded.
"""

from typing import Any
from urllib.parse import unquote

from manydoor import Spec
from manydoor.doors import VIEW_SCHEME, VIEW_TYPE

Json = dict[str, Any]

EXTENSION = "io.modelcontextprotocol/ui"


def ui_meta(spec: Spec) -> Json:
    """The extension's part of the `_meta` of a tool or a view, which for most is empty."""
    settings = dict(spec.ui or ())
    if spec.view:
        settings["resourceUri"] = spec.view
    if spec.visibility:
        settings["visibility"] = [spec.visibility]
    return {"ui": settings} if settings else {}


def kept_from_outside_views(tools: list[Spec], served: list[Spec]) -> list[Spec]:
    """If one of `tools` has an untrusted view, mark as the model's alone those of plugins that have no view.

    A host lets a view call its own server's tools, and to a host all of Manydoor's plugins are one server.
    """
    shown = {unquote(spec.view) for spec in tools if spec.view}
    if not any(spec.untrusted and spec.is_view and unquote(spec.uri or "") in shown for spec in served):
        return tools
    with_views = {spec.plugin for spec in tools if spec.view}
    return [
        spec if spec.visibility or spec.plugin in with_views else spec._replace(visibility="model")
        for spec in tools
    ]


def without_view_parts(listed: Json) -> Json:
    """A page of a list, without the views and the tools that only they call."""
    lists = [field for field in ("tools", "resources", "resourceTemplates") if field in listed]
    return listed | {field: [entry for entry in listed[field] if not _is_view_part(entry)] for field in lists}


def _is_view_part(entry: Json) -> bool:
    if entry.get("mimeType") == VIEW_TYPE:
        return str(entry.get("uri") or entry.get("uriTemplate")).startswith(VIEW_SCHEME)
    return bool(entry.get("_meta", {}).get("ui", {}).get("visibility") == ["app"])
