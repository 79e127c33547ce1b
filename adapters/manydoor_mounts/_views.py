"""The MCP Apps views of a server's tools. As for any plugin, each has its tool's name and tags."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import mcp_types as mcp
from mcp.client.extension import ClientExtension, advertise

from manydoor import Failure, Spec
from manydoor.doors import VIEW_SCHEME, VIEW_TYPE
from manydoor.schemas import decode_base64
from manydoor_mounts._listing import Lists
from manydoor_mounts._repair import original_of

_EXTENSION = "io.modelcontextprotocol/ui"
# Anything before the doctype but space and comments would put the page in quirks mode.
_PROLOGUE = re.compile(r"\ufeff?(?>\s+|<!--.*?-->)*+<!doctype[^>]*>", re.IGNORECASE | re.DOTALL)


class View(NamedTuple):
    """A tool's view, as the server has it."""

    uri: str
    settings: dict[str, Any] | None
    """Its `_meta.ui`, if the server lists it with one."""
    tool_names: Mapping[str, str]
    """The name that each of the mount's tools has here, by its name on the server."""
    tool: str
    """The server's name for the tool whose result it shows."""
    typed_tools: list[str]
    """The server's names for the tools that have an output schema."""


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
    typed = [name for name in tool_names if original_of(lists.tools[name]).output_schema]
    return View(uri, _settings_in(listed.meta if listed else None), tool_names, tool.name, typed)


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
    return {"html": _with_script(html, mount, view), "ui": _settings_in(body.meta)}


def _with_script(html: str, mount: str, view: View) -> str:
    """Put first in the page a script that translates names and results between it and its host."""
    # A caller is to learn of no tool that the page does not name itself.
    names = {own: name for own, name in view.tool_names.items() if own in html or own == view.tool}
    typed = [own for own in view.typed_tools if own in names]
    options = {"mount": mount, "tool": view.tool, "names": names, "typed": typed}
    # As text, a name could end the script, and `"get_token": "up_get_token"` would be taken for a secret.
    encoded = b64encode(json.dumps(options).encode()).decode()
    source = files("manydoor_mounts").joinpath("_view_script.js").read_text("utf-8")
    # The page's own declaration of its encoding may now come too late.
    script = f'<meta charset="utf-8"><script>(\n{source})(JSON.parse(atob("{encoded}")))</script>'
    prologue = _PROLOGUE.match(html)
    start = prologue.end() if prologue else 0
    return html[:start] + script + html[start:]


def _may_be_page(mime_type: str | None) -> bool:
    return mime_type is None or mime_type.replace(" ", "").lower() == VIEW_TYPE


def _settings_in(meta: Mapping[str, Any] | None) -> dict[str, Any] | None:
    settings = (meta or {}).get("ui")
    return settings if isinstance(settings, dict) else None
