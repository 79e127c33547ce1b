"""Files written by the real libraries."""

import http.client
import logging
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest
import structlog
from loguru import logger as loguru
from pythonjsonlogger.json import JsonFormatter

from manydoor import Failure

GREETING = 'Größe "XL" für a/b'


@pytest.fixture(autouse=True)
def machine_zone(project):
    (project.root / "manydoor.toml").write_text("")


def use(log, **extra):
    log.info(GREETING, **extra)
    try:
        {}["sku"]
    except KeyError:
        log.exception("Checkout failed")
    log.warning("Low stock")


def write_with(formatter, project, **extra):
    log = logging.Logger("shop.cart")
    handler = logging.FileHandler(project.root / "app.log", encoding="utf-8")
    handler.setFormatter(formatter)
    log.addHandler(handler)
    use(log, **extra)
    handler.close()


def is_now(entry):
    return abs(datetime.fromisoformat(entry["time"]).timestamp() - time.time()) < 300


def check(project, logger="shop.cart", timed=True, exact=True):
    low, failed, greeting = entries = project.entries()
    assert [entry["level"] for entry in entries] == ["WARNING", "ERROR", "INFO"]
    assert {entry["logger"] for entry in entries} == {logger}
    assert all(is_now(entry) if timed else entry["time"] is None for entry in entries)
    assert failed["message"].startswith("Checkout failed")
    assert "KeyError: 'sku'" in failed["message"]
    assert greeting["message"] == GREETING or (not exact and greeting["message"].startswith(GREETING))
    assert project.entries(term=GREETING.upper().replace("SS", "ß")) == [greeting]
    assert project.entries(term="keyerror: 'sku'") == project.entries(level="error") == [failed]
    assert project.entries(level="WARN", logger=logger) == [low, failed]
    (group,) = project.call("summary")["groups"]
    assert group["title"].startswith("KeyError: 'sku'")
    assert project.call("files")["files"][0]["loggers"] == ([logger] if logger else [])


@pytest.mark.parametrize(
    ("layout", "logger"),
    [
        (logging.BASIC_FORMAT, "shop.cart"),
        ("%(asctime)s - %(name)s - %(levelname)s - %(message)s", "shop.cart"),
        ("%(asctime)s %(levelname)s %(name)s: %(message)s", "shop.cart"),
        ("%(asctime)s %(levelname)s %(name)s %(message)s", "shop.cart"),
        ("%(asctime)s [%(levelname)s] %(name)s: %(message)s", "shop.cart"),
        ("%(asctime)s %(name)-12s %(levelname)-8s %(message)s", "shop.cart"),
        ("%(asctime)s | %(levelname)-8s | %(name)s | %(message)s", "shop.cart"),
        ("%(asctime)s:%(levelname)s:%(name)s:%(message)s", "shop.cart"),
        ("%(asctime)s %(process)d %(levelname)s [%(name)s:%(lineno)d] %(message)s", "shop.cart"),
        ("[%(asctime)s] %(levelname)s [%(name)s] %(message)s", "shop.cart"),
        ("%(levelname)-5.5s [%(name)s] %(message)s", "shop.cart"),
        ("%(asctime)s %(levelname)s %(message)s", None),
        ("%(asctime)s - %(levelname)s - %(message)s", None),
        ("[%(asctime)s: %(levelname)s/%(processName)s] %(message)s", None),
        ("[%(asctime)s] %(levelname)s in %(module)s: %(message)s", "test_formats"),
        ("%(levelname)s %(asctime)s %(module)s %(process)d %(thread)d %(message)s", "test_formats"),
    ],
)
def test_common_logging_layouts(project, layout, logger):
    write_with(logging.Formatter(layout), project)
    check(project, logger, timed="asctime" in layout)


@pytest.mark.parametrize(
    ("layout", "style", "datefmt"),
    [
        ("<%(process)d> %(name)20s @ %(asctime)s ~%(levelname)-9s~ %(message)s", "%", "%d.%m.%Y %I:%M:%S %p"),
        ("{process:d}|{name}|{levelname:>8}|{asctime}.{msecs:03.0f}|{message}", "{", "%b %d %Y %H:%M:%S"),
        ("${process} ${name} ${asctime} ${levelname} ${message}", "$", "%Y%m%dT%H%M%S%z"),
    ],
)
def test_a_configured_format(project, layout, style, datefmt):
    project.write("manydoor.toml", f"[plugins.logs]\nformat = '{layout}'\ndatefmt = '{datefmt}'")
    write_with(logging.Formatter(layout, datefmt, style), project)
    check(project)
    assert len(project.entries(field="process", value=str(os.getpid()))) == 3


def test_a_format_without_a_message_is_refused(project):
    project.configure('format = "%(asctime)s"')
    with pytest.raises(Failure, match="must hold"):
        project.entries()


def test_python_json_logger(project):
    formatter = JsonFormatter("%(asctime)s %(name)s %(levelname)s %(message)s")
    write_with(formatter, project, extra={"extra": None, "user": {"id": 42, "tags": ["né"]}})
    check(project)
    assert project.messages(field="user.id", value="42") == [GREETING]
    assert project.messages(field="tags", value="NÉ") == [GREETING]
    assert project.messages(field="user.id", value="4") == []


@pytest.mark.parametrize(
    ("stamp", "renderers"),
    [
        ("iso", [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]),
        (None, [structlog.processors.dict_tracebacks, structlog.processors.JSONRenderer()]),
        ("iso", [structlog.processors.format_exc_info, structlog.processors.LogfmtRenderer()]),
        ("iso", [structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()]),
        ("iso", [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]),
    ],
    ids=["json", "json-frames", "logfmt", "key-value", "console"],
)
def test_structlog(project, stamp, renderers):
    with (project.root / "app.log").open("w", encoding="utf-8") as file:
        steps = [structlog.processors.add_log_level, structlog.processors.TimeStamper(stamp), *renderers]
        log = structlog.wrap_logger(structlog.WriteLogger(file), steps).bind()
        use(log.new(logger="shop.cart"), user_id=42)
    check(project, exact=False)
    assert [entry["level"] for entry in project.entries(field="user_id", value="42")] == ["INFO"]
    assert project.entries(regex=r"user_id\W+42")[-1]["level"] == "INFO"


@pytest.mark.parametrize(
    "options", [{}, {"colorize": True}, {"serialize": True}, {"compression": "gz"}], ids=str
)
def test_loguru(project, options):
    sink = loguru.add(project.root / "app.log", backtrace=False, **options)
    use(loguru)
    loguru.remove(sink)
    check(project, __name__)


MONOLOG = """
require 'Monolog/autoload.php';
$log = new Monolog\\Logger('shop');
$handler = new Monolog\\Handler\\StreamHandler('var/log/dev.log');
$handler->setFormatter(%s);
$log->pushHandler($handler);
$log->info('Größe "XL" für a/b', ['user' => ['id' => 42], 'password' => 'hunter2hunter2']);
$log->pushProcessor(new Monolog\\Processor\\ProcessIdProcessor());
foreach ([1, 2] as $n) $log->critical("Order $n", ['exception' => new RuntimeException("boom $n")]);
$log->notice('Low stock');
"""


@pytest.mark.skipif(
    not shutil.which("php") or not Path("/usr/share/php/Monolog").exists(), reason="needs php and Monolog"
)
@pytest.mark.parametrize(
    "formatter",
    [
        r"new Monolog\Formatter\LineFormatter()",
        r"new Monolog\Formatter\LineFormatter(null, null, true, true, true)",
        r"new Monolog\Formatter\JsonFormatter()",
    ],
    ids=["line", "stack-traces", "json"],
)
def test_monolog(project, formatter):
    subprocess.run(["php", "-r", MONOLOG % formatter], cwd=project.root, check=True)
    entries = project.entries()
    assert [entry["level"] for entry in entries] == ["NOTICE", "CRITICAL", "CRITICAL", "INFO"]
    assert all(is_now(entry) and entry["logger"] == "shop" for entry in entries)
    assert entries[0]["message"] == "Low stock"
    assert project.messages(field="user.id", value="42") == project.messages(term=GREETING) == [GREETING]
    assert len(project.entries(field="process_id")) == 3
    assert project.entries(term="hunter2") == []
    assert [group["count"] for group in project.call("summary")["groups"]] == [2]


SITE = """
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.urls import path

settings.configure(DEBUG=True, ROOT_URLCONF=__name__, SECRET_KEY="x", ALLOWED_HOSTS=["*"], TIME_ZONE="UTC")
urlpatterns = [path("boom/<int:n>", lambda request, n: 1 / 0)]
wsgi, asgi = get_wsgi_application(), get_asgi_application()

if __name__ == "__main__":
    from django.core.servers.basehttp import run

    run("127.0.0.1", 0, wsgi, on_bind=lambda port: print(f"http://127.0.0.1:{port}", flush=True))
"""


@contextmanager
def serving(project, command):
    project.write("site_.py", SITE)
    log = project.root / "server.log"

    def wait_for(pattern):
        deadline = time.monotonic() + 60
        while not (found := re.search(pattern, log.read_text())):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        return found

    def get(path):
        client = http.client.HTTPConnection("127.0.0.1", int(wait_for(r"http://127.0.0.1:(\d+)")[1]))
        client.request("GET", path)
        client.getresponse().read()
        client.close()
        wait_for(f"GET {re.escape(path)} HTTP")

    with log.open("a") as out:
        environment = os.environ | {"HOME": str(project.root), "XDG_RUNTIME_DIR": str(project.root)}
        server = subprocess.Popen(
            [sys.executable, "-u", *command.split()],
            cwd=project.root,
            stdout=out,
            stderr=out,
            env=environment,
        )
    try:
        yield get
    finally:
        server.terminate()
        server.wait()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "access", "own"),
    [
        ("site_.py", "django.server", None),
        ("-m uvicorn site_:asgi --port 0 --use-colors", "uvicorn.access", "uvicorn.error"),
        ("-m gunicorn site_:wsgi -b 127.0.0.1:0 --access-logfile -", "access", "gunicorn.error"),
    ],
    ids=["django", "uvicorn", "gunicorn"],
)
def test_django_under_real_servers(project, command, access, own):
    if "gunicorn" in command:
        pytest.importorskip("gunicorn")
    project.configure()
    with serving(project, command) as get:
        for path in ("/missing?password=hunter2hunter2", "/boom/1", "/boom/2"):
            get(path)
    requests = project.entries(logger=access, since="5m")
    assert [(entry["level"], entry["fields"]["path"]) for entry in requests] == [
        ("ERROR", "/boom/2"),
        ("ERROR", "/boom/1"),
        ("WARNING", "/missing?password=[redacted]"),
    ]
    assert len(project.entries(field="status", value="500")) == 2
    assert not own or project.entries(logger=own, regex="listening|running")
    (crash,) = project.call("summary")["groups"]
    assert (crash["count"], crash["request"]) == (2, "GET /boom/2 500")
    assert crash["title"].startswith("ZeroDivisionError")
    assert 'site_.py", line 8' in crash["title"]
    assert crash["example"]["message"].startswith("Internal Server Error: /boom/2\nTraceback")
