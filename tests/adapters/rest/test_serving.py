"""The door on a Unix socket, under `--workers`, and in a trace."""

import json
import sys

import httpx
import pytest

import manydoor
from manydoor import Channel
from manydoor.testing import Stage
from tests.operating.test_spans import PLUGIN, SDK

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

TRACE = "0af7651916cd43dd8448eb211c80319c"


def test_a_unix_socket_needs_no_token_and_a_call_joins_its_callers_trace(tmp_path):
    (tmp_path / "desk.py").write_text(PLUGIN)
    (tmp_path / "sitecustomize.py").write_text(SDK)
    (tmp_path / "manydoor.toml").write_text('load = ["desk.py"]')
    channel = Channel(trace={"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"})
    with (
        Stage(tmp_path, {"PYTHONPATH": str(tmp_path)}).serve("rest=unix:door"),
        manydoor.connect(f"unix:{tmp_path}/door", token="") as client,
    ):
        assert client.wait(client.gateway().request("tool", "desk_fine", {}, channel)).value == 1
    span = json.loads((tmp_path / "spans").read_text())
    assert span["context"]["trace_id"] == f"0x{TRACE}"
    assert span["attributes"]["http.route"] == "/v1/tools/{name}"


def test_the_workers_of_a_replica_take_a_retry(stage, web):
    retry = web.post("/v1/tools/guarded_prune", headers={"manydoor-ask": "true"}).json()["retry"]
    headers = {**web.headers, "manydoor-retry": retry, "manydoor-answers": '{"manydoor.approve": true}'}
    with stage.serve("rest=127.0.0.1:0", "--workers", "2") as replica:
        url = f"http://{replica.addresses['rest']}/v1/tools/guarded_prune"
        assert httpx.post(url, headers=headers, trust_env=False, timeout=60).json() == {"result": "pruned"}
