"""The page of `profiler_report`, in Chromium."""

import os
import shutil
from pathlib import Path

import pytest

from manydoor_profiler._store import FILE
from tests.plugins.profiler.browser import chromium
from tests.plugins.profiler.stored import error, event, events, sampled, stack
from tests.waiting import eventually

pytestmark = pytest.mark.slow

MARKUP = """</script><!--<script>ran=1</script>"'><img src=x onerror=ran=1>$data"""
HOSTILE = f"{MARKUP}\u2028\u202e\x1b"
OPEN_EVERYTHING = """(async () => {
    for (let closed; closed = document.querySelector("details:not([open])");) {
        await new Promise((resolve) => { closed.addEventListener("toggle", resolve); closed.open = true; });
    }
})()"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Chromium is not installed.")
    with chromium(program, tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    yield browser
    assert browser.seen("Runtime.exceptionThrown") == []


def follow(tab, selector, text=""):
    tab.evaluate("void (followed = new Promise((resolve) => addEventListener('hashchange', resolve)))")
    tab.click(selector, text)
    tab.evaluate("followed.then(() => null)")


def test_recorded_text_stays_text_and_nothing_is_requested(tab, project, tools, store):
    (project / "evil.py").write_text(f"# {HOSTILE}\n" * 3)
    entry = event(HOSTILE, count=9, ms=300, end_ms=900, site="evil.py:2", cure=HOSTILE, error=HOSTILE)
    inner = {"id": store(HOSTILE), "kind": "request", "state": "ok", "url": HOSTILE, "ms": 1, "queries": 0}
    parts = {
        "request": {"handler": HOSTILE, "headers": {HOSTILE: HOSTILE}},
        "exception": {**error(HOSTILE), "message": HOSTILE},
        "refusal": {"reason": HOSTILE, "fields": [{"name": HOSTILE}]},
        "sql": events(entry),
        HOSTILE: events(entry),
        "python": sampled({**stack(600, beneath=HOSTILE, thread=HOSTILE), "places": [f"{HOSTILE}:1"]}),
        "watches": {"hits": [{"watch": HOSTILE, "at": "evil.py:2", "hit": 1, "values": {HOSTILE: HOSTILE}}]},
        "background": {"ms": 50, "exception": error(HOSTILE), "stacks": [stack(50, 4)]},
        "inner": {"count": 1, "queries": 0, "profiles": [inner]},
        "unrecorded": {"notes": [HOSTILE]},
    }
    for _ in range(2):
        store(HOSTILE, kind="test", state="failed", **parts)
    for arguments in ({}, {"before": "previous"}, {"id": "latest"}):
        url = tools("report", **arguments)["url"]
        tab.open(url, width=390)
        tab.evaluate(OPEN_EVERYTHING)
        (text,) = tab.texts("main")
        assert MARKUP in text
        assert not {"\u2028", "\u202e", "\x1b"} & set(text)
        assert tab.evaluate("[typeof ran, document.scripts.length, document.images.length]") == [
            "undefined",
            2,
            0,
        ]
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")] == [url]
        assert tab.seen("Log.entryAdded") + tab.seen("Runtime.exceptionThrown") == []
    assert f"# {MARKUP}\\u2028\\u202e\\u001b" in tab.texts(".guilty code")


def test_the_policy_stops_markup_and_requests(tab, tools, store):
    tab.open(tools("report", id=store())["url"])
    assert tab.evaluate("try { document.body.innerHTML = '<b>' } catch (error) { error.name }") == "TypeError"
    assert tab.evaluate("fetch('data:,').then(() => 'sent', () => 'blocked')") == "blocked"


def test_the_flame_graph_zooms_by_mouse_and_by_keyboard(tab, tools, store):
    store(python=sampled(stack(600, 4), stack(300, 13, 5), stack(100, 14, 5)))
    tab.open(tools("report", id="latest")["url"])

    def shares():
        widths = tab.evaluate("[...document.querySelectorAll('.frame')].map((frame) => frame.offsetWidth)")
        return [round(width / widths[0], 2) for width in widths]

    assert shares() == [1, 0.6, 0.4, 0.3, 0.1]
    tab.click(".frame", "shop.py:5")
    assert shares() == [1, 1, 0.75, 0.25]
    tab.press("Escape")
    assert shares() == [1, 0.6, 0.4, 0.3, 0.1]
    tab.evaluate("[...document.querySelectorAll('nav button')].at(-1).focus()")
    eventually(lambda: tab.press("Tab") or tab.evaluate("document.activeElement.matches('.frame')"))
    for key in ("ArrowDown", "ArrowRight", "ArrowDown", "Enter"):
        tab.press(key)
    assert shares() == [1, 1, 1]
    assert tab.texts(".caption code") == ["first = len(name)"]


def test_the_timeline_draws_only_what_was_recorded(tab, tools, store):
    one = event("SELECT a", line=2, at_ms=100, ms=200)
    loop = event("SELECT b", line=4, at_ms=400, ms=30, count=30, end_ms=900)
    store(ms=1000, sql=events(one, loop))
    tab.open(tools("report", id="latest")["url"])
    marks = (
        "[...document.querySelectorAll('.row .mark')].map((m) => [m.className, m.style.left, m.style.width])"
    )
    assert tab.evaluate(marks) == [["mark", "10%", "20%"], ["mark repeats", "40%", "50%"]]


def test_the_index_filters_and_leads_to_each_profile_and_back(tab, tools, store):
    store("/broken", state="failed", status=500, exception=error())
    store("/quick")
    tab.open(tools("report")["url"])
    follow(tab, "a.row", "KeyError")
    assert tab.texts("h1") == ["500GET /broken"]
    follow(tab, "a.back")
    tab.click("input")
    tab.send("Input.insertText", text="QUICK")
    assert tab.texts(".filters ~ .card .name") == ["200GET /quick"]
    follow(tab, ".filters ~ .card a")
    assert tab.texts("h1") == ["200GET /quick"]
    follow(tab, "a.back")
    assert tab.texts(".filters + .note") == ["1 of the 2 in this file"]


def test_profiles_of_the_first_release_are_drawn(tab, project, tools):
    (project / FILE).parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "released/profiles.db", project / FILE)
    tab.open(tools("report")["url"])
    follow(tab, "a.row", "ZeroDivisionError")
    tab.evaluate(OPEN_EVERYTHING)
    (text,) = tab.texts("main")
    assert "This profile has no samples" in text
    assert "when the others ran was not recorded" in text
    assert "undefined" not in text
    assert "NaN" not in text
