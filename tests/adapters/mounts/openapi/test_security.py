"""Which credentials are sent, where to, and that none comes back."""

import json
from base64 import b64encode

import pytest

from manydoor import Caller, Channel
from manydoor.doors import GivenCredentials
from tests.adapters.mounts.openapi.apis import document, info, operation, parameter, specs
from tests.adapters.mounts.projects import project, refusal

SECRET = "made/up+4a9z=1"
SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "oauth": {"type": "oauth2", "flows": {}},
    "inHeader": {"type": "apiKey", "in": "header", "name": "X-Pet"},
    "inQuery": {"type": "apiKey", "in": "query", "name": "pet"},
    "inCookie": {"type": "apiKey", "in": "cookie", "name": "pet"},
    "certificate": {"type": "mutualTLS"},
}
ALL_PLACES = "".join(
    f"security.{name} = '{SECRET}'\n" for name in ("bearer", "inHeader", "inQuery", "inCookie")
)


def secured(*parameters, **more):
    item = {method: operation(*parameters, name=method) for method in ("get", "post")}
    return document({"/p": item}, components={"securitySchemes": SCHEMES}, **more)


def sent(seen):
    """The credentials in a request."""
    found = {name: seen.headers.get(name) for name in ("authorization", "x-pet", "cookie")}
    return {
        name: value for name, value in (found | {"query": seen.target.partition("?")[2]}).items() if value
    }


def call_as(app, key):
    channel = Channel(Caller("bo"), credentials=GivenCredentials({"X-Key": key} if key else {}))
    return app.wait(app.gateway().request("tool", "pets_get", {}, channel)).value


@pytest.mark.parametrize(
    ("scheme", "secret", "expected"),
    [
        ("bearer", SECRET, {"authorization": f"Bearer {SECRET}"}),
        ("oauth", f"Bearer {SECRET}", {"authorization": f"Bearer {SECRET}"}),
        ("basic", f"bo:{SECRET}", {"authorization": "Basic " + b64encode(f"bo:{SECRET}".encode()).decode()}),
        ("inHeader", SECRET, {"x-pet": SECRET}),
        ("inQuery", SECRET, {"query": "pet=made%2Fup%2B4a9z%3D1"}),
        ("inCookie", SECRET, {"cookie": f"pet={SECRET}"}),
    ],
)
def test_each_scheme_is_sent_and_redacted(mounted, server, monkeypatch, scheme, secret, expected):
    monkeypatch.setenv("PETS", secret)
    app = mounted(secured(security=[{scheme: []}]), f"security.{scheme} = '${{PETS}}'")
    [value] = expected.values()
    bare = value.split()[-1].removeprefix("pet=")
    server.will(200, f"saw {bare} and {SECRET}".encode())
    server.will(403, f"saw {bare} and {SECRET}".encode())
    assert app.call("pets_get") == "saw [redacted] and [redacted]"
    assert "saw [redacted] and [redacted]" in refusal("permission_denied", app.call, "pets_get")
    assert sent(server.seen[0]) == expected


def test_a_header_is_a_secret_if_the_document_says_so(mounted, server):
    server.will(200, f"saw {SECRET}".encode())
    assert mounted(secured(), f"headers.X-Pet = '{SECRET}'").call("pets_get") == "saw [redacted]"


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ([], []),
        ([{"basic": []}], []),
        ([{}, {"inHeader": []}], ["x-pet"]),
        (
            [{"basic": [], "inHeader": []}, {"inQuery": [], "inCookie": []}, {"bearer": []}],
            ["cookie", "query"],
        ),
    ],
)
def test_an_operation_gets_only_the_secrets_that_it_takes(mounted, server, requirements, expected):
    source = secured(security=[{"bearer": []}])
    source["paths"]["/p"]["get"]["security"] = requirements
    mounted(source, ALL_PLACES).call("pets_get")
    assert list(sent(server.seen[0])) == expected


def test_a_refusal_names_the_scheme_to_set(mounted, server):
    server.will(401)
    app = mounted(secured(security=[{"oauth": []}]))
    assert "mounts.pets.security.oauth" in refusal("permission_denied", app.call, "pets_get")


def test_no_argument_replaces_a_secret(mounted, server):
    app = mounted(secured(parameter("pet"), parameter("filter", schema={"type": "object"})), ALL_PLACES)
    assert list(specs(app)["get"].input_schema["properties"]) == ["filter"]
    assert "sets pet itself" in refusal("invalid_argument", app.call, "pets_get", {"filter": {"pet": "mine"}})
    assert not server.seen


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("credentials.Authorization = 'Bearer {X-Key}'", {"authorization": "Bearer bos-own-key"}),
        ("credentials.bearer = '{X-Key}'", {"authorization": "Bearer bos-own-key"}),
        ("credentials.inQuery = '{X-Key}'", {"query": "pet=bos-own-key"}),
    ],
)
def test_a_callers_own_credential_replaces_the_mounts(mounted, server, table, expected):
    app = mounted(secured(security=[{"inHeader": []}, {"bearer": []}, {"inQuery": []}]), ALL_PLACES + table)
    server.will(200, b"saw bos-own-key")
    assert call_as(app, "bos-own-key") == "saw [redacted]"
    assert "X-Key" in refusal("permission_denied", call_as, app, None)
    assert list(map(sent, server.seen)) == [expected]


@pytest.mark.parametrize(
    ("user", "query", "table", "expected"),
    [
        ("service:its-word@", "", "credentials.bearer = '{X-Key}'", {"authorization": "Bearer bos-own-key"}),
        ("", "?pet=services&v=1", "credentials.inQuery = '{X-Key}'", {"query": "v=1&pet=bos-own-key"}),
        (
            "",
            "",
            "credentials.inCookie = '{X-Key}'\nheaders.Cookie = 'pet=services; v=1'",
            {"cookie": "v=1; pet=bos-own-key"},
        ),
    ],
)
def test_it_also_replaces_one_in_the_url_or_among_cookies(mounted, server, user, query, table, expected):
    call_as(mounted(secured(), table, url=server.url.replace("//", f"//{user}") + query), "bos-own-key")
    assert sent(server.seen[0]) == expected


@pytest.mark.parametrize("own", [f"security.bearer = '{SECRET}'", f"headers.X-Pet = '{SECRET}'"])
def test_a_credential_for_an_unknown_scheme_never_runs_as_the_mount(mounted, server, own):
    table = f"{own}\ncredentials.baerer = '{{X-Key}}'\n"
    assert "Did you mean bearer?" in refusal("unavailable", call_as, mounted(secured(), table), "made-up")
    assert not server.seen
    call_as(mounted(secured(), table + "headers.baerer = ''"), "bos-own-key")
    assert server.seen[0].headers["baerer"] == "bos-own-key"


def test_no_credential_follows_a_redirect(mounted, server, stranger):
    url = server.url.replace("//", "//bo:made-up-word@")
    app = mounted(secured(), ALL_PLACES + "redirect_hosts = ['127.0.0.*']", url=url)
    server.will(301, location="/moved", set_cookie="visit=1")
    server.will(302, location=f"{stranger.url}/file")
    stranger.will(200, b"the file")
    assert app.call("pets_get") == "the file"
    assert [len(sent(seen)) for seen in (*server.seen, *stranger.seen)] == [4, 0, 0]
    server.will(307, location="/moved")
    server.will(401)
    assert "after a redirect" in refusal("permission_denied", app.call, "pets_get")


def test_a_redirect_that_is_not_followed(mounted, server, stranger):
    app = mounted(secured())
    server.will(302, location=f"{stranger.url}/file")
    assert app.call("pets_get") == {"status": 302, "location": f"{stranger.url}/file"}
    server.will(303, location="/p/7")
    assert app.call("pets_post") == {"status": 303, "location": f"{server.url}/p/7"}
    server.will(307, location="/elsewhere")
    assert "/elsewhere" in refusal("failed", app.call, "pets_post")
    assert (len(server.seen), stranger.seen) == (3, [])
    for _ in range(6):
        server.will(302, location="/again")
    assert app.call("pets_get")["status"] == 302


@pytest.mark.parametrize("table", [ALL_PLACES, "headers.X-Pet = 'x'", "credentials.X-Pet = '{X-Key}'"])
def test_a_host_that_only_the_document_names_gets_no_credential(mounted, stranger, table):
    app = mounted(secured(servers=[{"url": stranger.url}]), table, url=None)
    assert "set mounts.pets.url" in refusal("unavailable", app.call, "pets_get")
    assert not stranger.seen


def test_with_no_credential_the_documents_server_will_do(mounted, server):
    variables = {"port": {"default": server.server_port}}
    app = mounted(secured(servers=[{"url": "http://127.0.0.1:{port}/v9/", "variables": variables}]), url=None)
    app.call("pets_get")
    assert server.seen[0].target == "/v9/p"


@pytest.mark.parametrize("scheme", ["http:", ""])
def test_an_operations_own_server_must_be_in_the_table(mounted, server, stranger, scheme):
    own = scheme + stranger.url.removeprefix("http:")
    source = secured(servers=[{"url": "/"}])
    source["paths"]["/p"]["post"]["servers"] = [{"url": own}]
    app = mounted(source, ALL_PLACES)
    assert list(specs(app)) == ["get"]
    assert "mounts.pets.servers" in info(app).problems[0]
    mounted(source, ALL_PLACES + f"servers.'{own}' = '{stranger.url}/up'").call("pets_post")
    assert [(seen.target[:5], len(sent(seen))) for seen in stranger.seen] == [("/up/p", 4)]


def test_only_the_apis_own_host_is_sent_headers_for_a_document(tmp_path, opened, server, stranger):
    for host in (server, stranger):
        host.will(200, json.dumps(secured()).encode())
        table = f"openapi = '{host.url}/doc'\nurl = '{server.url}'\nheaders.X-Pet = '{SECRET}'"
        assert len(specs(opened(project(tmp_path, f"[mounts.pets]\n{table}")))) == 2
    assert list(map(sent, (*server.seen, *stranger.seen))) == [{"x-pet": SECRET}, {}]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("security.baerer = 'x'", "Did you mean bearer?"),
        ("security.certificate = 'x'", "not supported"),
        ("credentials.certificate = '{X-Key}'", "not supported"),
        ("security.bearer = '${PETS_UNSET}'", "PETS_UNSET"),
    ],
)
def test_a_wrong_scheme_stops_the_mount(mounted, table, expected):
    assert expected in refusal("unavailable", mounted(secured(), table).call, "pets_get")
