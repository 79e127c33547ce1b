"""Views in Chromium, hosted by the extension's own bridge."""

import json
import sys
from hashlib import sha256

import pytest

from manydoor.testing import Stage
from tests.plugins.profiler.browser import chromium
from tests.plugins.profiler.stored import error, event, events, sampled, stack, storing
from tests.plugins.profiler.test_report_in_browser import HOSTILE, MARKUP, OPEN_EVERYTHING
from tests.views import foreign
from tests.views.hosting import Host, bundle, program
from tests.waiting import eventually

pytestmark = pytest.mark.slow

CONFIG = f"""
mounts.maps.command = {json.dumps([sys.executable, "-S", foreign.__file__])}
doors.mcp-http.reply_bytes = 4000
access.tokens.all = {{ sha256 = "{sha256(b"all").hexdigest()}" }}
access.tokens.few = {{ sha256 = "{sha256(b"few").hexdigest()}", allow = ["profiler_get"] }}
"""
FOREIGN_SCRIPT = """
import { App } from "@modelcontextprotocol/ext-apps";
window.app = new App({ name: "map", version: "1" });
window.first = new Promise((resolve) => (app.ontoolresult = resolve));
app.connect();
window.mentioned = ["password"];
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    (folder / "manydoor.toml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="module")
def store(project):
    return storing(project)


@pytest.fixture(scope="module")
def host(project, tmp_path_factory):
    with (
        Stage(project).serve("mcp-http=127.0.0.1:0") as server,
        chromium(program("chromium"), tmp_path_factory.mktemp("chromium")) as tab,
    ):
        yield Host(tab, server)


def test_the_profiler_draws_recorded_text_as_text_and_follows_its_host(host, store):
    inner = {"id": store("/inner"), "kind": "request", "state": "ok", "url": "/inner", "ms": 1, "queries": 0}
    queries = [event(f"SELECT {number} {'x' * 200}", ms=0.1) for number in range(40)]  # Over the budget.
    outer = store(
        HOSTILE,
        kind="test",
        state="failed",
        exception={**error(), "message": HOSTILE},
        sql=events(event(HOSTILE, line=8, ms=300), *queries),
        python=sampled(stack(600, 4)),
        inner={"count": 1, "queries": 0, "profiles": [inner]},
    )
    view = host.show("profiler_get", {"id": outer, "collector": "request"}, "all")
    eventually(lambda: view.texts(".frame"))
    view.evaluate(OPEN_EVERYTHING)
    (text,) = view.texts("main")
    assert MARKUP in text
    assert "SELECT 39" in text
    assert "hunter2" not in text
    assert not {"\u2028", "\u202e", "\x1b"} & set(text)
    assert view.evaluate("[typeof ran, document.scripts.length, document.images.length]") == [
        "undefined",
        2,
        0,
    ]
    eventually(lambda: view.evaluate("innerHeight") == 640)

    view.click("button.row", "/inner")
    eventually(lambda: view.texts("h1") == ["200GET /inner"])
    view.click(".back")
    eventually(lambda: MARKUP in view.texts("h1")[0])

    view.click(".expand")
    eventually(lambda: view.texts(".expand") == ["Leave full screen"])
    host.tab.evaluate("bridge.sendHostContextChange({theme: 'dark'})")
    eventually(lambda: view.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(19, 21, 24)")
    assert host.tab.evaluate("bridge.teardownResource({})") == {}
    assert host.tab.seen("Runtime.exceptionThrown") == []


def test_the_profiler_says_what_it_cannot_show(host, store):
    view = host.show("profiler_get", {"id": store("/refused")}, "few")
    eventually(lambda: view.texts("pre"))
    assert "GET /refused" in view.texts("pre")[0]
    assert "A view may not call profiler_view_data" in view.texts(".note")[0]

    host.tab.evaluate("bridge.sendToolResult({isError: true, content: [{type: 'text', text: '<b>No'}]})")
    eventually(lambda: view.texts("pre") == ["<b>No"])


def test_a_mounted_view_meets_its_own_names_and_results_and_no_other_plugin(host, project):
    script = bundle(FOREIGN_SCRIPT).replace("</script", "<\\/script")
    (project / "foreign.html").write_text(f"<!-- a -->\n<!DOCTYPE html><script>{script}</script>", "utf-8")
    view = host.show("maps_find_place", {}, "all")

    def call(name):
        return view.evaluate(f"app.callServerTool({{name: '{name}'}}).catch((error) => error.message)")

    assert view.evaluate("document.compatMode") == "CSS1Compat"
    for result in (view.evaluate("first"), call("find.place")):
        assert result["structuredContent"] == json.loads(result["content"][0]["text"]) == foreign.PLACE
    text_only = call("name")
    assert text_only["content"] == [{"type": "text", "text": '{"as": "text"}'}]
    assert "structuredContent" not in text_only
    assert call("password")["structuredContent"] == {"result": 3}
    [tiles] = view.evaluate("app.readServerResource({uri: 'maps://tiles'})")["contents"]
    assert (tiles["uri"], tiles["text"]) == ("maps://tiles", "two\nlines")
    assert "may not call maps_logs_search" in call("logs_search")
    visibility = (
        "Object.fromEntries([...tools].map(([name, tool]) => [name, tool._meta?.ui?.visibility ?? null]))"
    )
    listed = host.tab.evaluate(visibility)
    assert [listed[name] for name in ("logs_search", "maps_name", "maps_find_place")] == [
        ["model"],
        ["app"],
        None,
    ]
