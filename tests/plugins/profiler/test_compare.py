import pytest

from tests.plugins.profiler.stored import event, events, sampled, stack

OTHER = stack(20_000, 14, function="weigh")
HELPERS = [stack(90, 20 + 20 * number, 5, function=f"helper{number}") for number in range(9)]


def verdicts(tools, before, after, about=""):
    changes = tools("compare", before=before, after=after)["changes"][:-1]
    return [change.partition(", shop.py")[0] for change in changes if about in change]


@pytest.mark.parametrize(
    ("stacks", "calls", "times"),
    [
        ([stack(200, 4)], {}, "200 ms -> 200 ms"),
        (HELPERS, {}, "810 ms -> 810 ms"),
        ([stack(1400, 1, startup=True)], {}, "1.4 s -> 1.4 s"),
        ([], {"sql": events(event("SELECT a", ms=200))}, "200 ms -> 200 ms"),
    ],
    ids=["line", "helpers", "start-up", "query"],
)
def test_a_cause_that_is_only_outweighed_has_not_changed(tools, store, stacks, calls, times):
    alone = store(ms=1500, python=sampled(*stacks), **calls)
    outweighed = store(ms=21_500, python=sampled(*stacks, OTHER), **calls)
    assert verdicts(tools, alone, outweighed) == [f"Still slow ({times}", "Newly slow (20.0 s"]
    assert verdicts(tools, outweighed, alone) == ["No longer slow (was 20.0 s", f"Still slow ({times}"]


@pytest.mark.parametrize(
    ("ms", "forwards", "backwards"),
    [(900, "Quicker", "Slower"), (50, "No longer slow", "Newly slow")],
)
def test_a_cause_is_gone_only_when_little_of_it_is_left(tools, store, ms, forwards, backwards):
    slow = store(ms=25_000, python=sampled(stack(5000, 4), OTHER))
    quick = store(ms=21_000, python=sampled(stack(ms, 6), OTHER))
    assert verdicts(tools, slow, quick, "books()")[0].startswith(f"{forwards} (5.0 s -> {ms} ms")
    assert verdicts(tools, quick, slow, "books()")[0].startswith(f"{backwards} ({ms} ms -> 5.0 s")


def test_a_repetition_that_is_only_spread_over_lines_has_not_changed(tools, store):
    together = store(sql=events(event("SELECT a", count=4)))
    spread = store(sql=events(event("SELECT a", count=2), event("SELECT a", 5, count=2)))
    assert verdicts(tools, together, spread) == ["Still repeated (4 -> 4 times"]
    assert verdicts(tools, spread, together) == ["Still repeated (4 -> 4 times"]


def test_a_test_tells_what_changed_in_the_requests_that_it_made(tools, store):
    def run(*ids):
        return store(
            "test_view", kind="test", inner={"count": len(ids), "profiles": [{"id": id} for id in ids]}
        )

    loop = events(event("SELECT a", count=200))
    slow = run(store("/login"), store("/books/1", route="/books/<id>", sql=loop))
    fixed = run(store("/books/2", route="/books/<id>"))
    assert verdicts(tools, slow, fixed) == [
        "In its GET /books/2: No longer repeated (200 -> 0 times",
        "Made less often: GET /login.",
    ]
    assert verdicts(tools, slow, run("dropped")) == [
        "Not compared: 1 inner profile, no longer listed or stored."
    ]
