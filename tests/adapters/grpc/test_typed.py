"""The typed services through real clients: stubs made from the export, and grpcurl over reflection."""

import importlib
import json
import shutil
import subprocess
import sys

import grpc
import pytest
from google.protobuf import descriptor_pool
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from manydoor import Failure
from manydoor_grpc.testing import failure_of
from tests.adapters.grpc.serving import call

NARROW = (("authorization", "Bearer narrow-token-0123456789"),)
UNKNOWN_FIELD = b"\x78\x01"


@pytest.fixture(scope="module")
def stubs(stage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    assert stage.run("export", "proto", "--output", str(folder)).returncode == 0
    names = sorted(file.name for file in folder.iterdir())
    assert names == ["manydoor_tools_demo.proto", "manydoor_v1.proto"]
    words = ["-I.", "--python_out=.", "--grpc_python_out=.", *names]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name: importlib.import_module(f"manydoor_{name}")


@pytest.fixture(scope="module")
def typed(stubs, client):
    def typed(method, /, **fields):
        request = getattr(stubs("tools_demo_pb2"), f"{method}Request")(**fields)
        stub = stubs("tools_demo_pb2_grpc").ToolsStub(client.channel)
        return getattr(stub, method)(request, metadata=client.metadata)

    return typed


@pytest.fixture(scope="module")
def grpcurl(server):
    if not shutil.which("grpcurl"):
        pytest.skip("grpcurl is not on PATH")

    def grpcurl(*words, data=None):
        options = ["-plaintext", "-H", f"authorization: Bearer {server.token}"]
        options += ["-d", json.dumps(data)] if data else []
        command = ["grpcurl", *options, server.addresses["grpc"], *words]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout

    return grpcurl


def reflected(client, metadata, version="v1", **question):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    ask = client.channel.stream_stream(
        path, ServerReflectionRequest.SerializeToString, ServerReflectionResponse.FromString
    )
    [answer] = ask(iter([ServerReflectionRequest(**question)]), metadata=metadata)
    return answer


def methods(client, metadata, version="v1"):
    answer = reflected(client, metadata, version, file_containing_symbol="manydoor.tools.demo.Tools")
    [file] = answer.file_descriptor_response.file_descriptor_proto
    return list(
        descriptor_pool.DescriptorPool().AddSerializedFile(file).services_by_name["Tools"].methods_by_name
    )


def failure(client, method, metadata, raw=b""):
    with pytest.raises(grpc.RpcError) as caught:
        client.channel.unary_unary(f"/manydoor.tools.demo.Tools/{method}")(raw, metadata=metadata)
    return failure_of(caught.value)


def test_absent_takes_the_default_and_zero_or_empty_does_not(typed):
    assert (typed("Add", a=2**53).result, typed("Add", a=1, b=0).result) == (2**53 + 10, 1)
    [order] = typed("Find", status="paid").result.items
    assert (order.id, order.note, order.HasField("parts")) == (7, "x", True)
    assert typed("Find", status="paid", ids={}).result.items == []
    assert typed("Find", status="paid", note="").result.items[0].HasField("note")
    assert not typed("Find", status="paid", more_json='{"note": null}').result.items[0].HasField("note")
    with pytest.raises(grpc.RpcError) as caught:
        typed("Add", b=1)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_tool_with_an_odd_name_is_called_by_its_listed_method(client, typed):
    [method] = [name for name in methods(client, client.metadata) if name.startswith("OddName__")]
    assert typed(method).result == "odd"


def test_typed_replies_are_marked(typed):
    leak, picture = typed("Leak"), typed("Picture")
    assert (leak.result, leak.untrusted, leak.redacted) == ("postgres://ann:[redacted]@db/shop", True, 1)
    assert (json.loads(picture.result_json)["type"], picture.is_content) == ("image", True)


def test_the_exported_generic_service_works(stubs, client):
    request = stubs("v1_pb2").CallToolRequest(name="demo_add", arguments_json='{"a": 1}')
    stub = stubs("v1_pb2_grpc").CapabilitiesStub(client.channel)
    assert stub.CallTool(request, metadata=client.metadata).result_json == "11"


def test_what_is_denied_is_not_exported(stubs):
    assert not hasattr(stubs("tools_demo_pb2"), "DeniedRequest")


def audited(stage):
    entries = map(json.loads, (stage.project / "audit.jsonl").read_text().splitlines())
    return [(entry["capability"], entry["outcome"], entry["arguments"]) for entry in entries]


@pytest.mark.parametrize(
    ("method", "raw", "narrow", "entry"),
    [
        ("Denied", UNKNOWN_FIELD, False, ("demo_denied", "permission_denied", None)),
        ("Ad", b"", False, ("demo_ad", "not_found", None)),
        ("Add_", b"", False, ("manydoor.tools.demo.Tools/Add_", "not_found", None)),
        ("Add__1", b"", False, ("manydoor.tools.demo.Tools/Add__1", "not_found", None)),
        ("Add", UNKNOWN_FIELD, False, ("demo_add", "invalid_argument", None)),
        ("Add", b"\xff", False, ("demo_add", "invalid_argument", None)),
        ("Add", b"\x0a\x02[]", False, ("demo_add", "invalid_argument", None)),
        ("Add", b"", False, ("demo_add", "invalid_argument", {})),
        ("Echo", UNKNOWN_FIELD, False, ("demo_echo", "invalid_argument", None)),
        ("Echo", UNKNOWN_FIELD, True, ("demo_echo", "permission_denied", None)),
    ],
)
def test_a_call_that_never_reaches_its_tool_leaves_one_audit_entry(client, stage, method, raw, narrow, entry):
    before = len(audited(stage))
    assert failure(client, method, NARROW if narrow else client.metadata, raw).code == entry[1]
    assert audited(stage)[before:] == [entry]


@pytest.mark.parametrize("method", ["CallTool", "GetPrompt"])
def test_a_generic_call_with_broken_json_leaves_one_audit_entry(client, stage, method):
    before = len(audited(stage))
    with pytest.raises(Failure, match="not valid JSON"):
        client.rpc(method, name="demo_add", arguments_json="{")
    assert audited(stage)[before:] == [("demo_add", "invalid_argument", None)]


@pytest.mark.parametrize("method", ["Ad", "add", "Add_", "Add__1"])
def test_only_the_exact_method_answers(client, method):
    assert failure(client, method, client.metadata).code == "not_found"


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_shows_each_caller_only_what_it_may_use(client, typed, version):
    everything = methods(client, client.metadata, version)
    assert ("Leak" in everything, "Denied" in everything) == (True, False)
    assert methods(client, NARROW, version) == ["Add"]
    hidden = reflected(client, NARROW, version, file_containing_symbol="manydoor.tools.demo.LeakRequest")
    assert hidden.error_response.error_code == grpc.StatusCode.NOT_FOUND.value[0]
    assert typed("Leak").untrusted
    assert failure(client, "Leak", NARROW).code == "permission_denied"


def test_methods_follow_the_catalog(client):
    assert "Grown" not in methods(client, client.metadata)
    call(client, "grow")
    assert "Grown" in methods(client, client.metadata)
    assert failure(client, "Grown", client.metadata).code == "invalid_argument"
    call(client, "shrink")
    assert "Grown" not in methods(client, client.metadata)
    assert failure(client, "Grown", client.metadata, b"\x78\x01").code == "not_found"


def test_grpcurl_lists_and_describes(grpcurl):
    services = grpcurl("list").split()
    assert {"manydoor.tools.demo.Tools", "manydoor.v1.Capabilities", "grpc.health.v1.Health"} <= set(services)
    assert "// demo_add: Add two numbers." in grpcurl("describe")
    described = grpcurl("describe", "manydoor.tools.demo.AddRequest")
    assert all(
        part in described for part in ("// The first number.", "optional int64 a =", "// Default: 10.")
    )
    assert "rpc Add" in grpcurl("describe", "manydoor.tools.demo.Tools.Add")


def test_grpcurl_calls(grpcurl):
    found = grpcurl("manydoor.tools.demo.Tools/Find", data={"status": "open", "ids": {"items": [0]}})
    assert json.loads(found) == {
        "result": {"items": [{"id": "0", "status": "open", "note": "x", "parts": {}}]}
    }
    generic = grpcurl(
        "manydoor.v1.Capabilities/CallTool", data={"name": "demo_add", "arguments_json": '{"a":1}'}
    )
    assert list(json.loads(generic).values()) == ["11"]
    failed = grpcurl("manydoor.tools.demo.Tools/Fail", data={"message": "No.", "code": "too_large"})
    assert all(part in failed for part in ("ResourceExhausted", "No.", '"TOO_LARGE"'))


def test_a_refused_caller_learns_nothing_of_a_method_that_another_has_used(client):
    method, stale = client.channel.unary_unary("/manydoor.tools.demo.Tools/Echo"), b"\xf8\x01\x01"
    narrow = (("authorization", "Bearer narrow-token-0123456789"),)
    codes = [method.future(stale, metadata=who).code().name for who in (narrow, client.metadata, narrow)]
    assert codes == ["PERMISSION_DENIED", "INVALID_ARGUMENT", "PERMISSION_DENIED"]


def test_each_method_has_a_streaming_twin(stubs, client):
    messages, streams = stubs("tools_demo_pb2"), stubs("tools_demo_pb2_grpc").StreamsStub(client.channel)
    responses = list(streams.Squares(messages.SquaresRequest(count=30_000), metadata=client.metadata))
    assert len(responses) > 1
    assert [item for response in responses for item in response.result.items] == [
        n * n for n in range(30_000)
    ]
    (response,) = streams.Add(messages.AddRequest(a=1, b=2), metadata=client.metadata)
    assert response.result == 3
    with pytest.raises(grpc.RpcError) as refused:
        list(streams.Squares(messages.SquaresRequest(count=1), metadata=NARROW))
    assert failure_of(refused.value).code == "permission_denied"
