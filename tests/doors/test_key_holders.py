"""Callers who have a key to another service, and no token of Manydoor's."""

import httpx2
import pytest

from manydoor import Failure
from manydoor.testing import DoorClient, Stage
from manydoor_grpc.testing import Client as GrpcClient
from manydoor_mcp.testing import dial
from tests.doors.projects import copy_project

pytestmark = pytest.mark.slow

CONFIG = """
load = ["tracker.py"]

[doors.rest]
reply_bytes = 1000

[access]
identify_by = ["Authorization", "X-Tracker-Key"]
allow_without_token = ["tracker_*"]

[plugins.tracker]
isolate = true
"""
ADA = {"x-tracker-key": "marmalade"}
BOB = {"x-tracker-key": "quince-jam"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stage = Stage(copy_project(tmp_path_factory.mktemp("key-holders"), CONFIG), {})
    doors = [f"{door}=127.0.0.1:0" for door in ("rest", "grpc", "mcp-http")]
    with stage.serve("--behind-proxy", *doors) as server:
        yield server


@pytest.fixture
def rest(server):
    with httpx2.Client(base_url=f"http://{server.addresses['rest']}/v1", trust_env=False) as client:
        yield client


def call(rest, name, headers, **arguments):
    return rest.post(f"/tools/{name}", json=arguments, headers=headers)


@pytest.mark.parametrize("authorization", ["Bearer jam-jar", "Token jam-jar", "Basic YWRhOmphbQ=="])
def test_a_key_in_authorization_reaches_the_function(rest, authorization):
    response = call(rest, "tracker_login", {"authorization": authorization})
    assert response.json() == {"result": authorization[::-1]}


def test_mcp_and_grpc_admit_them_too(server):
    with dial(f"http://{server.addresses['mcp-http']}/mcp", "jam-jar") as connection:
        assert DoorClient("mcp-http", connection).call("tracker_login") == "raj-maj reraeB"
    client = GrpcClient(server.addresses["grpc"], "jam-jar", ADA)
    with client.channel:
        assert DoorClient("grpc", client).call("tracker_visit") == "edalamram"
        with pytest.raises(Failure, match="does not take your key"):
            DoorClient("grpc", client).call("tracker_me")


def test_they_get_only_what_takes_the_key_that_they_sent(rest, server):
    listed = rest.get("/tools", headers={"authorization": "Token jam-jar"}).json()["tools"]
    assert {tool["name"] for tool in listed} == {"tracker_issues", "tracker_login", "project_read_reply"}
    for name in ("tracker_me", "tracker_other", "tracker_export", "env_packages"):
        assert call(rest, name, {"authorization": "Token jam-jar"}).status_code == 403
    assert call(rest, "tracker_me", {"authorization": f"Bearer {server.token}"}).status_code == 200


def test_no_key_is_no_entry(rest, server):
    for headers in ({}, {"x-other-key": "jam"}, {"x-tracker-key": ""}, {"x-tracker-key": server.token}):
        response = call(rest, "tracker_export", headers)
        assert response.status_code == 401
        assert "your own key in `authorization` or `x-tracker-key`" in response.text
    assert call(rest, "tracker_login", {"authorization": f"Token {server.token}"}).status_code == 401


def test_their_tasks_and_kept_replies_are_their_own(rest):
    assert call(rest, "tracker_export", ADA).json()["result"][0] == "edalamram"
    listing = rest.get("/tasks", headers=ADA)
    assert listing.headers["cache-control"] == "no-store"
    (task,) = listing.json()["tasks"]
    assert rest.get("/tasks", headers=BOB).json()["tasks"] == []
    assert rest.get(f"/tasks/{task['id']}", headers=BOB).status_code == 404

    cut = call(rest, "tracker_visit", ADA, times=200).json()["cut"]
    assert call(rest, "project_read_reply", ADA, id=cut["id"]).status_code == 200
    assert call(rest, "project_read_reply", BOB, id=cut["id"]).status_code == 404
