"""Who a network caller is, what it sent, and what its scopes and claims let it use."""

import json
import subprocess
from contextlib import ExitStack

import httpx2
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import manydoor
from manydoor import Failure
from manydoor.testing import DoorClient, GatewayConnection, Stage
from manydoor_grpc.testing import Client as GrpcClient
from manydoor_mcp.testing import dial
from tests.core.access.credentials import AUDIENCE, ISSUER, Signer
from tests.doors.projects import copy_project, refusal

pytestmark = pytest.mark.slow

SIGNER = Signer()
CONFIG = f"""
load = ["tracker.py"]
audit = "audit.jsonl"

[doors.mcp-http]
search = true
always_list = ["tracker_*"]

[access]
identify_by = "X-Tracker-Key"

[access.jwt]
issuer = "{ISSUER}"
audience = "{AUDIENCE}"
jwks = "keys.json"
scopes_supported = ["read"]

[access.tokens.ci]
env = "CI_TOKEN"
scopes = ["read"]

[[access.rules]]
scope = "read"
allow = ["tracker_me", "tracker_issues", "tracker_login"]

[[access.rules]]
scope = "write"
allow = ["tracker_spill", "tracker_issue", "tracker_triage"]

[[access.rules]]
scope = "export"
claim = {{ groups = "support" }}
allow = ["tag:bulk"]
"""
DOORS = ["rest", "grpc", "mcp-http"]
KEY = {"x-tracker-key": "marmalade"}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("callers"), CONFIG)
    (project / "keys.json").write_text(SIGNER.jwks())
    return Stage(project, {"X_TRACKER_KEY": "the-servers-own", "CI_TOKEN": "token-of-the-ci"})


@pytest.fixture(scope="module")
def server(stage):
    with stage.serve(*(f"{door}=127.0.0.1:0" for door in DOORS)) as server:
        yield server


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(door, token, headers=None):
            address, headers = server.addresses[door], headers or {}
            if door == "mcp-http":
                return DoorClient(door, stack.enter_context(dial(f"http://{address}/mcp", token, headers)))
            if door == "grpc":
                client = GrpcClient(address, token, headers)
                stack.enter_context(client.channel)
                return DoorClient(door, client)
            client = stack.enter_context(manydoor.connect(address, token=token, credentials=headers))
            return DoorClient(door, GatewayConnection(client, client.gateway()))

        yield connect


def tools_of(client):
    names = [tool["name"] for tool in client.list("tool")]
    return sorted(name.removeprefix("tracker_") for name in names if not name.startswith("tools_"))


def post(server, door, path, token, body, **headers):
    headers |= {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
    return httpx2.post(f"http://{server.addresses[door]}{path}", json=body, headers=headers, trust_env=False)


@pytest.mark.parametrize("door", DOORS)
def test_rules_narrow_lists_and_calls(connect, door):
    reader = connect(door, SIGNER.token(scp=["read", "email"], groups=["sales"]))
    assert tools_of(reader) == ["issues", "login", "me"]
    assert reader.list("prompt") == reader.list("resource") == []
    assert reader.call("tracker_me") == ["sub:ada", ["read", "email"], ["sales"]]
    assert refusal(reader.call, "tracker_export") == (
        "permission_denied",
        "No rule of [[access.rules]] grants tracker_export to the caller sub:ada.",
    )
    assert tools_of(connect(door, SIGNER.token())) == []


@pytest.mark.parametrize("door", DOORS)
def test_neither_the_servers_variable_nor_its_token_is_a_credential(connect, server, door):
    token = SIGNER.token(scope="read")
    assert refusal(connect(door, token).call, "tracker_issues")[0] == "permission_denied"
    client = connect(door, token, KEY | {"x-tool-authorization": f"Bearer {token}"})
    assert client.call("tracker_issues") == ["edalamram", "nothing", "[redacted]"]
    copied = connect(door, server.token, {"x-tracker-key": server.token})
    assert refusal(copied.call, "tracker_issues")[0] == "permission_denied"


def test_a_task_has_its_callers_identity_and_stores_no_credential(connect, stage, server):
    token = SIGNER.token(scope="export", groups=["sales", "support"])
    client = connect("rest", token, KEY)
    task = client.submit("tracker_export")
    assert client.result(task) == ["edalamram", "[redacted]", ["export"], ["sales", "support"]]
    assert connect("grpc", token).call("tracker_export")[0] == "nothing"
    moved_on = connect("rest", SIGNER.token(scope="export", groups=["sales"]))
    assert refusal(moved_on.result, task)[0] == "permission_denied"

    writer = connect("rest", SIGNER.token(scope="write"), KEY)
    assert refusal(writer.call, "tracker_spill", {"way": "failure"}) == ("failed", "spilt [redacted]")
    assert refusal(writer.call, "tracker_spill", {"way": "marmalade"})[0] == "internal"
    files = [server.log, *filter(lambda path: path.is_file(), stage.project.rglob("*"))]
    assert [file.name for file in files if b"marmalade" in file.read_bytes()] == []


def test_holders_of_the_shared_token_are_told_apart_by_their_keys(connect, server):
    ada, bob = (
        connect("rest", server.token, KEY),
        connect("rest", server.token, {"x-tracker-key": "quince-jam"}),
    )
    name, *_ = ada.call("tracker_me")
    assert name.startswith("key:")
    assert connect("grpc", server.token, KEY).call("tracker_me")[0] == name != bob.call("tracker_me")[0]
    assert connect("rest", server.token).call("tracker_me")[0] == "token"


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "tracker_spill", "arguments": {"way": "x"}}),
        ("tools/call", {"name": "tools_call_write", "arguments": {"name": "tracker_spill"}}),
        ("prompts/get", {"name": "tracker_triage"}),
        ("resources/read", {"uri": "tracker://issue/1"}),
    ],
)
def test_mcp_challenges_for_a_scope(server, stage, method, params):
    message, token = (
        {"jsonrpc": "2.0", "id": 7, "method": method, "params": params},
        SIGNER.token(scope="read"),
    )
    metadata = f"http://{server.addresses['mcp-http']}/.well-known/oauth-protected-resource/mcp"
    for version, scope in [("2026-07-28", "write"), ("2025-11-25", "write read")]:
        response = post(server, "mcp-http", "/mcp", token, message, **{"mcp-protocol-version": version})
        assert (response.status_code, response.json()["id"]) == (403, 7)
        assert response.headers["www-authenticate"] == (
            f'Bearer realm="manydoor", error="insufficient_scope", scope="{scope}", '
            f'resource_metadata="{metadata}"'
        )
    entry = json.loads((stage.project / "audit.jsonl").read_text().splitlines()[-1])
    assert (entry["caller"], entry["outcome"]) == ("sub:ada", "permission_denied")


def test_a_client_learns_which_scopes_to_sign_in_with(server):
    challenge = post(server, "mcp-http", "/mcp", "wrong", {}).headers["www-authenticate"]
    assert 'error="invalid_token", scope="read", ' in challenge
    assert httpx2.get(challenge.split('"')[-2], trust_env=False).json()["scopes_supported"] == ["read"]


def test_rest_and_grpc_name_the_scope_too(server, connect):
    token = SIGNER.token(scope="read", groups="support")
    response = post(server, "rest", "/v1/tools/tracker_export", token, {})
    assert response.status_code == 403
    assert 'error="insufficient_scope", scope="export"' in response.headers["www-authenticate"]
    with pytest.raises(Failure, match="It needs a token with the scope export") as caught:
        connect("grpc", token).call("tracker_export")
    status = status_pb2.Status.FromString(
        dict(caught.value.__cause__.trailing_metadata())["grpc-status-details-bin"]
    )
    info = error_details_pb2.ErrorInfo.FromString(status.details[0].value)
    assert dict(info.metadata) == {"error": "insufficient_scope", "scope": "export"}

    named = post(server, "rest", "/v1/tools/tracker_spill", "token-of-the-ci", {})
    assert "with the scope write" in named.json()["error"]["message"]
    assert "www-authenticate" not in named.headers


def test_typed_grpc_takes_metadata_and_reflects_each_callers_own_tools(server):
    def typed_file(client):
        request = reflection_pb2.ServerReflectionRequest(
            file_containing_symbol="manydoor.tools.tracker.Tools"
        )
        stub = reflection_pb2_grpc.ServerReflectionStub(client.channel)
        (response,) = stub.ServerReflectionInfo(iter([request]), metadata=client.metadata)
        return b"".join(response.file_descriptor_response.file_descriptor_proto)

    writer = GrpcClient(server.addresses["grpc"], SIGNER.token(scope="read write"), KEY)
    reader = GrpcClient(server.addresses["grpc"], SIGNER.token(scope="read"))
    with writer.channel, reader.channel:
        assert b"Spill" in typed_file(writer)
        assert b"Issues" in typed_file(reader)
        assert b"Spill" not in typed_file(reader)
        call = writer.channel.unary_unary("/manydoor.tools.tracker.Tools/Issues")
        assert b"edalamram" in call(b"", metadata=writer.metadata)


def test_connect_sends_only_variables_that_start_with_x_or_are_listed(server, stage):
    def run(**variables):
        env = stage.env | {"X_TRACKER_KEY": "marmalade", "AUTHORIZATION": "Bearer quince-jam"} | variables
        words = ["--connect", server.addresses["rest"], "--format", "json", "tools", "call", "tracker_issues"]
        done = subprocess.run([stage.command[0], *words], env=env, capture_output=True, check=True)
        return json.loads(done.stdout)["result"][:2]

    assert run() == ["edalamram", "nothing"]
    assert run(MANYDOOR_CREDENTIALS="Authorization") == ["edalamram", "maj-ecniuq reraeB"]
    with pytest.raises(Failure, match="the credential X-Key would cross the network in the clear"):
        manydoor.connect("http://tools.invalid", token="", credentials={"X-Key": "marmalade"})


def test_a_door_that_asks_for_no_token_passes_on_any_authorization_but_its_own(stage):
    with stage.serve("rest=127.0.0.1:0", "--no-auth") as server:
        assert post(server, "rest", "/v1/tools/tracker_login", "jam", {}).json() == {"result": "maj reraeB"}
        for own in (server.token, "token-of-the-ci", SIGNER.token(exp=1)):
            response = post(server, "rest", "/v1/tools/tracker_login", own, {})
            assert "never passes on its own bearer token" in response.json()["error"]["message"]
