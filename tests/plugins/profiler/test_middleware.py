"""The WSGI and ASGI middlewares in this process, around apps written for one point each."""

import asyncio
import io
import logging
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from wsgiref.util import FileWrapper

import flask
import httpx
import httpx2
import pytest
import requests
from fastapi import BackgroundTasks, FastAPI
from fastapi.responses import JSONResponse
from sqlalchemy import NullPool, create_engine, text
from werkzeug.test import Client, create_environ

from manydoor_profiler import AsgiMiddleware, WsgiMiddleware, current

DOCS = Path(__file__).parents[3] / "docs"
HEADER = "X-Manydoor-Profile"
log = logging.getLogger("profiled")
log.setLevel(logging.INFO)


def connect():
    """Open a database in memory. With no pool, closing the connection closes the database."""
    return create_engine("sqlite://", poolclass=NullPool).connect()


def run(project, work, path="/", **options):
    """Make one request whose handler calls `work`."""

    def app(environ, start_response):
        work()
        start_response("200 OK", [])
        return [b"done"]

    response = Client(WsgiMiddleware(app, project=project, **options)).get(path, buffered=True)
    assert response.data == b"done"
    return response


def ask(app, *paths):
    async def main():
        transport = httpx.ASGITransport(app, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport, base_url="http://app") as client:
            return [await client.get(path) for path in paths][-1]

    return asyncio.run(main())


@pytest.fixture
def views(project):
    (project / "views.py").write_text("def broken():\n    return {}['missing']\n")
    return runpy.run_path(str(project / "views.py"))


@pytest.mark.parametrize("handler", [None, 500, Exception])
@pytest.mark.parametrize("outside", [False, True])
def test_flask_exception_is_recorded_however_it_is_answered(project, tools, views, outside, handler):
    app = flask.Flask("site")
    if outside:
        app = WsgiMiddleware(app, project=project)
    else:
        app.wsgi_app = WsgiMiddleware(app.wsgi_app, project=project)
    app.get("/")(views["broken"])
    if handler:
        app.errorhandler(handler)(lambda error: ("sorry", 500))
    response = Client(app).get("/", buffered=True)
    report = tools("get", id=response.headers[HEADER])
    assert (report["profile"]["status"], report["profile"]["app"]) == (500, "site")
    assert report["findings"]["exception"] == {
        "type": "KeyError",
        "message": "'missing'",
        "at": "views.py:2",
        "code": "return {}['missing']",
    }
    Client(app).get("/elsewhere", buffered=True)
    # A handled 404 is no failure, unless a handler of every exception has made a 500 of it.
    assert tools("get")["profile"].get("exception") == ("NotFound" if handler is Exception else None)


@pytest.mark.parametrize("handler", [None, Exception, KeyError])
@pytest.mark.parametrize("outside", [False, True])
def test_fastapi_exception_is_recorded_however_it_is_answered(project, tools, views, outside, handler):
    app = FastAPI()
    if outside:
        app = AsgiMiddleware(app, project=project)
    else:
        app.add_middleware(AsgiMiddleware, project=project)
    app.get("/")(views["broken"])
    if handler:
        app.exception_handler(handler)(lambda request, error: JSONResponse("sorry", 500))
    response = ask(app, "/", "/")
    listed = tools("list")["profiles"]
    assert [(profile["status"], profile["exception"]) for profile in listed] == [(500, "KeyError")] * 2
    findings = tools("get", id=response.headers[HEADER])["findings"]
    assert (findings["exception"]["at"], findings["handler"]) == ("views.py:2", "broken (views.py:1)")


@pytest.mark.parametrize("answered_by", ["middleware", "handler"])
def test_an_exception_is_seen_through_the_apps_own_middleware(project, tools, views, answered_by):
    app = FastAPI()
    app.get("/")(views["broken"])
    if answered_by == "handler":
        app.exception_handler(KeyError)(lambda request, error: JSONResponse("sorry", 500))

    @app.middleware("http")
    async def catch(request, call_next):
        try:
            return await call_next(request)
        except KeyError:
            return JSONResponse("sorry", 500)

    ask(AsgiMiddleware(app, project=project), "/")
    assert tools("get")["findings"]["exception"]["at"] == "views.py:2"


def test_a_background_task_that_fails_after_the_response_is_recorded(project, tools, views):
    app = FastAPI()

    @app.get("/")
    def later(tasks: BackgroundTasks):
        tasks.add_task(views["broken"])

    ask(AsgiMiddleware(app, project=project), "/")
    (profile,) = tools("list")["profiles"]
    assert (profile["status"], profile.get("exception")) == (200, None)
    assert tools("get", collector="background")["detail"]["exception"]["type"] == "KeyError"


def test_a_refused_response_body_is_not_kept(project, tools):
    app = FastAPI()
    app.get("/", response_model=list[int])(lambda: ["CANARY"])
    ask(AsgiMiddleware(app, project=project), "/")
    exception = tools("get", collector="exception")["detail"]
    assert exception["type"] == "ResponseValidationError"
    assert "valid integer" in exception["message"]
    assert "CANARY" not in str(exception)


def test_an_exception_reaches_the_server_and_its_cause_is_named(project, tools, views):
    def work():
        try:
            views["broken"]()
        except KeyError as error:
            raise ExceptionGroup("tasks", [RuntimeError("wrapped").with_traceback(None)]) from error

    with pytest.raises(ExceptionGroup):
        run(project, work)
    assert tools("get")["profile"]["exception"] == "RuntimeError"

    def chained():
        try:
            views["broken"]()
        except KeyError as error:
            raise RuntimeError("wrapped") from error

    with pytest.raises(RuntimeError):
        run(project, chained)
    assert tools("get")["findings"]["exception"]["caused_by"] == "KeyError: 'missing' (at views.py:2)"


def test_a_venv_inside_the_project_is_not_app_code(project, tools):
    library = project / ".venv/lib/python3.11/site-packages/library.py"
    library.parent.mkdir(parents=True)
    library.write_text("def ask(db, sql):\n    db.exec_driver_sql(sql)\n")
    (project / "views.py").write_text("def view(ask, db):\n    ask(db, 'SELECT 1')\n")
    view, ask = runpy.run_path(str(project / "views.py"))["view"], runpy.run_path(str(library))["ask"]
    with connect() as db:
        run(project, lambda: view(ask, db))
    assert tools("get")["findings"]["slowest_queries"][0]["site"] == "views.py:2"


def test_values_that_a_database_error_quotes_are_hidden_where_the_app_logs_them(project, tools, caplog):
    def work():
        with connect() as db:
            try:
                db.execute(text("SELECT json_extract('{}', :path)"), {"path": "CANARY"})
            except Exception as error:
                log.error("%s", error.orig)
                log.exception("again: %r", error)

    run(project, work)
    assert "CANARY" in caplog.messages[0]
    assert len(tools("get")["findings"]["warnings"]) == 2
    assert not any(b"CANARY" in file.read_bytes() for file in project.glob(".manydoor/profiler/*"))


def test_a_flood_stays_bounded_says_so_and_keeps_what_matters(project, tools):
    def work():
        with connect() as db:
            for number in range(3000):
                log.info("step %d", number)
                db.exec_driver_sql(f"SELECT {number}")
        log.error("the end " + "x " * 500_000)

    run(project, work)
    findings = tools("get")["findings"]
    assert findings["repeated_queries"][0]["count"] == 3000
    assert findings["left_out"] == ["2800 of 3001 logs events were too varied to keep."]
    assert findings["warnings"][0]["text"].endswith("[cut from 1000008 characters]")
    assert sum(file.stat().st_size for file in project.glob(".manydoor/profiler/*")) < 200_000


def test_a_log_message_is_kept_as_the_apps_filters_left_it(project, tools, caplog):
    def mask(record):
        record.args = ("***",)
        return True

    def work():
        items = ["first"]
        log.info("items %s", items)
        items.append("later")
        log.addFilter(mask)
        log.info("card %s", "4111")
        log.removeFilter(mask)
        log.debug("below the app's level")

    run(project, work)
    assert [entry["text"] for entry in tools("get", collector="logs")["detail"]["entries"]] == [
        "items ['first']",
        "card ***",
    ]


def test_outgoing_http_is_recorded_once_for_each_client(project, tools, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503 if "down" in self.path else 200)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as closed:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{server.server_port}"

        async def in_async():
            async with httpx.AsyncClient(verify=False) as client:
                await client.get(f"{base}/async")

        def work():
            urllib.request.urlopen(f"{base}/urllib?sig=CANARY").close()
            for number in range(3):
                requests.get(f"{base}/users/{number}")
            httpx.get(base.replace("//", "//ann:CANARY@") + "/down", verify=False)
            httpx2.get(f"{base}/httpx2", verify=False)
            asyncio.run(in_async())
            with pytest.raises(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{closed.getsockname()[1]}/")

        run(project, work)
        server.shutdown()
    calls = tools("get", collector="http")["detail"]["entries"]
    assert [
        (call["text"].removeprefix(f"GET {base}"), call["status"], call["count"]) for call in calls[:5]
    ] == [
        ("/urllib", 200, 1),
        ("/users/?", 200, 3),
        ("/down", 503, 1),
        ("/httpx?", 200, 1),
        ("/async", 200, 1),
    ]
    findings = tools("get")["findings"]
    assert [call["error"] for call in findings["failed_calls"]] == ["status 503", "MaxRetryError"]
    assert findings["repeated_http"][0]["count"] == 3


def test_a_file_wrapper_passes_untouched_and_a_body_is_closed(project):
    file = FileWrapper(io.BytesIO(b"data"))

    def app(environ, start_response):
        start_response("200 OK", [])
        return file

    middleware = WsgiMiddleware(app, project=project)
    assert middleware({**create_environ(), "wsgi.file_wrapper": FileWrapper}, lambda *_: None) is file
    middleware(create_environ(), lambda *_: None).close()
    assert file.filelike.closed
    assert current() is None


def test_two_middlewares_make_one_profile(project, tools):
    app = flask.Flask("site")
    app.wsgi_app = WsgiMiddleware(app.wsgi_app, project=project)
    response = Client(WsgiMiddleware(app, project=project)).get("/", buffered=True)
    assert response.headers.getlist(HEADER) == [profile["id"] for profile in tools("list")["profiles"]]


@pytest.mark.parametrize(
    ("config", "path"),
    [
        ("", "/favicon.ico"),
        ('[plugins.profiler]\nignore = ["/static/*"]', "/static/a/b.css"),
        ("[plugins.profiler]\nenabled = false", "/"),
        ("not toml", "/"),
    ],
)
def test_requests_that_are_not_recorded_are_still_served(project, config, path):
    (project / "manydoor.toml").write_text(config)
    assert HEADER not in run(project, lambda: None, path).headers


def test_an_unwritable_store_fails_no_request(project):
    (project / ".manydoor").write_text("a file in the way")
    assert run(project, lambda: log.info("%d", 1)).status_code == 200


def test_recording_goes_on_after_the_store_is_deleted(project, tools):
    client = Client(WsgiMiddleware(flask.Flask("site"), project=project))
    client.get("/one", buffered=True)
    shutil.rmtree(project / ".manydoor")
    client.get("/two", buffered=True)
    assert [profile["url"] for profile in tools("list")["profiles"]] == ["/two"]


SCRIPT = """
import logging, pickle, flask
from manydoor_profiler import WsgiMiddleware

app = flask.Flask("site")
app.wsgi_app = WsgiMiddleware(app.wsgi_app, name="named")

@app.get("/")
def index():
    logging.getLogger("library").warning("by the last resort")
    logging.getLogger("library").info("below the level")
    app.logger.error("by Flask's handler")
    return pickle.dumps({})

for _ in range(2):
    assert app.test_client().get("/", buffered=True).status_code == 200
logging.basicConfig(format="configured: %(message)s")
logging.warning("late")
import sys
assert not {"manydoor_profiler.tools", "django", "sqlalchemy", "httpx"} & set(sys.modules)
"""
HOOKS = """
def hook(application, *, name, config, redactor):
    print(application.__name__, name, config.root.name, redactor.is_secret_key("password"))

def broken(*args, **kwargs):
    raise OSError("no luck")

class Broken(Collector):
    start = finish = broken
"""


def test_other_packages_extend_it_and_logging_behaves_as_before(project, tools):
    example = re.search(
        r"```python\n(.*?)```", (DOCS / "plugins/profiler-extending.md").read_text(), re.DOTALL
    )[1]
    (project / "my_package.py").write_text(example + HOOKS)
    (project / "mine-1.dist-info").mkdir()
    (project / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (project / "mine-1.dist-info/entry_points.txt").write_text(
        "[manydoor_profiler.collectors]\npickles = my_package:Pickles\n"
        "bad = my_package:Broken\ngone = gone:X\n"
        "[manydoor_profiler.startup]\nbad = my_package:broken\nmine = my_package:hook\n"
    )
    (project / "main.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "main.py"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"wsgi_app named {project.name} True\n"
    lines = done.stderr.splitlines()
    assert lines.count("by the last resort") == done.stderr.count("ERROR in main: by Flask's handler") == 2
    assert "below the level" not in done.stderr
    assert lines[-1] == "configured: late"
    for doing in (
        "run the start-up hook my_package:broken",
        "load the collector gone:X",
        "start Broken",
        "finish Broken",
    ):
        assert done.stderr.count(f"could not {doing}:") == 1
    (entry,) = tools("get", collector="pickles")["detail"]["entries"]
    assert (entry["text"], entry["site"]) == ("dict", "main.py:13")
    assert "seconds" in tools("get", collector="cpu")["detail"]


def test_a_handler_that_is_named_like_a_secret_keeps_its_line(project, tools):
    (project / "views.py").write_text("def set_password():\n    return 'done'\n")
    app = flask.Flask("site")
    app.get("/")(runpy.run_path(str(project / "views.py"))["set_password"])
    Client(WsgiMiddleware(app, project=project)).get("/", buffered=True)
    assert tools("get")["findings"]["handler"] == "set_password (views.py:1)"
