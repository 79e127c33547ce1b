"""A project for the gRPC tests, and ways to watch its server."""

import json
from contextlib import contextmanager
from pathlib import Path

from manydoor.testing import Stage
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc.testing import Client

CONFIG = f"""
load = [{json.dumps(str(Path(__file__).with_name("demo.py")))}, "local.py"]
plugins.app.enabled = false
plugins.db.enabled = false
plugins.env.enabled = false
plugins.logs.enabled = false
plugins.profiler.enabled = false
doors.grpc.deny = ["demo_denied"]
"""


def project(folder, config="", local="from manydoor import Plugin\nplugin = Plugin('local')", env=None):
    (folder / "manydoor.toml").write_text(CONFIG + config)
    (folder / "local.py").write_text(local)
    return Stage(folder, env)


@contextmanager
def served(stage, address="127.0.0.1:0"):
    with stage.serve(f"grpc={address}") as server:
        client = Client(server.addresses["grpc"], server.token)
        with client.channel:
            yield server, client


def call(client, name, /, **arguments):
    return client.request("tool", f"demo_{name}", arguments).value


def request(name, /, **arguments):
    return v1.CallToolRequest(name=f"demo_{name}", arguments_json=json.dumps(arguments))


def call_tool(channel):
    path = "/manydoor.v1.Capabilities/CallTool"
    return channel.unary_unary(path, v1.CallToolRequest.SerializeToString, v1.CallToolResponse.FromString)


def stream_tool(channel):
    path = "/manydoor.v1.Capabilities/StreamTool"
    return channel.unary_stream(path, v1.CallToolRequest.SerializeToString, v1.ToolEvent.FromString)
