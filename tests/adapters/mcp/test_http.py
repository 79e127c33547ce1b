"""What is particular to the `mcp-http` door and its ASGI app."""

import asyncio
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import FastAPI

from manydoor import App
from manydoor_mcp import _response
from manydoor_mcp.http import asgi
from tests.adapters.mcp.wire import FORMS, HELLO, call, cancel, error_code, legacy, modern, value
from tests.core.access.credentials import Signer
from tests.waiting import eventually

KEY = ec.generate_private_key(ec.SECP256R1())
ACCEPT = {"accept": "application/json, text/event-stream"}
CONFIG = f"""
[limits]
message_bytes = 100_000
[access]
hosts = ["tools.example"]
origins = ["https://app.example"]
jwt = {{ issuer = "https://id.example", audience = "tools", jwks = "keys.json" }}
tokens.ann = {{ sha256 = "{sha256(b"ann-token").hexdigest()}", allow = ["demo_whoami", "demo_purge"] }}
"""
ANN = {"authorization": "Bearer ann-token"}


def request(message, headers=None):
    """The arguments of a POST, with the headers that the message's era asks for."""
    params, routing = message.get("params", {}), {"mcp-protocol-version": "2025-11-25"}
    if "_meta" in params:
        routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": message["method"]}
        routing |= {"mcp-name": params["name"]} if "name" in params else {}
    return {"json": message, "headers": ACCEPT | routing | (headers or {})}


def post(web, message, headers=None):
    return web.post("/mcp", **request(message, headers))


def last(response):
    return json.loads(response.text.rpartition("data: ")[2])


@contextmanager
def serving(stage, *words, scheme="http", **options):
    with stage.serve("mcp-http=127.0.0.1:0", *words) as server:
        url, headers = (
            f"{scheme}://{server.addresses['mcp-http']}",
            {"authorization": f"Bearer {server.token}"},
        )
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60, **options) as web:
            web.server = server
            yield web


@pytest.fixture(scope="module")
def guarded(make_stage):
    stage = make_stage(CONFIG)
    (stage.project / "keys.json").write_text(Signer(key=KEY).jwks())
    return stage


@pytest.fixture(scope="module")
def web(guarded):
    with serving(guarded) as web:
        yield web


@pytest.fixture(scope="module")
def replica(guarded):
    with serving(guarded, "--behind-proxy") as web:
        yield web


@pytest.mark.parametrize("era", [modern, legacy])
def test_a_decimal_is_never_rounded_in_silence(web, era):
    def send(literal):
        message = era("tools/call", name="demo_exact", arguments={"amount": "NUMBER"})
        headers = request(message)["headers"] | {"content-type": "application/json"}
        return last(
            web.post("/mcp", content=json.dumps(message).replace('"NUMBER"', literal), headers=headers)
        )

    assert error_code(send("1.000000000000000001")) == "invalid_argument"
    assert value(send('"1.000000000000000001"')) == "1.000000000000000001"
    assert value(send("1.25")) == "1.25"


def test_probes_need_no_token_and_any_host(web):
    for path in ("/healthz", "/readyz"):
        assert web.get(path, headers={"authorization": "", "host": "10.0.0.7:8000"}).text == "ok\n"


@pytest.mark.parametrize(
    "start",
    [b"GET /", b"GET / HTTP/1.1\r\nx: ", b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx: "],
)
def test_a_head_or_trailer_with_no_end_is_cut_off(web, start):
    with socket.create_connection((web.base_url.host, web.base_url.port), timeout=30) as raw:
        raw.sendall(start)
        with pytest.raises(ConnectionError):
            raw.sendall(b"a" * 32_000_000)


def test_the_bound_on_a_head_counts_no_body_and_no_earlier_request(web):
    for _ in range(3):
        assert (
            value(post(web, call("whoami", meta={"x": "a" * 90_000}), {"x": "a" * 30_000}).json()) == "token"
        )


def test_a_refusal_leads_to_the_identity_provider_whose_token_works(web):
    refused = post(web, call("whoami"), {"authorization": "Bearer wrong"})
    assert (refused.status_code, refused.json()["error"]["data"]["code"]) == (401, "permission_denied")
    url = refused.headers["www-authenticate"].partition('resource_metadata="')[2].rstrip('"')
    metadata = web.get(url, headers={"authorization": ""}).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (
        f"{web.base_url}/mcp",
        ["https://id.example"],
    )
    token = Signer(key=KEY).token(iss="https://id.example", aud="tools", sub="bo")
    assert value(post(web, call("whoami"), {"authorization": f"Bearer {token}"}).json()) == "sub:bo"


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({"host": "other.example"}, 421),
        ({"host": "tools.example:443"}, 200),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://app.example"}, 200),
        ({"origin": "http://localhost:5173"}, 200),
    ],
)
def test_host_and_origin(web, header, status):
    assert post(web, call("whoami"), header).status_code == status
    assert post(web, legacy("ping"), header).status_code == status


def test_a_listed_origin_passes_a_browsers_preflight(web):
    asking = {"origin": "https://app.example", "access-control-request-method": "POST", "authorization": ""}
    assert web.options("/mcp", headers=asking).headers["access-control-allow-origin"] == "https://app.example"


def test_a_caller_sees_only_its_own(web):
    tools = post(web, modern("tools/list"), ANN).json()["result"]["tools"]
    assert [tool["name"] for tool in tools] == ["demo_whoami", "demo_purge"]
    assert (
        post(web, modern("server/discover"), ANN).json()["result"]["instructions"]
        == "demo: Use it to try things."
    )
    assert value(post(web, call("whoami"), ANN).json()) == "ann"


def test_a_header_check_tells_a_refused_caller_nothing_of_a_tool_that_another_has_used(web):
    assert post(web, call("routed", region="eu")).json()["error"]["code"] == -32020
    assert error_code(post(web, call("routed", region="eu"), ANN).json()) == "permission_denied"
    assert value(post(web, call("routed", region="eu"), {"mcp-param-region": "eu"}).json()) == "eu"


def test_a_long_body_is_refused_whether_or_not_its_length_is_declared(web):
    long = request(call("echo", 4, value="x" * 2_000_000))
    chunks = iter([json.dumps(long["json"]).encode()])
    for refused in (web.post("/mcp", **long), web.post("/mcp", content=chunks, headers=long["headers"])):
        assert (refused.status_code, refused.json()["id"], refused.json()["error"]["data"]) == (
            413,
            4,
            {"code": "too_large"},
        )
    assert web.post("/mcp", content=b"{").json()["error"]["code"] == -32700


def test_a_question_put_by_one_replica_is_answered_at_another_by_the_same_caller_only(web, replica):
    def purge(where, headers, **retry):
        arguments = {"before": "2026-01-02", "ids": []}
        return post(
            where, modern("tools/call", 1, FORMS, name="demo_purge", arguments=arguments, **retry), headers
        ).json()

    asked = purge(web, ANN)["result"]
    yes = {key: {"action": "accept", "content": {"manydoor.approve": True}} for key in asked["inputRequests"]}
    retry = {"inputResponses": yes, "requestState": asked["requestState"]}
    assert purge(replica, {}, **retry)["error"]["code"] == -32602
    assert value(purge(replica, ANN, **retry)) == "2026-01-02 []"


def test_a_session_is_its_callers_and_no_replica_needs_it(web, replica):
    hello, whoami = legacy("initialize", **HELLO), legacy("tools/call", name="demo_whoami")
    session = {"mcp-session-id": post(web, hello).headers["mcp-session-id"]}
    assert post(web, whoami, session | ANN).status_code == 404
    for where, headers in [(web, session), (replica, session), (web, {"mcp-session-id": "another-replicas"})]:
        assert value(last(post(where, whoami, headers))) == "token"
    opened = post(replica, hello)
    assert "mcp-session-id" not in opened.headers
    assert last(opened)["result"]["capabilities"]["tools"] == {"listChanged": False}


def open_session(web):
    """The headers of a session whose calls need no transport."""
    session = {"mcp-session-id": post(web, legacy("initialize", **HELLO)).headers["mcp-session-id"]}
    post(web, legacy("notifications/initialized", None), session)
    post(web, legacy("ping"), session)
    return session


def test_a_sessions_calls_keep_its_owner_its_log_level_and_its_end(web):
    session = open_session(web)
    chatty, whoami = legacy("tools/call", name="demo_chatty"), legacy("tools/call", name="demo_whoami")
    said = post(web, chatty, session)
    assert ("watch out" in said.text, "fine print" in said.text, value(last(said))) == (True, False, "done")
    assert said.headers["mcp-session-id"] == session["mcp-session-id"]
    post(web, legacy("logging/setLevel", level="debug"), session)
    assert "fine print" in post(web, chatty, session).text
    assert post(web, whoami, session | ANN).status_code == 404
    assert web.delete("/mcp", headers=session | ANN).status_code == 404
    assert value(last(post(web, whoami, session))) == "token"
    assert web.delete("/mcp", headers=session).status_code == 200
    assert post(web, whoami, session).status_code == 404


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_only_its_owner_ends_a_call_in_a_session(web, ending):
    post(web, call("nap", seconds=0))  # A tool's first call loads it, and goes through the transport.
    session = open_session(web)
    nap = legacy("tools/call", 5, name="demo_nap", arguments={"seconds": 600, "tag": ending})
    with web.stream("POST", "/mcp", **request(nap, session)) as napping:
        eventually(lambda: f"started {ending}" in value(last(post(web, call("events")))))
        assert post(web, cancel(5), session | ANN).status_code == 404
        assert f"cancelled {ending}" not in value(last(post(web, call("events"))))
        if ending == "cancel":
            post(web, cancel(5), session)
        else:
            web.delete("/mcp", headers=session)
        napping.read()
    assert last(napping)["error"]["code"] == -32800


@pytest.mark.parametrize(
    ("headers", "params", "status"),
    [
        ({"accept": "application/json"}, {}, 406),
        ({"content-type": "text/plain"}, {}, 400),
        ({"mcp-name": "demo_add"}, {}, 400),
        ({"mcp-method": "tools/list"}, {}, 400),
        ({"mcp-protocol-version": "2099-01-01"}, {}, 400),
        ({}, {"meta": {"progressToken": []}}, 400),
        ({}, {"requestState": "forged"}, 200),
    ],
)
def test_a_call_of_a_loaded_tool_is_refused_as_the_sdk_refuses_it(web, headers, params, status):
    assert value(last(post(web, call("whoami")))) == "token"
    refused = post(web, modern("tools/call", name="demo_whoami", **params), headers)
    assert (refused.status_code, '"result"' in refused.text) == (status, False)


def test_a_silent_call_becomes_a_stream_of_pings(monkeypatch):
    monkeypatch.setattr(_response, "_PING_SECONDS", 0.001)

    async def call_slowly():
        sent = asyncio.Queue()
        response = _response.CallResponse(asyncio.Event().wait, sent.put, None, is_legacy=False)
        assert (b"content-type", b"text/event-stream") in (await sent.get())["headers"]
        assert (await sent.get())["body"] == b": ping\r\n\r\n"
        await response.finish(b"{}")
        *_, final = (sent.get_nowait() for _ in range(sent.qsize()))
        assert final == {"type": "http.response.body", "body": b"event: message\r\ndata: {}\r\n\r\n"}

    asyncio.run(call_slowly())


def test_without_a_session_hanging_up_cancels(replica):
    nap = legacy("tools/call", name="demo_nap", arguments={"seconds": 600, "tag": "left"})

    def wait_for(event):
        while event not in value(post(replica, call("events")).json()):
            pass

    with replica.stream("POST", "/mcp", **request(nap)):
        wait_for("started left")
    wait_for("cancelled left")


@pytest.mark.slow
def test_workers_share_the_key_of_questions_and_hold_no_session(make_stage):
    stage = make_stage()
    purge = partial(modern, "tools/call", 1, FORMS, name="demo_purge", arguments={"ids": []})
    with serving(stage, "--workers", "2", limits=httpx.Limits(max_keepalive_connections=0)) as web:
        assert "mcp-session-id" not in post(web, legacy("initialize", **HELLO)).headers
        state = post(web, purge()).json()["result"]["requestState"]
        for _ in range(20):
            assert post(web, purge(requestState=state)).json()["result"]["resultType"] == "input_required"


@pytest.mark.slow
def test_sigterm_loses_no_accepted_call_and_ends_the_waiting_streams(stage):
    listen = modern("subscriptions/listen", notifications={"toolsListChanged": True})
    with serving(stage) as web, ThreadPoolExecutor(20) as pool:
        session = {"mcp-session-id": post(web, legacy("initialize", **HELLO)).headers["mcp-session-id"]}
        naps = [
            call("nap", seconds=1.5, tag="new"),
            legacy("tools/call", name="demo_nap", arguments={"seconds": 1.5, "tag": "old"}),
        ]
        with (
            web.stream("GET", "/mcp", headers=ACCEPT | session) as old,
            web.stream("POST", "/mcp", **request(listen)) as new,
        ):
            replies = [pool.submit(post, web, naps[n % 2] | {"id": n}, session) for n in range(20)]
            while len(value(post(web, call("events")).json())) < 20:
                pass
            web.server.process.terminate()
            old.read()
            assert web.get("/readyz").status_code == 503
            assert b'"result"' in new.read()
        assert [value(last(reply.result())) for reply in replies] == ["new", "old"] * 10
        assert web.server.process.wait(30) == 0
        assert "Traceback" not in web.server.log.read_text()


@pytest.mark.slow
def test_mutual_tls_names_the_caller_whose_rate_is_limited(make_stage):
    stage = make_stage("[access]\ntls_cert = 'pem'\ntls_key = 'pem'\nclient_ca = 'pem'\ncalls_per_minute = 1")
    name, now, pem = x509.Name.from_rfc4514_string("CN=robot"), datetime.now(UTC), serialization.Encoding.PEM
    certificate = x509.CertificateBuilder(
        name, name, KEY.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    private = KEY.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := stage.project / "pem").write_bytes(
        certificate.sign(KEY, hashes.SHA256()).public_bytes(pem) + private
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(file)
    context.load_cert_chain(file)
    with serving(stage, scheme="https", verify=context) as web:
        assert value(post(web, call("whoami")).json()) == "cert:robot"
        limited = post(web, call("whoami"))
    assert limited.status_code == 429
    assert int(limited.headers["retry-after"]) > 0


@pytest.mark.slow
def test_mounted_in_fastapi_with_the_callers_trace(stage, monkeypatch):
    monkeypatch.setenv("MANYDOOR_TOKEN", "mounted")
    traces, site = [], FastAPI()
    parents = [f"00-{digit * 32}-{digit * 16}-01" for digit in "12"]

    async def visit():
        headers = {"authorization": "Bearer mounted", "traceparent": parents[0]}
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(site), base_url="http://site.example"
        ) as web:
            assert (await web.post("/agents/mcp", **request(call("whoami")))).status_code == 401
            for meta in ({}, {"traceparent": parents[1]}):
                reply = await web.post("/agents/mcp", **request(call("whoami", meta=meta), headers))
                assert value(reply.json()) == "token"

    with App(stage.project, installed=False) as app:
        gateway = type(app.gateway())
        real = gateway.request
        monkeypatch.setattr(gateway, "request", lambda *words: traces.append(words[-1].trace) or real(*words))
        site.mount("/agents", asgi(app))
        app.wait(visit())
    assert [trace["traceparent"] for trace in traces] == parents
