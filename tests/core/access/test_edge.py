"""The Host and Origin rules of `manydoor.http.Edge`, on requests that are handed to it directly."""

import asyncio

import pytest
from starlette.responses import PlainTextResponse

from manydoor._model.config import Access
from manydoor.http import Edge

PASSED = 204
LOOPBACK = ("host", "localhost")


def make_edge(own_host="127.0.0.2", on_drain=None, **access):
    return Edge(PlainTextResponse("", PASSED), Access(**access), own_host=own_host, on_drain=on_drain)


def status(edge, *headers, path="/", method="POST"):
    sent = []

    async def send(message):
        sent.append(message)

    raw_headers = [(name.encode(), value.encode()) for name, value in headers]
    asyncio.run(edge({"type": "http", "method": method, "path": path, "headers": raw_headers}, None, send))
    return sent[0]["status"]


@pytest.mark.parametrize(
    "host",
    [
        "localhost",
        "LocalHost:80",
        "127.0.0.1:9",
        "[::1]",
        "[::1]:9",
        "127.0.0.2:9",
        "a.example:9",
        "b.example:1",
    ],
)
def test_loopback_the_doors_own_name_and_listed_hosts_pass(host):
    assert status(make_edge(hosts=["A.example", "b.example:1"]), ("host", host)) == PASSED


@pytest.mark.parametrize(
    "host",
    ["", "c.example", "localhost.example", "x.a.example", "localhost:1.example", "b.example:2", "127.0.0.3"],
)
def test_any_other_host_is_refused(host):
    assert status(make_edge(hosts=["a.example", "b.example:1"]), ("host", host)) == 421


def test_there_must_be_exactly_one_host():
    assert status(make_edge()) == 421
    assert status(make_edge(), LOOPBACK, LOOPBACK) == 421


def test_a_door_that_cannot_know_its_names_checks_the_host_only_against_a_list():
    assert status(make_edge(own_host=None), ("host", "c.example")) == PASSED
    assert status(make_edge(own_host=None, hosts=["a.example"]), ("host", "c.example")) == 421


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://localhost:3000", PASSED),
        ("https://[::1]", PASSED),
        ("http://127.0.0.2:9", PASSED),
        ("https://app.example", PASSED),
        ("HTTPS://App.Example", PASSED),
        ("moz-extension://0a1b", PASSED),
        ("http://app.example", 403),
        ("https://app.example:8443", 403),
        ("https://app.example.test", 403),
        ("http://localhost.example", 403),
        ("https://a.example", 403),
        ("chrome-extension://0a1b", 403),
        ("null", 403),
    ],
)
@pytest.mark.parametrize("hosts", [[], ["a.example"]])
def test_origins(origin, expected, hosts):
    edge = make_edge(hosts=hosts, origins=["https://app.example/", "moz-extension://*", "https://*"])
    assert status(edge, LOOPBACK, ("origin", origin)) == expected


def test_the_origin_is_checked_on_every_door_and_there_may_be_only_one():
    assert status(make_edge(own_host=None), ("origin", "https://c.example")) == 403
    assert (
        status(make_edge(), LOOPBACK, ("origin", "http://localhost"), ("origin", "http://localhost")) == 403
    )


def test_health_ignores_the_host_and_draining_fails_only_readiness():
    drains = []
    edge = make_edge(on_drain=lambda: drains.append("began"))
    probe = ("host", "pod.example")
    assert status(edge, probe, path="/readyz") == 200
    edge.begin_draining()
    assert drains == ["began"]
    assert status(edge, probe, path="/readyz") == 503
    assert status(edge, probe, path="/healthz") == 200
    assert status(edge, LOOPBACK) == PASSED


@pytest.mark.parametrize(
    ("origin", "expected"),
    [("moz-extension://5f1e", 200), ("https://app.example:8443", 200), ("http://localhost", 400)],
)
def test_every_named_origin_passes_its_preflight(origin, expected):
    edge = make_edge(origins=["moz-extension://*", "https://app.example:*"])
    headers = [LOOPBACK, ("origin", origin), ("access-control-request-method", "POST")]
    assert status(edge, *headers, method="OPTIONS") == expected
