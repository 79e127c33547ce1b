"""The project's functions that ran, and what a verdict makes of them."""

import pytest

from manydoor_profiler._analysis.run_report import report
from manydoor_profiler._trail import MAX_RETURNS
from tests.plugins.profiler.recorded import by_name, profiles, python, stored_bytes, write
from tests.plugins.profiler.scripts import run_script

RULES = """
    from functools import cache

    LIMIT = 10

    def load_session(name):
        return name.strip().lower() or "nobody"

    def label():
        return "order"

    def balance(amounts):
        unpaid = [amount for amount in amounts if amount > LIMIT]
        return sum(unpaid)

    @cache
    def rate(zone):
        return len(zone)

    def find(name):
        if name == "known":
            return name
        return None

    def pack(data):
        return data and str(data) or ""

    def late(hour):
        return [1, 2][hour]
"""
SITE = """
    import contextlib, json, sqlite3, sys
    from flask import Flask, abort
    import rules

    app = Flask(__name__)
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE note (body)")

    @app.before_request
    def sign_in():
        rules.load_session("Someone")

    @app.get("/total")
    def total():
        return {rules.label(): rules.balance([5, 20]), "rate": rules.rate("north")}

    @app.get("/order")
    def order():
        if rules.balance([20]):
            abort(403)

    @app.get("/name")
    def name():
        found = rules.find("other")
        return found.upper()

    @app.get("/write")
    def write():
        db.execute("INSERT INTO note VALUES (?)", [rules.pack(0)])
        return ""

    @app.get("/read")
    def read():
        return json.loads(db.execute("SELECT body FROM note").fetchone()[0])

    def send(hour):
        return rules.late(hour)

    @app.get("/quiet")
    def quiet():
        with contextlib.suppress(Exception):
            send(rules.balance([20]))
        return ""

    for path in sys.argv[1:]:
        app.test_client().get(path)
"""


def reply(project, *paths):
    write(project, rules=RULES, shop=SITE)
    python(project, "shop.py", *paths)
    # The script's own profile is not what is asked about.
    return report(project, profiles(project, "request")[0]["time"])


def test_steps_are_in_order_bounded_and_without_values(tmp_path):
    script = """
        import sys, rules
        from manydoor_profiler import record

        for name in ("first", "second"):
            with record(name):
                rules.find(sys.argv[1]), __import__("wave")
                for _ in range(200):
                    rules.label()
                rules.find("known")
    """
    write(tmp_path, rules=RULES, script=script)
    python(tmp_path, "script.py", "canary7value")
    for name in ("first", "second"):
        assert by_name(tmp_path, "block")[name]["parts"]["trail"]["steps"] == [
            {"function": "find", "at": "rules.py:22", "from": "script.py:6", "count": 1},
            {"function": "label", "at": "rules.py:9", "from": "script.py:8", "count": MAX_RETURNS},
            {"function": "find", "at": "rules.py:21", "from": "script.py:9", "count": 1},
        ]
        assert by_name(tmp_path, "block")[name]["parts"]["trail"]["lines"]["rules.py"] == [9, 20, 21, 22]
    assert b"canary7value" not in stored_bytes(tmp_path)


def test_there_is_no_trail_without_run(tmp_path):
    assert "trail" not in run_script(tmp_path, "with record('work'): pass")["work"]


def test_code_that_computes_comes_first(tmp_path):
    text = reply(tmp_path, "/total")
    assert text.index("13      return sum(unpaid)") < text.index("def label()")
    assert "3  LIMIT = 10" in text
    assert "def load_session" not in text.partition("def label()")[0]


def test_what_differs_between_requests_to_one_route_comes_first(tmp_path):
    text = reply(tmp_path, "/total", "/total")
    first = "rules.py:\n15  @cache\n16  def rate(zone):\n17      return len(zone)  <- only in request 1 of 2"
    assert f"did not run):\n{first}" in text


def test_requests_are_numbered_in_the_order_that_they_were_sent(tmp_path):
    site = """
        from flask import Flask
        app = Flask(__name__)

        @app.get("/<int:crates>")
        def share(crates):
            if not crates:
                raise ValueError
            return ""

        for path in ("/1", "/2", "/0"):
            app.test_client().get(path)
    """
    write(tmp_path, shop=site)
    python(tmp_path, "shop.py")
    assert "raise ValueError  <- only in request 3 of 3" in report(tmp_path, 0)


def test_what_runs_after_the_response_is_in_the_trail(tmp_path):
    site = """
        from fastapi import BackgroundTasks, Depends, FastAPI
        from fastapi.testclient import TestClient
        app = FastAPI()

        async def session():
            yield
            closed = True

        async def notify():
            return 1

        @app.get("/", dependencies=[Depends(session)])
        async def home(tasks: BackgroundTasks):
            tasks.add_task(notify)

        TestClient(app).get("/")
    """
    write(tmp_path, shop=site)
    python(tmp_path, "shop.py")
    assert profiles(tmp_path, "request")[0]["parts"]["trail"]["lines"] == {"shop.py": [6, 7, 10, 14]}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/order"], "13      return sum(unpaid)"),
        (["/order"], "19      if rules.balance([20]):\n20          abort(403)"),
        (["/name"], "21-         return name\n22      return None"),
        (["/quiet"], "return [1, 2][hour]\n   called from shop.py:37  return rules.late(hour)"),
        (["/quiet"], "13      return sum(unpaid)"),
        (["/write", "/read"], "note, which GET /write had written to at shop.py:29"),
    ],
)
def test_the_code_behind_a_failure_is_quoted(tmp_path, paths, expected):
    assert expected in reply(tmp_path, *paths)


def test_silenced_mistakes_are_kept_and_expected_errors_are_not(tmp_path):
    script = """
        from contextlib import suppress
        from manydoor_profiler import record
        import rules

        def suppresses():
            with suppress(IndexError):
                rules.late(5)

        def catches():
            try:
                rules.late(5)
            except IndexError:
                pass

        def expects():
            with suppress(ValueError):
                int("x")

        class Stage:
            def __enter__(self): ...
            def __exit__(self, *raised):
                return 0.25

        def staged():
            with Stage():
                int("x")

        def passes_on():
            try:
                1 / 0
            finally:
                rules.label()

        for function in (suppresses, catches, expects, staged, passes_on):
            try:
                with record(function.__name__):
                    function()
            except ZeroDivisionError:
                pass
    """
    write(tmp_path, rules=RULES, script=script)
    python(tmp_path, "script.py")
    handled = {
        name: [(error["type"], error["at"]) for error in block["parts"].get("handled", ())]
        for name, block in by_name(tmp_path, "block").items()
    }
    mistake = [("IndexError", "rules.py:28")]
    assert handled.pop("staged") == [("ValueError", "script.py:26")]
    assert handled == {"suppresses": mistake, "catches": mistake, "expects": [], "passes_on": []}


def test_long_work_is_not_traced_to_its_end_and_another_tracer_is_left_alone(tmp_path):
    script = """
        import sys, rules
        from manydoor_profiler import record

        def tracer(*_):
            return None

        sys.settrace(tracer)
        with record("debugged"):
            rules.label()
        assert sys.gettrace() is tracer
        sys.settrace(None)
        with record("long"):
            for _ in range(100_000):
                rules.label()
            assert sys.gettrace() is None
    """
    write(tmp_path, rules=RULES, script=script)
    assert python(tmp_path, "script.py").stderr == ""


SIDE_BY_SIDE = """
    import sys, threading
    from manydoor_profiler import record

    both_open, first_done = threading.Barrier(2), threading.Event()

    def add_up(turns):
        for turn in range(turns):
            turn += 1

    def work(name):
        with record(name):
            both_open.wait()
            if name == "second":
                first_done.wait()
            add_up(int(sys.argv[1]))
        first_done.set()

    threading.Thread(target=work, args=["first"]).start()
    work("second")
"""


@pytest.mark.parametrize("turns", [3, 50_000])
def test_a_line_that_concurrent_work_ran_first_is_never_said_not_to_have_run(project, turns):
    write(project, app=SIDE_BY_SIDE)
    python(project, "app.py", str(turns))
    trail = by_name(project, "block")["second"]["parts"]["trail"]
    has_line = 8 in trail["lines"].get("app.py", ())
    assert has_line if turns == 3 else trail["partial"]
