import hashlib
import json
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status
from hypothesis import example, given, settings
from hypothesis import strategies as st

from manydoor import Failure
from manydoor.doors import STATUS
from manydoor_grpc import manydoor_v1_pb2 as v1
from tests.adapters.grpc.serving import call, call_tool, request, stream_tool
from tests.waiting import eventually


def test_the_generated_code_matches_the_proto(tmp_path):
    folder, compiled = Path(v1.__file__).parent, tmp_path / "set"
    words = [f"-I{folder}", f"--descriptor_set_out={compiled}", "manydoor_v1.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], check=True)
    file = FileDescriptorSet.FromString(compiled.read_bytes()).file[0]
    stubs = (folder / "manydoor_v1_pb2.pyi").read_text()
    for message in file.message_type:
        slots = stubs.partition(f"class {message.name}(")[2].splitlines()[1]
        for field in message.field:
            assert f'"{field.name}"' in slots
            field.ClearField("json_name")
    assert file == FileDescriptorProto.FromString(v1.DESCRIPTOR.serialized_pb)


def test_the_published_field_numbers_hold(client):
    raw = client.channel.unary_unary("/manydoor.v1.Capabilities/CallTool")
    assert raw(b'\x0a\x08demo_add\x12\x07{"a":1}', metadata=client.metadata) == b"\x0a\x0211"
    with pytest.raises(grpc.RpcError) as caught:
        raw(b"\xff\xff", metadata=client.metadata)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_pages_cover_the_list_once(client):
    names, token = [], None
    while token != "":
        page = client.rpc("ListTools", page_size=4, page_token=token)
        assert 0 < len(page.tools) <= 4
        names, token = names + [tool.name for tool in page.tools], page.next_page_token
    assert names == sorted(set(names)) == [tool["name"] for tool in client.list("tool")]
    assert "demo_denied" not in names
    with pytest.raises(Failure, match="cursor"):
        client.rpc("ListPrompts", page_token=client.rpc("ListTools", page_size=1).next_page_token)


def test_a_listed_tool_carries_its_schemas(client):
    tool = client.rpc("ListTools").tools[0]
    assert (tool.name, tool.read_only, tool.destructive) == ("demo_add", True, False)
    assert json.loads(tool.input_schema_json)["required"] == ["a"]
    assert json.loads(tool.output_schema_json) == {"type": "integer"}


def test_replies_are_marked(client):
    leak = client.rpc("CallTool", name="demo_leak")
    assert (leak.untrusted, leak.redacted, leak.is_content) == (True, 1, False)
    assert client.rpc("CallTool", name="demo_picture").is_content
    note = client.rpc("ReadResource", uri="demo://note/a%20b")
    assert (note.result_json, note.mime_type) == ('"# a b"', "text/markdown")


@pytest.mark.parametrize("code", STATUS)
def test_each_code_has_its_status_and_details(client, code):
    with pytest.raises(grpc.RpcError) as caught:
        call_tool(client.channel)(request("fail", message="No.", code=code), metadata=client.metadata)
    status, info = rpc_status.from_call(caught.value), ErrorInfo()
    assert status.details[0].Unpack(info)
    assert (caught.value.code().name, status.message) == (STATUS[code].grpc, "No.")
    assert (info.domain, info.reason) == ("manydoor", code.upper())


@settings(max_examples=60)
@given(st.text(st.sampled_from("a %\n\t41é日😀\x7f"), min_size=1, max_size=7), st.integers(1, 1100))
@example(" padded ", 1)
def test_any_message_arrives_whole_or_says_that_it_was_cut(client, unit, times):
    message = unit * times
    with pytest.raises(Failure) as caught:
        call(client, "fail", message=message)
    said = caught.value.message
    assert (caught.value.code, caught.value.__cause__.details()) == ("failed", said)
    assert said == message or (len(said) > 100 and message.startswith(said.removesuffix("… (cut short)")))


def test_a_stream_brings_progress_and_logs_then_the_result(client):
    assert list(stream_tool(client.channel)(request("steps"), metadata=client.metadata)) == [
        v1.ToolEvent(progress={"done": 0, "total": 2, "message": "Starting"}),
        v1.ToolEvent(log={"level": "warning", "message": "Half way"}),
        v1.ToolEvent(progress={"done": 1}),
        v1.ToolEvent(result={"result_json": '"done"'}),
    ]


def test_a_stream_that_fails_keeps_its_events(client):
    events = []
    with pytest.raises(grpc.RpcError) as caught:
        events.extend(stream_tool(client.channel)(request("steps", fail=True), metadata=client.metadata))
    assert (len(events), caught.value.details()) == (3, "It broke.")


@pytest.mark.parametrize("kind", ["unary", "stream"])
def test_cancelling_reaches_the_tool(client, stage, kind):
    start = call_tool(client.channel).future if kind == "unary" else stream_tool(client.channel)
    pending = start(request("wait", name=kind), metadata=client.metadata)
    eventually((stage.project / f"{kind}.started").exists)
    pending.cancel()
    eventually((stage.project / f"{kind}.cancelled").exists)


def test_a_deadline_reaches_the_tool(client, stage):
    (stage.project / "warm.go").touch()
    call(client, "wait", name="warm")
    with pytest.raises(grpc.RpcError) as caught:
        call_tool(client.channel)(request("wait", name="late"), metadata=client.metadata, timeout=1)
    assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    eventually((stage.project / "late.cancelled").exists)


@pytest.mark.parametrize("size", [200_001, 5_000_000])
def test_a_request_past_the_limit_is_refused_and_the_connection_lives(client, stage, size):
    other = call_tool(client.channel).future(request("wait", name=str(size)), metadata=client.metadata)
    with pytest.raises(Failure, match=r"limits\.message_bytes|larger than max") as caught:
        call(client, "echo", value="x" * size)
    assert caught.value.code == "too_large"
    (stage.project / f"{size}.go").touch()
    assert other.result().result_json == f'"{size}"'


def test_a_thousand_calls_at_once(client):
    start = call_tool(client.channel).future
    calls = [start(request("meet", n=n, crowd=1000), metadata=client.metadata) for n in range(1000)]
    assert [int(one.result().result_json) for one in calls] == list(range(1000))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_tools_start_children_without_noise(client, server):
    before = server.log.read_text()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: call(client, "children"), range(12))) == [[0, 0, 0]] * 12
    assert server.log.read_text() == before


@pytest.mark.parametrize(
    "path",
    [
        "/manydoor.v1.Capabilities/ListTools",
        "/manydoor.v1.Capabilities/StreamTool",
        "/manydoor.tools.demo.Tools/Add",
        "/manydoor.tools.nobody.Tools/Nothing",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ],
)
@pytest.mark.parametrize("metadata", [(), [("authorization", "Bearer wrong")]])
def test_every_service_wants_the_token(client, path, metadata):
    with pytest.raises(grpc.RpcError) as caught:
        client.channel.unary_unary(path)(b"", metadata=metadata)
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("path", ["/manydoor.v1.Capabilities/CallTool", "/manydoor.tools.demo.Tools/Add"])
def test_the_token_is_checked_before_a_request_is_read(client, path):
    unsent = queue.SimpleQueue()
    stranger = client.channel.stream_unary(path).future(iter(unsent.get, None), timeout=30)
    assert stranger.code() == grpc.StatusCode.UNAUTHENTICATED
    unsent.put(None)


@pytest.mark.parametrize("service", ["", "manydoor.v1.Capabilities"])
def test_health_wants_none(client, service):
    answer = health_pb2_grpc.HealthStub(client.channel).Check(health_pb2.HealthCheckRequest(service=service))
    assert answer.status == answer.SERVING


def test_skills_are_listed_found_and_read_byte_for_byte(client, stage):
    assert "triage" in [skill.name for skill in client.rpc("ListSkills").skills]
    assert client.rpc("SearchSkills", query="refund").skills[0].uri == "skill://triage/SKILL.md"
    found = client.rpc("GetSkill", name="triage")
    assert json.loads(found.frontmatter_json)["description"] == found.skill.description
    assert [file.path for file in found.files] == ["SKILL.md", "logo.bin"]
    for file in found.files:
        data = (stage.project / "skills/triage" / file.path).read_bytes()
        assert client.rpc("ReadSkill", name=file.uri).data == data
        assert client.rpc("ReadSkill", name="triage", path=file.path).data == data
        assert (file.digest, file.size) == (f"sha256:{hashlib.sha256(data).hexdigest()}", len(data))
    with pytest.raises(Failure) as caught:
        client.rpc("ReadSkill", name="triage", path="../../manydoor.toml")
    assert caught.value.code == "not_found"
