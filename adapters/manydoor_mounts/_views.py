"""The MCP Apps views of a server's tools. As for any plugin, each has its tool's name and tags."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import mcp_types as mcp
from mcp.client.extension import ClientExtension, advertise

from manydoor import Failure, Spec
from manydoor.doors import VIEW_SCHEME, VIEW_TYPE
from manydoor.schemas import decode_base64
from manydoor_mounts._listing import Lists
from manydoor_mounts._repair import original_of

_EXTENSION = "io.modelcontextprotocol/ui"
# How the extension's library is asked to call a tool. Minifiers leave these names alone.
_TOOL_CALL = re.compile(r"""(callServerTool\(\s*\{\s*["']?name["']?\s*:\s*(["'`]))([^"'`\\]{1,128})(?=\2)""")


class View(NamedTuple):
    """A tool's view, as the server has it."""

    uri: str
    settings: dict[str, Any] | None
    """Its `_meta.ui`, if the server lists it with one."""
    tool_names: Mapping[str, str]
    """The name that each of the mount's tools has here, by its name on the server."""


def apps_extension() -> ClientExtension:
    """Tells a server that views can be shown, since some offer theirs only then."""
    return advertise(_EXTENSION, {"mimeTypes": [VIEW_TYPE]})


def view_of(tool: mcp.Tool, lists: Lists, tool_names: Mapping[str, str]) -> View | None:
    """The tool's view, unless it has none or that is listed as something else. It need not be listed."""
    uri = original_of(tool).ui.get("resourceUri")
    if not (isinstance(uri, str) and uri.startswith(VIEW_SCHEME)):
        return None
    listed = lists.resources.get(uri)
    if listed and not _may_be_page(listed.mime_type):
        return None
    return View(uri, _settings_in(listed.meta if listed else None), tool_names)


def visibility_of(tool: mcp.Tool) -> Literal["model", "app"] | None:
    """Who alone may call the tool, if its server says so."""
    match original_of(tool).ui.get("visibility"):
        case ["app"]:
            return "app"
        case ["model"]:
            return "model"
    return None


def view_spec(mount: str, name: str, tool: Spec, view: View) -> Spec:
    """The resource called `name` that serves a tool's view."""
    # The server's URI stays a part of it, since a host keeps a page for as long as its URI is the same.
    rest = view.uri.removeprefix(VIEW_SCHEME).replace("{", "%7B").replace("}", "%7D")
    return Spec(
        "resource",
        name,
        f"The page that shows the result of {mount}_{tool.name}.",
        uri=f"{VIEW_SCHEME}{mount}/{tool.name}/{rest}",
        mime_type=VIEW_TYPE,
        privileged=tool.privileged,
        tags=tool.tags,
        ui=view.settings,
    )


def page_value(mount: str, view: View, result: mcp.ReadResourceResult) -> dict[str, Any]:
    """The page and its settings, as the handler of a view returns them.

    Raises:
        Failure: The server sent no page.
        ValueError: The page is not base64, or not UTF-8.
    """
    if len(result.contents) != 1 or not _may_be_page(result.contents[0].mime_type):
        raise Failure(f"The mount {mount} did not send one document of the type {VIEW_TYPE}.")
    (body,) = result.contents
    html = body.text if isinstance(body, mcp.TextResourceContents) else decode_base64(body.blob).decode()
    # The page knows the tools by their names on the server, and its host by those that they have here.
    html = _TOOL_CALL.sub(lambda call: call[1] + view.tool_names.get(call[3], call[3]), html)
    return {"html": html, "ui": _settings_in(body.meta)}


def _may_be_page(mime_type: str | None) -> bool:
    return mime_type is None or mime_type.replace(" ", "").lower() == VIEW_TYPE


def _settings_in(meta: Mapping[str, Any] | None) -> dict[str, Any] | None:
    settings = (meta or {}).get("ui")
    return settings if isinstance(settings, dict) else None
