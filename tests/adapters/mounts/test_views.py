"""A mounted tool's view, icons and hints."""

import json
from base64 import b64decode

import pytest

from manydoor import App, Caller
from manydoor.testing import Stage
from manydoor_mcp.testing import stdio
from tests.adapters.mounts.projects import mount, project, refusal

CHART = "ui://up/chart/c/1.html"


def listed(app):
    return {(spec.kind, spec.name): spec for spec in app.gateway().served(Caller("local"))}


def test_labels_and_views_pass_through(tmp_path, caplog):
    with App(project(tmp_path, mount("up", "views") + "tools.chart.tags = ['plots']")) as app:
        specs = listed(app)
        chart, note, poll = (specs["tool", f"up_{name}"] for name in ("chart", "note", "poll"))
        assert (chart.view, chart.open_world, chart.icons) == (
            CHART,
            False,
            ({"src": "https://a.example/c.png"},),
        )
        page = specs["resource", "up_chart"]
        assert (page.uri, page.tags, page.ui) == (CHART, ("plots", "view"), {"prefersBorder": True})
        assert (poll.view, poll.visibility, poll.open_world) == (None, "app", None)

        assert (note.icons, specs["resource", "up_note"].uri) == ((), "up:note://a")
        assert "the icons of note are left out" in caplog.text
        assert app.read(note.view).endswith("let token=a</script>")
        assert app.read("up:ui://c/1.html")["text"].startswith("<script>")


@pytest.mark.parametrize("keys", ["exclude = ['chart']", "[doors.python]\ndeny = ['up_chart']"])
def test_a_view_goes_with_its_tool(tmp_path, keys):
    with App(project(tmp_path, mount("up", "views") + keys)) as app:
        assert ("resource", "up_chart") not in listed(app)
        refusal("not_found" if "exclude" in keys else "permission_denied", app.read, CHART)


@pytest.mark.slow
def test_a_host_gets_the_page_with_its_settings_and_the_tools_names(tmp_path):
    with stdio(Stage(project(tmp_path, mount("up", "views") + "tools.poll.name = 'more'"))) as host:
        tools = {tool["name"]: tool for tool in host.send("list_tools")["tools"]}
        (page,) = host.send("read_resource", tools["up_chart"]["_meta"]["ui"]["resourceUri"])["contents"]
    assert tools["up_more"]["_meta"]["ui"] == {"visibility": ["app"]}
    assert page["_meta"]["ui"] == {"csp": {"connectDomains": ["https://a.example"]}}
    added, _, own = page["text"].partition("</script>")
    options = json.loads(b64decode(added.partition('atob("')[2].partition('"')[0]))
    assert options["names"] == {"chart": "up_chart", "poll": "up_more"}
    assert own.startswith('<script>app.callServerTool({name:"poll"});')
