import json
import socket
import textwrap
from operator import itemgetter

import pytest

from manydoor import Failure
from manydoor_grpc.testing import connect as grpc_client
from manydoor_mcp.testing import stdio as mcp_client
from tests.operating.wire import BOTH, DOORS, Refused, Wire, call, stage_in

pytestmark = pytest.mark.slow

# What `opentelemetry-instrument` does, with exporters that write to files.
SDK = """
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider, export as meters
    from opentelemetry.sdk.trace import TracerProvider, export as spans
    import time

    class Distant(spans.ConsoleSpanExporter):
        def export(self, batch):
            time.sleep(0.5)
            return super().export(batch)

    def line(item):
        return item.to_json(indent=None) + "\\n"

    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(spans.BatchSpanProcessor(Distant(out=open("spans", "a"), formatter=line)))
    exporter = meters.ConsoleMetricExporter(out=open("metrics", "a"), formatter=line)
    metrics.set_meter_provider(MeterProvider([meters.PeriodicExportingMetricReader(exporter)]))
"""


def over_stdio(server, name, **meta):
    meta |= {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "_meta": meta}}
    server.process.stdin.write(json.dumps(message).encode() + b"\n")
    server.process.stdin.flush()
    return json.loads(server.process.stdout.readline())["result"]


def test_doors_share_state_keep_their_own_policy_and_log_json(tmp_path):
    stage = stage_in(tmp_path, '[doors.grpc]\ndeny = ["desk_pid"]\n[doors.mcp-http]\ndeny = ["desk_who"]')
    with stage.serve("mcp", *BOTH, "--log-format", "json") as server:
        assert [call(server, door, "ticket") for door in DOORS] == [1, 2]
        assert over_stdio(server, "desk_ticket")["structuredContent"] == {"result": 3}
        for door, allowed, denied in (("grpc", "who", "pid"), ("mcp-http", "pid", "who")):
            assert call(server, door, allowed)
            with pytest.raises(Refused, match=rf"PERMISSION_DENIED.*\[doors.{door}\]"):
                call(server, door, denied)
        with pytest.raises(Refused, match="INTERNAL"):
            call(server, "grpc", "crash")
        server.process.stdin.close()
        assert server.process.wait(30) == 0
        records = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert [one["level"] for one in records] == ["INFO", "INFO", "ERROR"]
    assert records[-1]["message"].endswith("first line\nsecond line")


def test_skill_reads_are_audited_on_every_door(tmp_path):
    stage = stage_in(tmp_path, 'audit = "audit.jsonl"')
    with grpc_client(stage) as door, pytest.raises(Failure):
        door.rpc("ReadSkill", name="desk-tools", path="none.md")
    with mcp_client(stage) as door:
        door.send("read_resource", "skill://desk-tools/SKILL.md")
        door.send("call_tool", "skills_read", {"name": "desk-tools"})
    lines = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert list(map(itemgetter("caller", "door", "kind", "capability", "outcome", "arguments"), lines)) == [
        ("token", "grpc", "skill", "desk-tools", "not_found", {"path": "none.md"}),
        ("local", "mcp", "skill", "skill://desk-tools/SKILL.md", "ok", {}),
        ("local", "mcp", "skill", "desk-tools", "ok", {}),
        ("local", "mcp", "tool", "skills_read", "ok", {"name": "desk-tools"}),
    ]


@pytest.mark.parametrize(("blocked", "free"), [DOORS, DOORS[::-1]])
def test_if_one_door_cannot_start_none_stays_up(tmp_path, blocked, free):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        done = stage_in(tmp_path).run("serve", f"{free}=unix:door", f"{blocked}={holder.getsockname()[1]}")
    assert done.returncode == 7
    assert f"The door {blocked} cannot be served" in done.stderr
    assert "already in use" in done.stderr
    assert "listening" not in done.stderr
    assert not (tmp_path / "door").exists()


def test_each_door_continues_its_callers_trace_and_times_the_call(tmp_path):
    (tmp_path / "sdk").mkdir()
    (tmp_path / "sdk/sitecustomize.py").write_text(textwrap.dedent(SDK))
    stage = stage_in(tmp_path, PYTHONPATH=str(tmp_path / "sdk"))
    traces = {door: f"{number:032x}" for number, door in enumerate([*DOORS, "mcp", "cli"], 1)}
    parents = {door: f"00-{trace}-00000000000000aa-01" for door, trace in traces.items()}
    with stage.serve("mcp", *BOTH) as server:
        for door in DOORS:
            with Wire(door, server.addresses[door], server.token, traceparent=parents[door]) as wire:
                wire.call("pid")
        over_stdio(server, "desk_pid", traceparent=parents["mcp"])
    stage.run("tools", "call", "desk_pid", env=stage.env | {"TRACEPARENT": parents["cli"]})

    spans = [json.loads(line) for line in (tmp_path / "spans").read_text().splitlines()]
    found = [(one["attributes"].get("manydoor.door"), one["context"]["trace_id"][2:]) for one in spans]
    assert found == list(traces.items())
    assert {(one["name"], one["parent_id"]) for one in spans} == {("tool desk_pid", "0x00000000000000aa")}
    counts = {
        (metric["name"], point["attributes"]["manydoor.door"]): point["count"]
        for line in (tmp_path / "metrics").read_text().splitlines()
        for scope in json.loads(line)["resource_metrics"][0]["scope_metrics"]
        for metric in scope["metrics"]
        for point in metric["data"]["data_points"]
    }
    assert counts == {("manydoor.call.duration", door): 1 for door in traces}
