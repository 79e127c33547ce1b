"""What the tools and `manydoor run` say of profiles whose contents are known exactly."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from manydoor_profiler._analysis.run_report import report
from manydoor_profiler._privacy.columns import folded
from manydoor_profiler._privacy.masking import statement
from manydoor_profiler._sampling.liveness import signature
from manydoor_profiler._store import FILE
from tests.plugins.profiler.running import run
from tests.plugins.profiler.stored import error, event, events, sampled, stack


def points(tools, **filters):
    return [line for line in tools("get", **filters)["verdict"].splitlines() if line.startswith("- ")]


def test_computing_leads_and_a_trifling_repeat_is_left_out(tools, store):
    hot = [stack(ms, line, 5, function="weigh") for ms, line in ((900, 13), (590, 14))]
    store(ms=1500, sql=events(event("SELECT a", count=9, ms=3)), python=sampled(*hot))
    reply = tools("get")
    assert reply["verdict"].splitlines()[2:7] == [
        "- 99% (1.5 s) computing in weigh()",
        "   shop.py:13  first = len(name)",
        "   and (590 ms) shop.py:14  second = price * 2",
        "   called from shop.py:5  score = weigh(name, book.price)",
        "   in the loop at shop.py:3  for book in found:",
    ]
    assert reply["findings"]["repeated_queries"][0]["count"] == 9


def test_an_n_plus_one_has_the_time_at_its_site_and_its_cure(tools, store):
    cure = {"relation": "Book.author", "cure": 'select_related("author")', "origin": "shop.py:2"}
    sql = events(event('SELECT "author"."name" FROM "author"', count=300, ms=100, **cure))
    store(sql=sql, python=sampled(stack(100, 4, event="sql"), stack(700, 4, in_orm=True)))
    assert tools("get")["verdict"].splitlines()[2:8] == [
        "- 80% (800 ms) N+1: the same query 300 times, for Book.author",
        "   shop.py:4  name = book.author.name",
        "   in the loop at shop.py:3  for book in found:",
        "   SELECT name FROM author",
        '   Cure: select_related("author"), for the rows from shop.py:2  found = Book.objects.all()',
        "The other 20% is spread thinly.",
    ]


def test_a_few_quick_queries_do_not_get_the_blame_for_computing_on_their_line(tools, store):
    store(
        sql=events(event("SELECT a", count=3, ms=2)), python=sampled(stack(990, 4, beneath="bcrypt.hashpw"))
    )
    assert points(tools) == ["- 99% (990 ms) computing in books(), inside bcrypt.hashpw (990 ms)"]


@pytest.mark.parametrize("collector", ["sql", "cache"])
def test_many_quick_calls_do_not_get_the_blame_for_a_page_that_their_line_renders(tools, store, collector):
    rendering = sampled(stack(990, 4, beneath="django.shortcuts.render"))
    store(**{collector: events(event("get a", count=60, ms=6))}, python=rendering)
    computing, repetition = points(tools)
    assert computing.startswith("- 99% (990 ms) computing in books()")
    assert repetition.startswith("- 1% (6 ms) ")


def test_calls_with_no_line_share_the_time_of_the_orm_and_no_other(tools, store):
    queries = [event("SELECT a", count=60, ms=30), event("SELECT b", count=60, ms=10)]
    for query in queries:
        del query["site"]
    stacks = (
        stack(560, function=""),
        stack(400, function="", in_orm=True),
        stack(40, function="", event="sql"),
    )
    store(sql=events(*queries), python=sampled(*stacks))
    assert points(tools) == [
        "- 56% (560 ms) in library code with no line of the project above it",
        "- 33% (330 ms) N+1: the same query 60 times, made by library code",
        "- 11% (110 ms) N+1: the same query 60 times, made by library code",
    ]


def test_no_call_of_a_line_is_counted_twice(tools, store):
    store(http=events(*(event(f"GET http://{host}/", ms=90) for host in "abc")))
    verdict = tools("get")["verdict"]
    assert "3 HTTP calls\n   shop.py:4  name = book.author.name\n   GET http://a/ (and others)\n" in verdict
    assert "also made" not in verdict


@pytest.mark.parametrize("spelt", [str.upper, str.lower])
@pytest.mark.parametrize("column", ["name_{}", "max(size) + {}"])
def test_the_command_for_the_plan_of_a_long_query_is_short(tools, store, spelt, column):
    columns = ", ".join(map(column.format, range(300)))
    stored = statement(spelt(f"select {columns} from book"), "sqlite")
    store(sql=events(event(stored, ms=900, target="sqlite:db")))
    (command,) = [line for line in tools("get")["verdict"].splitlines() if "db_explain" in line]
    assert command.endswith(spelt("… from book'"))
    assert len(command) < 300


def test_time_spread_over_many_functions_is_charged_to_their_caller(tools, store):
    store(python=sampled(*(stack(50, 100 * number, 5, function=f"f{number}") for number in range(1, 20))))
    assert "this line calls\n   shop.py:5 " in tools("get")["verdict"]


def test_start_up_is_one_last_line_and_shares_are_of_the_rest(tools, store):
    imports = [stack(ms, line, function="<module>", startup=True) for ms, line in ((2500, 1), (500, 40))]
    store("report", 3500, "command", python=sampled(*imports, stack(400, 13, function="weigh")))
    assert points(tools) == ["- 80% (400 ms) computing in weigh()"]
    assert (
        "The other 20% is spread thinly. Shares leave out 3.0 s of start-up and imports (2.5 s at shop.py:1)."
        in tools("get")["verdict"].splitlines()
    )
    store("report", 3100, "command", python=sampled(*imports, stack(100, 13, function="weigh")))
    assert points(tools) == ["- 97% (3.0 s) start-up and imports"]
    assert "2.5 s at shop.py:1  def books" in tools("get")["verdict"]


def test_an_n_plus_one_has_the_orm_time_of_its_function_but_no_other(tools, store):
    building = stack(300, 2, beneath="django.db.models.query.QuerySet.filter", in_orm=True)
    stacks = sampled(stack(400, 4, in_orm=True), building, stack(300, 5, beneath="bcrypt.hashpw"))
    store(sql=events(event("SELECT a", count=300, ms=100)), python=stacks)
    assert points(tools) == [
        "- 70% (700 ms) N+1: the same query 300 times",
        "- 30% (300 ms) computing in books(), inside bcrypt.hashpw (300 ms)",
    ]


@pytest.mark.parametrize(("helper", "caller", "told"), [(600, 400, "weigh"), (80, 80, "books")])
def test_a_helper_and_its_calling_line_are_one_cause(tools, store, helper, caller, told):
    store(python=sampled(stack(helper, 13, 5, function="weigh"), stack(caller, 5)))
    (point,) = points(tools)
    assert point.startswith(f"- {(helper + caller) // 10}% ")
    assert point.endswith(f"{told}()")


def test_a_library_call_that_computes_and_waits_is_one_cause(tools, store):
    store(python=sampled(stack(600, 4, beneath="hash"), stack(400, 4, beneath="hash", activity="waiting")))
    assert points(tools) == ["- 100% (1.0 s) computing in books(), inside hash (1.0 s)"]


def test_a_first_query_and_a_rollback_need_more_time_to_be_a_cause(tools, store):
    store(ms=140, sql=events(event("SELECT a", ms=59), event("ROLLBACK", 5, ms=59, at_ms=70)))
    assert points(tools) == []
    store(sql=events(event("SELECT a", ms=900), event("SELECT b", ms=5)))
    assert points(tools) == ["- 90% (905 ms) one slow query"]


def test_a_cheap_repeat_is_told_beside_a_failure_only_if_it_may_be_the_reason(project, tools, store):
    sql = events(event("SELECT a", count=9, ms=1))
    store("/a", 20, sql=sql)
    store("/b", 20, state="failed", status=500, exception=error(), sql=sql)
    assert "N+1" not in report(project, 0)
    too_many = {**error("AssertionError"), "message": "9 queries executed, 1 expected"}
    store("test_count", 20, "test", "failed", exception=too_many, sql=sql)
    assert "N+1" in points(tools)[1]


def test_one_stray_sample_is_no_cause(tools, store):
    store(ms=60, python=sampled({**stack(55, 13), "samples": 1}))
    assert points(tools) == []


def test_a_repeat_in_quick_work_gets_a_line(tools, store):
    store(ms=20, sql=events(event("SELECT a", count=9, ms=0.4)))
    assert points(tools) == [
        "- 2% (0.4 ms) N+1: the same query 9 times. It is cheap today, but may grow with the data"
    ]


@pytest.mark.parametrize(
    ("collector", "texts"),
    [
        ("http", ["PUT http://files/f0", "PUT http://files/one", "PUT http://files/two"]),
        ("redis", ["GET a", "GET b", "GET c"]),
        ("cache", ["get a", "get b", "get c"]),
        ("subprocess", ["git log", "git show", "git diff"]),
        ("mail", ["Dear Ann", "Hello Bo", "Hi Cy"]),
    ],
)
def test_repetition_is_judged_by_line_shape_and_target(tools, store, collector, texts):
    store(ms=20, **{collector: events(*(event(text) for text in texts))})
    (point,) = points(tools)
    assert "repeated: 3 " in point
    store(ms=20, **{collector: events(*(event(text, line) for line, text in enumerate(texts, 1)))})
    assert points(tools) == []
    store(ms=20, **{collector: events(*(event(texts[0], target=target) for target in "abc"))})
    assert points(tools) == []


def test_with_nothing_to_blame_it_gives_the_statements_and_the_view(tools, store):
    store(ms=9, sql=events(event("SELECT a FROM b WHERE c = ?", 3)), unrecorded={"libraries": ["pycurl"]})
    verdict = tools("get")["verdict"]
    for text in ("Nothing stands out", "books (shop.py:1)", "WHERE c = ?", "9      return found", "pycurl"):
        assert text in verdict


def test_each_kind_of_trouble_is_told_with_its_line(tools, store):
    fields = [{"name": "price", "error": "too low", "at": "shop.py:14"}]
    store(status=400, refusal={"reason": "invalid", "by": "BookForm", "fields": fields})
    assert (
        "Refused by BookForm: invalid\n   field price: too low\n   at shop.py:14" in tools("get")["verdict"]
    )
    denied = {"type": "Denied", "message": "no", "at": "shop.py:1"}
    store(status=403, refusal={"reason": "Denied: no", "at": "shop.py:4"}, handled=[denied])
    assert points(tools) == ["- Refused: Denied: no"]
    store(http=events(event("GET http://pay/", status=401)))
    assert points(tools) == ["- 1 HTTP call failed: status 401"]
    store(background={"ms": 500, "exception": error(), "stacks": [stack(500, 14)]})
    assert points(tools) == [
        "- Failed in the background, after the response: KeyError: no",
        "- 33% (500 ms) computing in books(), after the response",
    ]
    store(ms=5000, python=sampled(stack(200, 4, blocks_loop=True)))
    assert "blocked the event loop for 200 ms" in tools("get")["verdict"]


def test_hidden_failures_and_other_works_blocks_are_told(tools, store):
    store(handled=[{"type": "KeyError", "message": "no", "at": "shop.py:13", "swallowed_at": "shop.py:5"}])
    assert (
        "KeyError: no\n   shop.py:13  first = len(name)\n   silenced at shop.py:5" in tools("get")["verdict"]
    )
    assert tools("get", collector="handled")["detail"]["entries"][0]["type"] == "KeyError"
    store(subprocess=events(event("git", exit_status=128)))
    assert points(tools) == ["- 1 subprocess failed: exit status 128"]
    store(python=sampled(stack(900, 4, activity="awaiting", blocked_by={"places": ["shop.py:14"]})))
    assert "other work blocked the event loop at shop.py:14" in tools("get")["verdict"]
    store(python=sampled(stack(900, activity="awaiting", blocked_by={"places": ["shop.py:14"]})))
    assert "waiting for its turn on the event loop" in tools("get")["verdict"]
    waiting = sampled(stack(900, 4, activity="waiting", beneath="time.sleep"))
    store(
        "a.py",
        1000,
        "command",
        "failed",
        command={"signal": "SIGTERM", "places": ["shop.py:4"]},
        python=waiting,
    )
    assert points(tools) == ["- Never finished: SIGTERM ended it while it was waiting inside time.sleep"]


def test_unfinished_work_shows_where_it_waits_and_whether_it_died(tools, store):
    running = {"places": ["shop.py:4"], "activity": "waiting", "beneath": "Lock.acquire", **signature(1)}
    store(state="running", running=running)
    assert "Still running" in points(tools)[0]
    assert tools("list", state="running")["profiles"][0]["state"] == "running"
    store(state="running", running={**running, "started": -1, "next_update": 0})
    assert "ended while this was waiting inside Lock.acquire\n   shop.py:4 " in tools("get")["verdict"]


def test_source_is_redacted_current_and_from_inside_the_project(project, tools, store, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.py"
    outside.write_text("private words\n")
    (project / "link.py").symlink_to(outside)
    for file in (outside, os.path.relpath(outside, project), "link.py"):
        store(python=sampled({**stack(900, 1), "places": [f"{file}:1"]}))
        assert "private words" not in tools("get")["verdict"]
    since = time.time()
    store(python=sampled(stack(900, 8)))
    assert "connect(password=" in report(project, since)
    assert "hunter2" not in report(project, since)
    os.utime(project / "shop.py", (since + 60, since + 60))
    assert "shop.py:8  (the file has changed since)" in tools("get")["verdict"]


def test_a_profile_of_the_first_release_gets_a_verdict(project, tools):
    (project / FILE).parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "released/profiles.db", project / FILE)
    failure, _ = points(tools, url="/books/0")
    assert "ZeroDivisionError" in failure
    assert tools("get", url="/books/0")["findings"]["repeated_queries"][0]["count"] == 3
    assert tools("summary")["errors"][0]["at"] == "shop.py:12"


def test_a_suite_is_grouped_by_cause_and_stays_short(project, store):
    store("pytest", 9000, "command", "failed")
    for number in range(200):
        store(f"test_quick_{number}", 5, "test")
    for number in range(5):
        store(f"test_broken_{number}", 5, "test", "failed", exception=error())
    for number in range(30):
        store(f"test_slow_{number}", 900 + number, "test", python=sampled(stack(800 + number, 100 + number)))
    text = report(project, 0)
    assert text.startswith("Recorded 235 tests; 5 failed.\ntest test_broken_0")
    assert text.count("KeyError") == 1
    assert "The same in 4 more: test_broken_1, test_broken_2, …" in text
    assert text.index("test_slow_29") < text.index("test_slow_28")
    assert "pytest" not in text
    assert "not examined" in text
    assert len(text) < 2300


def test_a_small_cause_that_many_tests_share_comes_before_one_slow_test(project, store):
    store("test_slow", 500, "test", python=sampled(stack(500, 4)))
    store("test_trifle", 90, "test", python=sampled(stack(90, 40)))
    for number in range(10):
        store(f"test_login_{number}", 200, "test", python=sampled(stack(200, 13)))
    text = report(project, 0)
    assert text.index("shop.py:13") < text.index("test_slow")
    assert "test_trifle: ok, 90 ms (id" in text.splitlines()[-1]


def test_a_refusal_inside_a_test_is_told_once_and_only_if_the_test_failed(project, tools, store):
    refusal = {"reason": "not yours", "at": "shop.py:4"}
    store(ms=5, status=403, refusal=refusal, request={"within": store("test_denied", 5, "test")})
    assert "errors" not in tools("summary")
    request = {"id": "1", "kind": "request", "state": "ok", "method": "GET", "url": "/", "status": 403}
    inner = {"count": 1, "queries": 0, "profiles": [{**request, "ms": 5, "queries": 0, "refusal": refusal}]}
    failed = store("test_allowed", 5, "test", "failed", exception=error(), inner=inner)
    store(ms=5, status=403, refusal=refusal, request={"within": failed})
    assert report(project, 0).count("not yours") == 1


def test_the_summary_ranks_routes_and_says_what_it_read(tools, store):
    for number in range(150):
        store(f"/books/{number}", 400, route="/books/<id>", sql=events(event("SELECT a", count=80, ms=300)))
    store("/price?a=1", 10, state="failed", status=500, exception=error())
    store("/price?a=2", 30)
    store("export", 2000, "job", python=sampled(stack(1900, 14)))
    summary = tools("summary")
    endpoints = [(work["name"], work["count"], work["mean_ms"]) for work in summary["endpoints"]]
    assert endpoints == [("GET /books/<id>", 150, 400), ("GET /price", 2, 20)]
    places = [summary[section][0]["at"].split()[0] for section in ("errors", "repeated", "hot_lines")]
    assert places == ["shop.py:13", "shop.py:4", "shop.py:14"]
    assert summary["note"] == "Read 153 profiles."
    assert tools("summary", kind="job").keys() == {"hot_lines", "jobs", "note"}
    assert "No profile matches" in tools("summary", app="other")["note"]


def test_one_call_reaches_a_job_and_compares_its_causes(tools, store):
    slow = store("export", 2000, "job", python=sampled(stack(1900, 14, function="weigh")))
    quick = store("export", 500, "job", python=sampled(stack(400, 13, function="weigh")))
    store("export", 5, "test")
    assert tools("get", kind="job", name="EXP")["profile"]["id"] == quick
    assert tools("compare", before=slow)["changes"][0].startswith("Quicker (1.9 s -> 400 ms, shop.py:13)")
    store("export", 5, "job", "failed", exception=error())
    changes = tools("compare", name="export")["changes"]
    assert changes[0] == "Status went from ok to failed."
    assert changes[2].startswith("Not reached (was 400 ms")


def test_a_long_statement_keeps_its_from_and_where():
    choice = random.Random(1).choice
    forms = ['"t"."column_{}"', "t.c{0} AS t_c{0}", "`c{}`", "COALESCE(c{}, ?)", "(SELECT c{} FROM u)"]
    ending = ' FROM "t" JOIN u ON (t.a = u.b) WHERE t.id = %s'
    for _ in range(50):
        used = [choice(forms), choice(forms)]
        sql = "SELECT " + ", ".join(choice(used).format(number) for number in range(400)) + ending
        for short, size in ((statement(sql, "sqlite"), 2000), (folded(sql, 100), 100)):
            assert short.startswith("SELECT ")
            assert short.endswith(ending)
            assert len(short) <= size
            assert " …" in short
    update = "UPDATE t SET " + ", ".join(f"c{number} = %s" for number in range(400)) + " WHERE id = %s"
    assert statement(update, "sqlite") == "UPDATE t SET c0 = %s, … WHERE id = %s"


def test_the_report_of_a_run_imports_nothing_heavy(project, store, monkeypatch):
    for name in ("COVERAGE_PROCESS_START", "COVERAGE_PROCESS_CONFIG"):  # It imports them itself.
        monkeypatch.delenv(name, raising=False)
    store(python=sampled(stack(900, 4)))
    script = "import sys, pathlib\nfrom manydoor_profiler._analysis.run_report import report\n"
    script += "print(report(pathlib.Path.cwd(), 0), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], cwd=project, text=True).split()
    assert "shop.py:4" in words
    assert not {"pydantic", "typing_extensions", "dataclasses"} & set(words)


@pytest.mark.slow
def test_a_real_import_is_start_up(project):
    (project / "heavy.py").write_text("import time\ntime.sleep(0.6)\n")
    (project / "work.py").write_text("import time\nimport heavy\ntime.sleep(0.5)\n")
    text = run(project, sys.executable, "work.py").stderr
    assert text.index("work.py:3  time.sleep(0.5)") < text.index("start-up and imports")
    assert "at heavy.py:2)" in text


@pytest.mark.slow
def test_a_real_script_gets_its_line(project):
    work = (
        "import time\nimport manydoor_profiler\nwith manydoor_profiler.record('nap'):\n    time.sleep(0.5)\n"
    )
    (project / "work.py").write_text(work)
    assert "work.py:4  time.sleep(0.5)" in run(project, sys.executable, "work.py").stderr


def test_one_pause_of_the_garbage_collector_is_blamed_on_no_line(tools, store):
    store(python=sampled(stack(900, 4, beneath="gc.collect") | {"samples": 1}))
    [point] = points(tools)
    assert point.endswith("in a pause of Python's garbage collector, which may fall on any line")
