import pytest

from manydoor_profiler._analysis import selection
from tests.plugins.profiler.stored import error, event, events, sampled, stack


def repeats(line, ms):
    return events(event(f"SELECT c{'x' * line}", line, count=80, ms=ms))


def figures(section, *names):
    return [(cause["at"].split()[0], *(cause[name] for name in names)) for cause in section]


def test_a_store_within_the_cap_is_read_whole(tools, store):
    for _ in range(3):
        store("/old", 250, sql=repeats(4, 200))
        store("/old", 5, state="failed", status=500, exception=error())
    for _ in range(101):
        store("/new", 5)
    summary = tools("summary")
    assert figures(summary["repeated"], "profiles", "total_ms") == [("shop.py:4", 3, 600)]
    assert figures(summary["errors"], "profiles") == [("shop.py:13", 3)]
    assert summary["note"] == "Read 107 profiles."


def test_a_cause_also_counts_where_something_else_outweighs_it(tools, store):
    store(ms=200, python=sampled(stack(200, 4)))
    store(ms=5200, python=sampled(stack(200, 4), stack(5000, 14, function="weigh")))
    assert figures(tools("summary")["hot_lines"], "profiles", "total_ms")[1] == ("shop.py:4", 2, 400)


def test_past_the_cap_old_and_rare_causes_keep_their_rank_and_figures_are_estimates(
    tools, store, monkeypatch
):
    monkeypatch.setattr(selection, "MAX_READ", 30)
    store("/books", 5, state="failed", status=500, exception=error())
    for number in range(60):
        store(f"test_{number}", 120, "job", sql=repeats(4, 100))
    store("/rare", 2100, sql=repeats(5, 2000))
    for _ in range(60):
        store("/books", 60, sql=repeats(8, 50))
    summary = tools("summary")
    assert figures(summary["repeated"], "estimated_profiles", "estimated_total_ms") == [
        ("shop.py:4", pytest.approx(60, rel=0.15), pytest.approx(6000, rel=0.15)),
        ("shop.py:8", pytest.approx(60, rel=0.15), pytest.approx(3000, rel=0.15)),
        ("shop.py:5", 1, 2000),
    ]
    assert figures(summary["errors"], "estimated_profiles") == [("shop.py:13", 1)]
    assert not summary["repeated"][0].keys() & {"profiles", "total_ms"}
    assert "estimated from a sample of 30" in summary["note"]


def test_different_exceptions_at_one_line_are_counted_apart(tools, store):
    for kind, message in [("KeyError", "'a'"), ("KeyError", "'b'"), ("TypeError", "no")]:
        store(state="failed", status=500, exception={**error(kind), "message": message})
        store(handled=[{"type": kind, "message": message, "at": "shop.py:4"}])
    errors = tools("summary", limit=10)["errors"]
    assert [(cause["what"].split(": ")[1], cause["profiles"]) for cause in errors] == [
        ("KeyError", 2),
        ("TypeError", 1),
    ] * 2


def test_exceptions_that_pass_only_through_a_launcher_are_told_apart_by_their_message(tools, store):
    frames = [{"at": "manage.py:4", "function": "<module>", "app": True}]
    for message in ("port 8000 is in use", "port 8001 is in use", "no such app"):
        exception = {"type": "CommandError", "message": message, "frames": frames}
        store("manage.py", 5, "command", "failed", exception=exception)
    assert [cause["profiles"] for cause in tools("summary")["errors"]] == [2, 1]
