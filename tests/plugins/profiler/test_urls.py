"""Credentials in a URL stay off the disk, wherever the app repeats them. Ids and slugs stay."""

import subprocess
import sys

import pytest
from django.core.signing import TimestampSigner
from hypothesis import given, settings
from hypothesis import strategies as st
from itsdangerous import URLSafeTimedSerializer

from manydoor import Redactor
from manydoor_profiler._privacy.urls import UrlSecrets

KEY, OTHER_KEY, UUID = "k7-41-q9zr2mx8", "w3vn8c1t5hq0", "0b1f7a52-3c1e-4d0a-9d57-2f6c8e4b7a10"

WORK = f"""
import asyncio, logging, socket, urllib.request, httpx
import manydoor_profiler

def ping(ping_key, slug):
    logging.getLogger("shop").warning("ping %s for %s; see /ping/{OTHER_KEY}/c4.", ping_key, slug)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
            opener.open(f"http://127.0.0.1:{{closed.getsockname()[1]}}/relay/{{ping_key}}")
        except OSError:
            pass
    raise LookupError(ping_key)

def leave(referer):
    logging.getLogger("shop").warning("came with %s", referer.split("/")[-2])
    return "/login?next=%2Fping%2F{OTHER_KEY}%2Fc4"

def visit(client):
    return [
        client.get("/ping/{KEY}/c3"),
        client.get("/ping/{KEY}/c3/no/such/page"),
        client.get("/checks/{UUID}/my-nightly-job", headers={{"Referer": "http://localhost/ping/{KEY}/c3"}}),
        client.get("/otp/4821"),
    ]
"""
APPS = {
    "flask": """
import flask
app = flask.Flask("shop")
app.get("/ping/<ping_key>/<slug>")(ping)
app.add_url_rule("/checks/<code>/<slug>", "a", lambda **_: flask.redirect(leave(flask.request.referrer)))
app.add_url_rule("/otp/<otp>", "b", lambda otp: "")
app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)
visit(httpx.Client(transport=httpx.WSGITransport(app), base_url="http://localhost"))
""",
    "django": """
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import include, path, re_path
middleware = ["manydoor_profiler.DjangoMiddleware"]
settings.configure(DEBUG=True, ROOT_URLCONF="__main__", SECRET_KEY="x", MIDDLEWARE=middleware)
urlpatterns = [
    path("ping/", include([re_path(r"^(?P<ping_key>[\\w-]+)/(?P<slug>\\w+)$", lambda _, **k: ping(**k))])),
    path("checks/<uuid:code>/<slug>", lambda r, **_: HttpResponseRedirect(leave(r.headers["Referer"]))),
    path("otp/<int:otp>", lambda request, otp: HttpResponse()),
]
visit(httpx.Client(transport=httpx.WSGITransport(get_wsgi_application()), base_url="http://localhost"))
""",
    "fastapi": """
import fastapi
app, router = fastapi.FastAPI(), fastapi.APIRouter()
app.add_middleware(manydoor_profiler.AsgiMiddleware)
router.get("/{ping_key}/{slug}")(ping)
app.include_router(router, prefix="/ping")
app.get("/otp/{otp}")(lambda otp: "")

@app.get("/checks/{code}/{slug}")
def check(request: fastapi.Request):
    return fastapi.responses.RedirectResponse(leave(request.headers["Referer"]))

async def main():
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    for request in visit(httpx.AsyncClient(transport=transport, base_url="http://localhost")):
        await request
asyncio.run(main())
""",
}


@pytest.mark.parametrize("framework", APPS)
def test_a_key_in_a_path_is_stored_nowhere(project, tools, framework):
    command = [sys.executable, "-c", WORK + APPS[framework]]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    otp, check, missing, ping = tools("list")["profiles"]
    assert ping["url"] == "/ping/[redacted]/c3"
    assert missing["url"] == "/ping/[redacted]/c3/no/such/page"
    assert check["url"] == f"/checks/{UUID}/my-nightly-job"
    assert otp["url"] == "/otp/[redacted]"
    findings = tools("get", id=ping["id"])["findings"]
    assert findings["exception"]["message"] == "[redacted]"
    assert findings["failed_calls"][0]["text"].endswith("/relay/[redacted]")
    assert findings["warnings"][-1]["text"] == "ping [redacted] for c3; see /ping/[redacted]/c4."
    response = tools("get", id=check["id"], collector="response")["detail"]
    assert response["headers"]["location"] == "/login?next=/ping/[redacted]/c4"
    stored = b"".join(file.read_bytes() for file in project.glob(".manydoor/profiler/*"))
    assert [secret for secret in (KEY[-8:], OTHER_KEY) if secret.encode() in stored] == []
    assert tools("list", url=ping["url"])["profiles"] == [missing, ping]
    assert "[redacted]" in tools("list", url=f"/ping/{KEY}/c3")["note"]


@pytest.fixture(scope="module")
def urls():
    urls = UrlSecrets(Redactor())
    urls.learn_routes(
        ["/ping/<slug:ping_key>/<slug>", "/accounts/<token>", "/<token>", "/b/{signature}.{fmt}"]
    )
    return urls


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("token", "abc", True),
        ("ping_key", "p" * 22, True),
        ("badge_key", UUID, True),
        ("signed_username", "ann", True),
        ("activationCode", "482113", True),
        ("token", "set-password", False),
        ("key", "created_at", False),
        ("issue_key", "SHOP-12345", False),
        ("code", UUID, False),
        ("slug", "w3vn8c1t5hq0", False),
    ],
)
def test_a_parameter_is_judged_by_its_name_and_value(urls, name, value, is_secret):
    assert urls.is_secret_parameter(name, value) is is_secret


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("/r/MQ/{}/", "cxk2ab-0f3a9c1d5e7b2468ace013579bdf2468"),
        ("https://shop.example/reset-password/{}", "Zq8xK2mV7nB4cT1w"),
        ("/password/reset/{}", UUID),
        (f"/check_token/{UUID[:30]}/{{}}/", "Zq8xK2mV7nB4cT1w"),
        ("/b/{}.svg", "x8Kq2mVn"),
        ("sent (/accounts/{}).", "w3vn8c1t5hq0"),
    ],
)
def test_a_token_in_a_path_is_hidden(urls, template, secret):
    assert urls.mask_paths(template.format(secret)) == template.format("[redacted]")


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text("abcXYZ019.@", min_size=1, max_size=20))
def test_a_signed_value_is_hidden_in_any_path(urls, value):
    signer = TimestampSigner(key="for-this-test", fallback_keys=[])
    for token in (signer.sign(value), signer.sign_object(value), URLSafeTimedSerializer("k").dumps(value)):
        assert urls.mask_paths(f"/go/{token}/") == "/go/[redacted]/"


@pytest.mark.parametrize(
    "path",
    [
        f"/ping/{UUID}/fail",
        f"/orders/confirm/{UUID}",
        "/accounts/login",
        "/accounts/1048576",
        "/reset/MQ/set-password/",
        "/blog/password-tips/how-to-choose-one-in-2026",
        "/commit/0f3a9c1d5e7b2468ace013579bdf24680f3a9c1d",
        "/static/app.0f3a9c1d5e7b.js",
        "/docs/shop.TemporaryOrderUploadHandler",
        "/srv/shop/password_reset/confirmation_views.py:12",
    ],
)
def test_ids_and_slugs_stay(urls, path):
    assert urls.mask_paths(path) == path


def test_a_query_is_decoded_and_loses_only_credentials(urls):
    query = "q=caf%C3%A9+au+lait&pass%77ord=a%26b+c&code=4821&X-Amz-Signature=y&flag&state=draft&code=DE"
    hidden = set()
    assert urls.mask_url("/", query, hidden.add) == (
        "/?q=café au lait&password=[redacted]&code=[redacted]&X-Amz-Signature=[redacted]&flag"
        "&state=draft&code=DE"
    )
    assert hidden == {"a&b c", "a%26b+c", "4821", "y"}
    assert urls.mask_url("/", "", hidden.add) == "/"
    nested = urls.mask_url("/login", "next=%2Ffile%3Fpage%3D2%26sig%3Dabc", hidden.add)
    assert nested == "/login?next=/file?page=2&sig=[redacted]"


def test_a_path_that_was_kept_is_masked_every_time_once_its_route_is_known():
    urls, path = UrlSecrets(Redactor()), f"/ping/{KEY}/c3"
    assert urls.mask_paths(path) == path
    urls.learn_routes(["/ping/<ping_key>/<slug>"])
    for _ in range(2):
        hidden = set()
        assert urls.mask_paths(path, hidden.add) == "/ping/[redacted]/c3"
        assert hidden == {KEY}
