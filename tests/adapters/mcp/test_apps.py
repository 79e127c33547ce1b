"""MCP Apps on the wire, for clients of both eras with the extension and without it."""

from base64 import b64decode

import httpx
import pytest

from manydoor.testing import Stage
from tests.adapters.mcp.wire import HELLO, PREFIX, legacy, modern
from tests.doors.project.shown import PAGE
from tests.doors.projects import copy_project

pytestmark = pytest.mark.slow

TYPE = "text/html;profile=mcp-app"
URI = "ui://shown/chart"
WITH_APPS = {"extensions": {f"{PREFIX}ui": {"mimeTypes": [TYPE]}}}
SETTINGS = {
    "csp": {"connectDomains": ["https://api.example"]},
    "permissions": {"clipboardWrite": {}},
    "prefersBorder": False,
}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("apps"), 'load = ["shown.py"]')
    with Stage(project).serve("mcp-http=127.0.0.1:0") as server:
        headers = {"authorization": f"Bearer {server.token}", "accept": "application/json, text/event-stream"}
        with httpx.Client(
            base_url=f"http://{server.addresses['mcp-http']}", headers=headers, timeout=60
        ) as web:
            yield web


def result_of(response):
    return httpx.Response(200, text=response.text.rpartition("data: ")[2]).json()["result"]


def modern_client(web, capabilities):
    """Return the server's capabilities, and a function that makes a request."""

    def ask(method, **params):
        headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": method}
        headers |= {"mcp-name": params["uri"]} if "uri" in params else {}
        message = modern(method, meta={f"{PREFIX}clientCapabilities": capabilities}, **params)
        return result_of(web.post("/mcp", json=message, headers=headers))

    return ask("server/discover")["capabilities"], ask


def legacy_client(web, capabilities):
    greeting = web.post("/mcp", json=legacy("initialize", **HELLO | {"capabilities": capabilities}))
    headers = {"mcp-protocol-version": "2025-11-25", "mcp-session-id": greeting.headers["mcp-session-id"]}
    web.post("/mcp", json=legacy("notifications/initialized", None), headers=headers)

    def ask(method, **params):
        return result_of(web.post("/mcp", json=legacy(method, **params), headers=headers))

    return result_of(greeting)["capabilities"], ask


def shown(ask, field):
    return {
        entry["name"]: entry for entry in ask(f"{field}/list")[field] if entry["name"].startswith("shown_")
    }


@pytest.mark.parametrize("connect", [modern_client, legacy_client])
def test_a_host_gets_the_view_and_its_tools(web, connect):
    capabilities, ask = connect(web, WITH_APPS)
    assert f"{PREFIX}ui" in capabilities["extensions"]
    tools = shown(ask, "tools")
    assert tools["shown_chart"]["_meta"]["ui"] == {"resourceUri": URI}
    assert tools["shown_chart"]["icons"][0]["mimeType"] == "image/svg+xml"
    assert tools["shown_points"]["_meta"]["ui"] == {"visibility": ["app"]}
    assert shown(ask, "resources")["shown_chart"]["_meta"]["ui"] == SETTINGS
    contents = ask("resources/read", uri=URI)["contents"]
    assert contents == [{"uri": URI, "mimeType": TYPE, "text": PAGE, "_meta": {"ui": SETTINGS}}]


@pytest.mark.parametrize("connect", [modern_client, legacy_client])
def test_any_other_client_is_spared_them_and_gets_no_untrusted_page_as_text(web, connect):
    _, ask = connect(web, {})
    assert list(shown(ask, "tools")) == ["shown_chart"]
    assert list(shown(ask, "resources")) == ["shown_rates"]
    [contents] = ask("resources/read", uri=URI)["contents"]
    assert "text" not in contents
    assert b64decode(contents["blob"]).decode() == PAGE
