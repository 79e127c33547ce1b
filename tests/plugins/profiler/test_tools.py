import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest
from werkzeug.test import Client

from manydoor import App, Failure
from manydoor_profiler import WsgiMiddleware, current
from manydoor_profiler._store import FILE


@pytest.fixture
def record(project):
    """Record a request that has the given events, and return its id."""

    def record(url="/", status=200, name="web", events=(), error=None, **request):
        def app(environ, start_response):
            for collector, text, fields in events:
                current().add(collector, text, **{"since": current().mark(), "site": ("a.py:1",), **fields})
            current().fail(error)
            start_response(f"{status} Any", [])
            return []

        response = Client(WsgiMiddleware(app, name=name, project=project)).open(url, **request)
        return response.headers["X-Manydoor-Profile"]

    return record


def refusal(tools, name, **arguments):
    with pytest.raises(Failure) as caught:
        tools(name, **arguments)
    return caught.value


def test_with_nothing_recorded_every_tool_says_which_line_to_add(tools, project):
    for message in (tools("list")["note"], refusal(tools, "get").message, refusal(tools, "compare").message):
        assert all(f"manydoor_profiler.{kind}Middleware" in message for kind in ("Django", "Asgi", "Wsgi"))
    assert not (project / FILE).exists()


def test_list_filters(tools, record):
    first = record("/Books?q=100%25", environ_base={"REMOTE_ADDR": "10.0.0.1"})
    between = datetime.now(UTC).isoformat()
    second = record("/price", 503, "api", method="POST")
    for filters, expected in [
        ({}, [second, first]),
        ({"method": "post"}, [second]),
        ({"url": "books"}, [first]),
        ({"url": "%"}, [first]),
        ({"status": 503}, [second]),
        ({"status": "200"}, [first]),
        ({"status": "5XX"}, [second]),
        ({"ip": "10.0.0.1"}, [first]),
        ({"app": "api"}, [second]),
        ({"since": between}, [second]),
        ({"until": between}, [first]),
        ({"since": "15m", "until": str(date.today())}, [second, first]),
        ({"until": str(date.today() - timedelta(2))}, []),
        ({"min_duration": 0}, [second, first]),
        ({"min_duration": 60_000}, []),
    ]:
        assert [profile["id"] for profile in tools("list", **filters)["profiles"]] == expected, filters
    assert "api (1), web (1)" in tools("list", app="nope")["note"]
    assert tools("get", app="web")["profile"]["id"] == first
    for bad in ({"status": "bad"}, {"since": "whenever"}, {"limit": 0}, {"cursor": "2"}):
        assert refusal(tools, "list", **bad).code == "invalid_argument"


def test_list_pages_by_size_and_misses_nothing(tools, project):
    client = Client(WsgiMiddleware(lambda _, start: start("200 OK", []) and [], project=project))
    ids = [client.get("/" + "long/" * 100).headers["X-Manydoor-Profile"] for _ in range(60)]
    first = tools("list", limit=1000)
    assert len(json.dumps(first, separators=",:", ensure_ascii=False).encode()) < 16_000
    rest = tools("list", limit=1000, cursor=first["cursor"])
    assert first["note"].startswith(f"{len(rest['profiles'])} older")
    assert "cursor" not in rest
    assert [profile["id"] for profile in first["profiles"] + rest["profiles"]] == ids[::-1]


def test_get_stays_small_and_pages_a_collector(tools, record):
    texts = [f"SELECT {'c' * number} " + "é, " * 300 for number in range(30)]
    events = [(name, text, {"error": text}) for text in texts * 3 for name in ("sql", "http")]
    id = record(events=events + [("logs", text, {"level": "ERROR"}) for text in texts])
    report = tools("get")
    assert next(iter(report)) == "verdict"
    assert len(json.dumps(report, ensure_ascii=False).encode()) < 16_000
    assert "25 more repeated queries, in collector sql." in report["findings"]["left_out"]
    seen = []
    while True:
        page = tools("get", id=id, collector="sql", offset=len(seen))
        assert len(json.dumps(page, ensure_ascii=False).encode()) < 16_000
        seen += [entry["text"] for entry in page["detail"]["entries"]]
        if "note" not in page:
            break
        assert page["note"].endswith(f"offset {len(seen)}.")
    assert seen == texts
    assert "It has: request, response" in refusal(tools, "get", collector="nope").message
    assert refusal(tools, "get", id="nope").code == "not_found"


def test_compare_tells_a_fix_from_a_request_that_stops_early(tools, record):
    loop = [("sql", "SELECT a", {})] * 5
    slow = record(events=loop)
    assert "Make it again" in refusal(tools, "compare").message
    still = record(events=[("sql", "SELECT a", {"site": ("a.py:9",)})] * 4)
    broken = record(status=500, error=KeyError())
    fixed = record(events=loop[:1])
    record("/other")

    def changes(**arguments):
        return tools("compare", **arguments)["changes"][:-1]

    assert changes(before=slow) == ["No longer repeated (5 -> 1 times, a.py:1): SELECT a"]
    assert changes(after=still) == ["Still repeated (5 -> 4 times, a.py:9): SELECT a"]
    assert changes(before=fixed, after=slow) == ["Newly repeated (1 -> 5 times, a.py:1): SELECT a"]
    assert changes(before=slow, after=broken) == [
        "Status went from 200 to 500.",
        "New: KeyError at no app line.",
        "Not reached (5 -> 0 times, a.py:1): SELECT a",
    ]
    assert changes(after=fixed) == ["Status went from 500 to 200.", "Gone: KeyError at no app line."]
    assert changes(before=fixed, after="latest")[0].startswith("These are different requests")


def test_the_store_is_bounded_and_drops_the_oldest(project, tools, record):
    (project / "manydoor.toml").write_text("[plugins.profiler]\nmax_megabytes = 1")
    events = [("sql", f"c{number} " + "a, " * 600, {}) for number in range(50)]
    ids = [record(events=events) for _ in range(16)]
    kept = [profile["id"] for profile in tools("list")["profiles"]]
    assert 5 < len(kept) < 12
    assert kept == ids[::-1][: len(kept)]
    with closing(sqlite3.connect(project / FILE)) as db:
        db.execute("PRAGMA wal_checkpoint")
    assert (project / FILE).stat().st_size < 1.25 * 2**20


def test_a_newer_store_is_refused_and_left_alone(project, tools, record):
    (project / FILE).parent.mkdir(parents=True)
    with closing(sqlite3.connect(project / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before = (project / FILE).read_bytes()
    record()
    assert "Upgrade Manydoor" in refusal(tools, "list").message
    assert (project / FILE).read_bytes() == before


def test_a_damaged_store_says_what_to_do(project, tools):
    (project / FILE).parent.mkdir(parents=True)
    (project / FILE).write_text("not a database " * 100)
    assert "delete its folder" in refusal(tools, "get").message


WORKERS = """
import os
from manydoor_profiler import WsgiMiddleware

app = WsgiMiddleware(lambda environ, start: start("200 OK", []) or [])

def request():
    headers = []
    app({"REQUEST_METHOD": "GET", "PATH_INFO": "/"}, lambda status, given: headers.extend(given))
    os.write(1, f"{headers[0][1]}\\n".encode())

request()
os.fork()
os.fork()
for _ in range(5000):
    request()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_killed_mid_write_lose_no_finished_profile(project, tools, record):
    command = [sys.executable, "-c", WORKERS]
    with subprocess.Popen(
        command, cwd=project, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        finished = [run.stdout.readline().strip() for _ in range(300)]
        os.killpg(run.pid, signal.SIGKILL)
        finished += run.stdout.read().split()
    assert tools("list", limit=1)["profiles"]
    finished.append(record())
    with closing(sqlite3.connect(project / FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert {id for (id,) in db.execute("SELECT id FROM profiles")} >= set(finished)


def test_a_tool_call_imports_no_recorder_or_framework(project):
    script = (
        "import sys, manydoor\nwith manydoor.App() as app: app.call('profiler_list', {})\nprint(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project, text=True).split()
    assert "manydoor_profiler.tools" in loaded
    unwanted = (
        "manydoor_profiler._recording",
        "manydoor_profiler.collectors",
        "django",
        "flask",
        "starlette",
    )
    assert [name for name in loaded if name.startswith(unwanted)] == []


def test_resources(project, tools, record):
    id = record(events=[("sql", "SELECT a", {})])
    with App(project=project) as app:
        assert app.read(f"profiler://profile/{id}") == app.read("profiler://profile/latest") == tools("get")
        assert app.read(f"profiler://profile/{id}/sql") == tools("get", collector="sql")


def test_findings_say_each_thing_once(tools, record):
    error = KeyError("taken")
    error.__cause__ = KeyError("taken")
    events = [("sql", "SELECT a", {})] * 3 + [("sql", "SELECT b", {"error": "no"}), ("sql", "SELECT c", {})]
    findings = tools("get", id=record(status=500, events=events, error=error))["findings"]
    kinds = ("repeated_queries", "failed_calls", "slowest_queries")
    assert [event["text"] for kind in kinds for event in findings[kind]] == [
        "SELECT a",
        "SELECT b",
        "SELECT c",
    ]
    assert findings["exception"] == {"type": "KeyError", "message": "'taken'"}
