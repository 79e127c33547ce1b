"""Where the plugins for a developer's machine, and privileged tools, are served."""

from contextlib import asynccontextmanager

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from manydoor import App
from manydoor.testing import Stage
from manydoor_grpc.testing import Client
from manydoor_mcp.http import asgi
from manydoor_mcp.testing import dial
from tests.doors.projects import every_door, refusal

SHELL = """
from manydoor import Plugin

plugin = Plugin("shell")
plugin.tool(name="run", privileged=True)(lambda: "ran")
plugin.tool(name="hello")(lambda: "hello")
guide = Plugin("guide", development=True, instructions="Use on a laptop.")
"""
BUILT_IN = {"app", "env", "logs", "profiler"}


def project(folder, rules=""):
    (folder / "shell.py").write_text(SHELL)
    (folder / "manydoor.toml").write_text(f'load = ["shell.py"]\n{every_door(rules)}')
    return Stage(folder)


def clients(stage, *options):
    """Yield a client of each network door."""
    with stage.serve("grpc=127.0.0.1:0", "mcp-http=127.0.0.1:0", *options) as server:
        grpc = Client(server.addresses["grpc"], server.token)
        with grpc.channel:
            yield grpc
        with dial(f"http://{server.addresses['mcp-http']}/mcp", server.token) as mcp:
            yield mcp


def names(client, kind="tool"):
    return {entry["name"] for entry in client.list(kind)}


def plugins(client):
    return {name.partition("_")[0] for name in names(client)}


def test_on_loopback_only_a_privileged_tool_is_kept_back(tmp_path):
    stage = project(tmp_path)
    for client in clients(stage):
        assert plugins(client) == {*BUILT_IN, "shell"}
        assert "shell_run" not in names(client)
        code, message = refusal(client.request, "tool", "shell_run", {})
        assert (code, 'add "shell_run" to `allow`' in message) == ("permission_denied", True)
    assert stage.run("tools", "call", "shell_run").stdout.strip() == "ran"


def test_behind_a_proxy_nothing_of_the_built_in_plugins_is_served(tmp_path):
    for client in clients(project(tmp_path, 'allow = ["*", "approvals_*"]'), "--behind-proxy"):
        assert names(client) == {"shell_hello"}
        assert names(client, "resource") == set()
        assert refusal(client.request, "tool", "env_info", {})[0] == "permission_denied"
        assert refusal(client.request, "resource", "profiler://profile/1", {})[0] == "permission_denied"
        if isinstance(client, Client):
            assert {skill.source for skill in client.rpc("ListSkills").skills}.isdisjoint(BUILT_IN)
        else:
            assert not client.client.instructions


def test_allow_serves_what_it_names(tmp_path):
    stage = project(tmp_path, 'allow = ["*", "*_info", "logs_*", "env_packages", "shell_run"]')
    for client in clients(stage, "--behind-proxy"):
        assert plugins(client) == {"env", "logs", "shell"}
        assert {"env_packages", "env_info", "shell_run"} & names(client) == {"env_packages", "shell_run"}
        assert client.request("tool", "shell_run", {}).value == "ran"


@pytest.mark.parametrize(("rules", "served"), [("", False), ('allow = ["env_*"]', True)])
def test_a_door_inside_another_app_counts_as_public(tmp_path, rules, served):
    project(tmp_path, rules)
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"accept": "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25"}
    app = App(tmp_path)

    @asynccontextmanager
    async def lifespan(site):
        async with app:
            yield

    site = Starlette(routes=[Mount("/", asgi(app, no_auth=True))], lifespan=lifespan)
    with TestClient(site, base_url="http://localhost") as web:
        text = web.post("/mcp", json=listing, headers=headers).text
    assert ('"tools"' in text, "env_info" in text) == (True, served)
