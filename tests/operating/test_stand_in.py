"""The real MCP and gRPC doors work over an object that has only the members of `Gateway` and `Host`."""

import json
import sys

import grpc
import pytest
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

from manydoor import Gateway
from manydoor.doors import Host
from manydoor.testing import DoorClient, Stage
from manydoor_grpc import testing as grpc_clients
from manydoor_mcp import testing as mcp_clients
from tests.doors.projects import refusal
from tests.operating import stand_in

PLUGIN = """
from manydoor import Context, Plugin

plugin = Plugin("shop")

@plugin.tool(read_only=True)
def stock(ctx: Context, shelf: int = 1) -> int:
    ctx.progress(1)
    return shelf * 2

@plugin.resource("shop://item/{name}")
def item(name: str) -> str:
    return name.upper()

@plugin.prompt
def greet(person: str) -> str:
    return f"Greet {person}."
"""
SKILL = "---\nname: counting\ndescription: Count the stock.\n---\nCount every shelf.\n"
PROTOCOL_MEMBERS = {
    f"{protocol.__name__}.{name}" for protocol in (Gateway, Host) for name in stand_in.members_of(protocol)
}


@pytest.fixture
def stage(tmp_path):
    (tmp_path / "shop.py").write_text(PLUGIN)
    (tmp_path / "counting").mkdir()
    (tmp_path / "counting/SKILL.md").write_text(SKILL)
    (tmp_path / "manydoor.toml").write_text(
        'load = ["shop.py"]\nskills = ["counting"]\naudit = "audit.jsonl"'
    )
    stage = Stage(tmp_path)
    stage.command = [sys.executable, "-P", stand_in.__file__, "--project", str(tmp_path)]
    return stage


def use_every_kind(door):
    assert door.call("shop_stock", {"shelf": 4}) == 8
    assert door.read("shop://item/tea") == "TEA"
    assert door.prompt("shop_greet", {"person": "Ada"})[0]["content"]["text"] == "Greet Ada."
    for kind, name in (("tool", "shop_stock"), ("resource", "shop_item"), ("prompt", "shop_greet")):
        assert name in [entry["name"] for entry in door.list(kind)]
    assert refusal(door.call, "shop_stock", {"shelf": "top"})[0] == "invalid_argument"
    assert refusal(door.call, "shop_nothing")[0] == "not_found"


def assert_reached_only_the_protocols(stage):
    reached = set((stage.project / "reached").read_text().split())
    assert {"Gateway.request", "Gateway.skills", "Host.in_thread"} <= reached
    assert reached <= PROTOCOL_MEMBERS


@pytest.mark.slow
@pytest.mark.parametrize("client", ["stdio", "legacy", "http"])
def test_the_mcp_doors(stage, client):
    with getattr(mcp_clients, client)(stage) as connection:
        door = DoorClient(client, connection)
        use_every_kind(door)
        skill = connection.send("read_resource", "skill://counting/SKILL.md")
        assert skill["contents"][0]["text"] == SKILL
        found = connection.send("call_tool", "skills_search", {"query": "count the stock"})
        assert "counting" in found["content"][0]["text"]
    assert_reached_only_the_protocols(stage)


def test_the_grpc_door(stage):
    with grpc_clients.connect(stage) as client:
        use_every_kind(DoorClient("grpc", client))
        assert "counting" in [skill.name for skill in client.rpc("ListSkills").skills]

        typed = client.channel.unary_unary("/manydoor.tools.shop.Tools/Stock")
        assert typed(b"", metadata=client.metadata)
        missing = client.channel.unary_unary("/manydoor.tools.shop.Tools/Missing")
        with pytest.raises(grpc.RpcError):
            missing(b"", metadata=client.metadata)

        assert "manydoor.tools.shop.Tools" in list_services(client)
    assert_reached_only_the_protocols(stage)
    *_, refused = (stage.project / "audit.jsonl").read_text().splitlines()
    assert "not_found" in json.loads(refused).values()


def list_services(client):
    ask = ServerReflectionStub(client.channel).ServerReflectionInfo
    (reply,) = ask(iter([ServerReflectionRequest(list_services="")]), metadata=client.metadata)
    return [service.name for service in reply.list_services_response.service]
