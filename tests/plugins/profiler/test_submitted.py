"""Values from a request's body stay off the disk, also where the app repeats them under no name."""

import json
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import Redactor, load_config
from manydoor_profiler._privacy.submitted import Submitted

WORK = """
import asyncio, logging, sys, httpx
import manydoor_profiler

FORM = {"password": "letmein", "card": "4111111111111111", "about": "I'm é " + "long " * 900, "plan": "gold"}

def work(form):
    logging.getLogger("shop").warning("%s wants %s: %r %s", form["card"], form["plan"], form["about"], "x")
    int(form["password"])

def post(client):
    return [client.post("/", **how) for how in (
        {"data": FORM}, {"json": FORM}, {"data": FORM, "files": {"photo": b"\\xff"}})]
"""
APPS = {
    "flask": """
import flask
app = flask.Flask("shop")
app.post("/")(lambda: work(flask.request.form or flask.request.json))
app.wsgi_app = manydoor_profiler.WsgiMiddleware(app.wsgi_app)
post(httpx.Client(transport=httpx.WSGITransport(app), base_url="http://localhost"))
""",
    "django": """
import json
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path
middleware = ["manydoor_profiler.DjangoMiddleware"]
settings.configure(DEBUG=True, ROOT_URLCONF="__main__", SECRET_KEY="x", MIDDLEWARE=middleware)
urlpatterns = [path("", lambda request: work(request.POST or json.load(request)))]
post(httpx.Client(transport=httpx.WSGITransport(get_wsgi_application()), base_url="http://localhost"))
""",
    "fastapi": """
import fastapi
app = fastapi.FastAPI()
app.add_middleware(manydoor_profiler.AsgiMiddleware)

@app.post("/")
async def view(request: fastapi.Request):
    work(await request.form() or await request.json())

async def main():
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    await asyncio.gather(*post(httpx.AsyncClient(transport=transport, base_url="http://localhost")))
asyncio.run(main())
""",
}


@pytest.mark.parametrize("framework", APPS)
def test_what_a_message_repeats_of_a_body_is_not_kept(project, tools, framework):
    command = [sys.executable, "-c", WORK + APPS[framework]]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    profiles = tools("list")["profiles"]
    assert len(profiles) == 3
    for profile in profiles:
        findings = tools("get", id=profile["id"])["findings"]
        assert findings["exception"]["message"] == "invalid literal for int() with base 10: '[redacted]'"
        assert findings["warnings"][-1]["text"] == '[redacted] wants gold: "[redacted]" x'
    stored = b"".join(file.read_bytes() for file in project.glob(".manydoor/profiler/*"))
    assert [value for value in (b"letmein", b"411111", b"long long") if value in stored] == []


@pytest.fixture(scope="module")
def redactor(tmp_path_factory):
    return Redactor.for_project(load_config(tmp_path_factory.mktemp("project")))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(value=st.text(min_size=12), cut=st.integers(0, 40), noise=st.binary())
def test_any_value_is_removed_however_the_body_arrives(redactor, value, cut, noise):
    for body in (urlencode({"note": value}), json.dumps({"a": [{"note": value}]})):
        submitted = Submitted(redactor)
        submitted.feed(body.encode()[:cut])
        submitted.remove_from("")
        submitted.feed(body.encode()[cut:])
        assert submitted.remove_from(value) == "[redacted]"
    for start in (b"", b"--", b"[" * 500):
        submitted = Submitted(redactor)
        submitted.feed(start + noise)
        assert submitted.remove_from("plain") == "plain"


def repeat(redactor, body, value):
    submitted = Submitted(redactor)
    submitted.feed(json.dumps(body).encode())
    return submitted.remove_from(f"KeyError: '{value}'").removeprefix("KeyError: ").strip("'")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("field", "created_at"),
        ("anything", "created_at"),
        ("anything", "createdAt"),
        ("anything", "IN_PROGRESS"),
        ("anything", "international"),
        ("ordering", "-author__name,title"),
        ("sortBy", "author.name"),
        ("field_name", "address_line1"),
        ("timezone", "Europe/Atlantis"),
        ("content_type", "application/pdf"),
        ("order_id", 1048576),
        ("id", "0b1f7a52-3c1e-4d0a-9d57-2f6c8e4b7a10"),
        ("start_date", "2026-13-45"),
        ("name", "title"),
    ],
)
def test_identifiers_and_plain_words_stay_to_explain_a_failure(redactor, name, value):
    assert repeat(redactor, {name: value}, value) == str(value)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ({"password": "created_at"}, "created_at"),
        ({"credentials": {"first": "correct_horse"}}, "correct_horse"),
        ({"field": "password", "value": "correct_horse"}, "correct_horse"),
        ({"pin": "4821"}, "4821"),
        ({"username": "ann_lee"}, "ann_lee"),
        ({"created_by": "ann_lee"}, "ann_lee"),
        ({"firstName": "Ann"}, "Ann"),
        ({"name": "Ann"}, "Ann"),
        ({"patient": {"illness": "tuberculosis"}}, "tuberculosis"),
        ({"birth_date": "1990-04-01"}, "1990-04-01"),
        ({"national_id": 123456789}, "123456789"),
        ({"to": "ann.lee"}, "ann.lee"),
        ({"sort": "ann@example.com"}, "ann@example.com"),
        ({"id": "4111111111111111"}, "4111111111111111"),
        ({"anything": "Ann Lee-Smith"}, "Ann Lee-Smith"),
        ({"anything": "qzkxwvbnmtrplk"}, "qzkxwvbnmtrplk"),
    ],
)
def test_secret_and_personal_values_go(redactor, body, value):
    assert repeat(redactor, body, value) == "[redacted]"
