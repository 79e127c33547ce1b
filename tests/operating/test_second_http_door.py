"""The HTTP door of docs/writing-doors.md gets all of `manydoor.http`, with no help from the MCP door."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.operating.third_party import stage_with_doors
from tests.operating.wire import ran
from tests.waiting import eventually

pytestmark = pytest.mark.slow

WEB = "web=127.0.0.1:0"
SITE = "https://app.example"
CONFIG = f"""
limits.message_bytes = 1000

[access]
origins = ["{SITE}"]
calls_per_minute = 20
tokens.greedy = {{ env = "GREEDY" }}
"""


def client_of(server):
    url = f"http://{server.addresses['web']}"
    headers = {"authorization": f"Bearer {server.token}"}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    stage = stage_with_doors(tmp_path_factory.mktemp("web"), CONFIG, GREEDY="greedy-value")
    with stage.serve(WEB) as server, client_of(server) as client:
        yield client


def test_calls_and_their_failures(web):
    assert web.post("/desk_total", json={"size": 4}).json()["value"] == 6
    assert web.post("/desk_total", json={"size": "many"}).status_code == 400
    assert web.post("/desk_total", json=[4]).status_code == 400
    assert web.post("/desk_nothing", json={}).status_code == 404
    assert web.post("/desk_work", json={"job": "x" * 2000}).status_code == 413
    assert web.post("/desk_work", content=iter([b" " * 600] * 2)).status_code == 413


def test_a_wrong_token_gets_a_challenge_and_health_needs_none(web):
    wrong = {"authorization": "Bearer wrong"}
    refused = web.post("/desk_who", json={}, headers=wrong)
    assert refused.status_code == 401
    assert refused.headers["www-authenticate"] == 'Bearer realm="manydoor", error="invalid_token"'
    assert [web.get(path, headers=wrong).text for path in ("/healthz", "/readyz")] == ["ok\n", "ok\n"]


def test_the_rate_limit_says_when_to_retry(web):
    greedy = {"authorization": "Bearer greedy-value"}
    responses = (web.post("/desk_who", json={}, headers=greedy) for _ in range(100))
    limited = next(response for response in responses if response.status_code != 200)
    assert limited.status_code == 429
    assert int(limited.headers["retry-after"]) >= 1


def test_host_origin_and_cors(web):
    assert web.post("/desk_who", json={}, headers={"host": "other.example"}).status_code == 421
    assert web.post("/desk_who", json={}, headers={"origin": "https://other.example"}).status_code == 403
    preflight = web.options("/desk_who", headers={"origin": SITE, "access-control-request-method": "POST"})
    call = web.post("/desk_who", json={}, headers={"origin": SITE})
    for response in (preflight, call):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, SITE)
    assert "retry-after" in call.headers["access-control-expose-headers"]


def test_headers_that_never_end_are_cut_off(web):
    with socket.create_connection((web.base_url.host, web.base_url.port), timeout=30) as link:
        # One byte over the limit, so that the server has read it all by the time that it closes.
        link.sendall(b"GET /healthz HTTP/1.1\r\nlong: ".ljust(64 * 1024 + 1, b"x"))
        assert link.recv(100).startswith(b"HTTP/1.1 400")


def test_stopping_answers_the_call_in_flight(tmp_path):
    def refuses_new_work():
        try:
            return probe.get("/readyz").status_code == 503
        except httpx.TransportError:
            return True

    with (
        stage_with_doors(tmp_path, "limits.grace_seconds = 30").serve(WEB) as server,
        client_of(server) as web,
        client_of(server) as probe,
        ThreadPoolExecutor() as pool,
    ):
        call = pool.submit(web.post, "/desk_work", json={"job": "last", "until": "go"})
        eventually(lambda: ran(tmp_path))
        server.process.terminate()
        eventually(refuses_new_work)
        (tmp_path / "go").touch()
        assert call.result().json()["value"] == "last"
        assert server.process.wait(30) == 0
