"""The attributes of OpenTelemetry's conventions, on the spans of a real server."""

import json
from contextlib import suppress

import grpc
import pytest

from manydoor import Failure
from manydoor.testing import Stage
from manydoor_grpc.testing import Client
from manydoor_mcp.testing import stdio

pytestmark = pytest.mark.slow

SDK = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

provider = TracerProvider()
as_line = lambda span: span.to_json(None) + "\\n"
exporter = export.ConsoleSpanExporter(out=open("spans", "a"), formatter=as_line)
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
"""
PLUGIN = """
from manydoor import Failure, Plugin

plugin = Plugin("desk")
plugin.tool(name="fine")(lambda: 1)
plugin.prompt(name="greet")(lambda: "Hello")

@plugin.tool
def lost() -> int:
    raise Failure("No such order.", "not_found")

@plugin.resource("desk://{key}")
def note(key: str) -> str:
    raise Failure("Too long.", "too_large")
"""


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "desk.py").write_text(PLUGIN)
    (tmp_path / "manydoor.toml").write_text('load = ["desk.py"]')
    (tmp_path / "sdk").mkdir()
    (tmp_path / "sdk/sitecustomize.py").write_text(SDK)
    return Stage(tmp_path, {"PYTHONPATH": str(tmp_path / "sdk")})


def recorded(folder, *keys):
    spans = [json.loads(line) for line in (folder / "spans").read_text().splitlines()]
    return [tuple(map(span["attributes"].get, keys)) for span in spans]


def test_grpc_spans_name_the_method_and_the_status(stage, tmp_path):
    with stage.serve("grpc=127.0.0.1:0") as server:
        client = Client(server.addresses["grpc"], server.token)
        with client.channel:
            with suppress(Failure):
                client.request("tool", "desk_lost", {})
            for method in ("Fine", "Lost", "MadeUp"):
                with suppress(grpc.RpcError):
                    call = client.channel.unary_unary(f"/manydoor.tools.desk.Tools/{method}")
                    call(b"", metadata=[("authorization", f"Bearer {server.token}")])
    assert recorded(tmp_path, "rpc.system.name", "rpc.method", "rpc.status_code", "error.type") == [
        ("grpc", "manydoor.v1.Capabilities/CallTool", "NOT_FOUND", "NOT_FOUND"),
        ("grpc", "manydoor.tools.desk.Tools/Fine", "OK", None),
        ("grpc", "manydoor.tools.desk.Tools/Lost", "NOT_FOUND", "NOT_FOUND"),
        ("grpc", "_OTHER", "NOT_FOUND", "NOT_FOUND"),
    ]


def test_mcp_spans_name_the_method_and_the_error_that_the_client_got(stage, tmp_path):
    with stdio(stage) as client:
        for kind, name in [
            ("tool", "desk_fine"),
            ("tool", "desk_lost"),
            ("tool", "desk_made_up"),
            ("prompt", "desk_greet"),
            ("resource", "desk://private"),
        ]:
            with suppress(Failure):
                client.request(kind, name, {})
    assert recorded(tmp_path, "mcp.method.name", "error.type", "rpc.response.status_code") == [
        ("tools/call", None, None),
        ("tools/call", "tool_error", None),
        ("tools/call", "-32602", "-32602"),
        ("prompts/get", None, None),
        ("resources/read", "5", "5"),
    ]
    assert recorded(tmp_path, "gen_ai.tool.name", "gen_ai.prompt.name", "mcp.resource.uri") == [
        ("desk_fine", None, None),
        ("desk_lost", None, None),
        (None, None, None),
        (None, "desk_greet", None),
        (None, None, "desk://{key}"),
    ]
    assert "private" not in (tmp_path / "spans").read_text()


def test_a_door_with_no_conventions_gives_the_code_as_the_error_type(stage, tmp_path):
    stage.run("tools", "call", "desk_lost")
    assert recorded(tmp_path, "error.type", "rpc.system.name") == [("not_found", None)]
