"""Sockets, start-up and shutdown. Each test has a server of its own."""

import itertools
import json
import socket
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status

from manydoor import Failure
from tests.adapters.grpc.serving import call, call_tool, project, request, served
from tests.waiting import eventually

BROKEN = """
import os

open(f"imported-by-{os.getpid()}", "w").close()
raise RuntimeError("out of order")
"""
TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from manydoor import Plugin

trace.set_tracer_provider(TracerProvider())
plugin = Plugin("local")

@plugin.tool
async def trace_id() -> str:
    return f"{trace.get_current_span().get_span_context().trace_id:x}"
"""


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        yield Path(folder, "door.sock")


def test_a_unix_socket_is_private_and_replaces_only_a_dead_one(tmp_path, path):
    stage = project(tmp_path)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with served(stage, f"unix:{path}") as (_, client):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        second = stage.run("serve", f"grpc=unix:{path}")
        assert (second.returncode, "already in use" in second.stderr) == (7, True)
        assert call_tool(client.channel)(request("add", a=1)).result_json == "11"
    assert not path.exists()
    path.write_text("mine")
    assert (stage.run("serve", f"grpc=unix:{path}").returncode, path.read_text()) == (7, "mine")


@pytest.mark.parametrize(("name", "cause"), [("no/door.sock", "No such file"), ("x" * 200, "too long")])
def test_a_socket_that_cannot_be_made_fails_with_the_cause(stage, name, cause):
    (line,) = stage.run("serve", f"grpc=unix:{name}").stderr.splitlines()
    assert cause in line


def test_a_taken_port_fails_clearly(stage, server):
    second = stage.run("serve", f"grpc={server.addresses['grpc']}")
    assert (second.returncode, len(second.stderr.splitlines())) == (7, 1)
    assert "already in use" in second.stderr


def test_a_call_imports_only_its_plugin_and_a_broken_one_is_reported_once(tmp_path):
    stage = project(tmp_path, local=BROKEN)
    with served(stage) as (server, client):
        assert call(client, "add", a=1) == 11
        client.channel.unary_unary("/manydoor.tools.demo.Tools/Leak")(b"", metadata=client.metadata)
        assert not (tmp_path / f"imported-by-{server.process.pid}").exists()
        assert client.list("tool") == client.list("tool") != []
        assert server.log.read_text().count("out of order") == 1


def test_an_unexpected_error_in_the_door_keeps_its_text_to_stderr(tmp_path):
    local = """
from manydoor import Plugin
from manydoor.skills import LocalLibrary

def page(*_):
    raise OSError("/private/place")

plugin, LocalLibrary.page = Plugin("local"), page

@plugin.tool
def load() -> None: ...
"""
    with served(project(tmp_path, local=local)) as (server, client):
        client.request("tool", "local_load", {})
        with pytest.raises(Failure, match=r"^The door raised OSError\. See stderr\.$") as caught:
            client.rpc("ListSkills")
        assert (caught.value.code, "/private/place" in server.log.read_text()) == ("internal", True)


def test_trace_context_and_the_rate_limit(tmp_path):
    with served(project(tmp_path, "access.calls_per_minute = 2", TRACED)) as (_, client):
        client.request("tool", "local_trace_id", {})  # Imports the plugin, which loads the SDK.
        client.metadata += (("traceparent", f"00-{'ab' * 16}-{'cd' * 8}-01"),)
        assert client.request("tool", "local_trace_id", {}).value == "ab" * 16
        with pytest.raises(Failure) as caught:
            client.list("tool")
    error, retry = caught.value.__cause__, RetryInfo()
    assert (caught.value.code, error.code()) == ("unavailable", grpc.StatusCode.RESOURCE_EXHAUSTED)
    assert rpc_status.from_call(error).details[1].Unpack(retry)
    assert 0 < retry.retry_delay.seconds <= 30


def test_draining_shows_in_health_and_answers_the_call_in_flight(tmp_path):
    with served(project(tmp_path, "limits.grace_seconds = 60")) as (server, client):
        watch = health_pb2_grpc.HealthStub(client.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        pending = call_tool(client.channel).future(request("wait", name="slow"), metadata=client.metadata)
        eventually((tmp_path / "slow.started").exists)
        server.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        host, port = server.addresses["grpc"].split(":")

        def closed():
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) != 0

        eventually(closed)
        (tmp_path / "slow.go").touch()
        assert json.loads(pending.result().result_json) == "slow"
        watch.cancel()
        assert server.process.wait(30) == 0


def test_a_hung_call_and_a_watch_do_not_hold_up_the_exit(tmp_path):
    with served(project(tmp_path, "limits.grace_seconds = 0.2")) as (server, client):
        watch = health_pb2_grpc.HealthStub(client.channel).Watch(health_pb2.HealthCheckRequest())
        next(watch)
        pending = call_tool(client.channel).future(request("wait", name="hung"), metadata=client.metadata)
        eventually((tmp_path / "hung.started").exists)
        server.process.terminate()
        assert "shutting down" in pending.exception().details()
        assert server.process.wait(30) == 0
        assert len(server.log.read_text().splitlines()) == 1


def test_stopping_under_load_answers_every_call_that_ran(tmp_path):
    numbers, answered = itertools.count(), []

    def work(client):
        try:
            while len(answered) < 50_000:
                answered.append(call(client, "record", n=next(numbers)))
        except Failure as failure:
            return failure.code

    with served(project(tmp_path)) as (server, client), ThreadPoolExecutor(16) as pool:
        endings = pool.map(work, [client] * 16)
        eventually(lambda: len(answered) > 100)
        server.process.terminate()
        assert set(endings) == {"unavailable"}
        assert server.process.wait(30) == 0
    assert sorted(answered) == sorted(map(int, (tmp_path / "ran").read_text().split()))
