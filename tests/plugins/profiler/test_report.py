"""The data and the file of `profiler_report`. test_report_in_browser.py looks at what is drawn."""

import json
import os
import re
import stat
import subprocess
import sys
import time
from base64 import b64decode
from pathlib import Path

import pytest

from manydoor import App, Failure
from manydoor_profiler._report import pages, saving
from tests.plugins.profiler import recorded
from tests.plugins.profiler.stored import error, event, events, sampled, stack, storing


def data_in(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def html_of(reply):
    return Path(reply["path"]).read_text()


def only_profile(reply):
    (profile,) = data_in(html_of(reply))["profiles"].values()
    return profile


def outline(node):
    return (node.get("place", node["name"]), node["ms"], *map(outline, node["children"]))


def test_the_page_has_the_verdict_of_the_reply_with_the_lines_round_it(tools, store):
    cure = {"cure": 'select_related("author")', "origin": "shop.py:2"}
    sql = events(event("SELECT a", count=300, ms=800, **cure), event("SELECT b", line=2))
    store(sql=sql, unrecorded={"libraries": ["pycurl"]})
    profile = only_profile(tools("report", id="latest"))
    (point,) = profile["verdict"]["points"]
    reply = tools("get")["verdict"]
    assert f"- {point['share']:.0%} (800 ms) {point['headline']}\n" in reply
    assert [line.get("place") for line in point["proof"]] == ["shop.py:4", "shop.py:3", None, "shop.py:2"]
    assert point["excerpt"]["first"] == 1
    assert point["excerpt"]["text"].splitlines()[3] == "        name = book.author.name"
    assert profile["verdict"]["blind_spots"] == reply.splitlines()[-1:]
    sites = [(site["place"], site["count"], site["is_repeated"]) for site in profile["sites"]]
    assert sites == [("shop.py:4", 300, True), ("shop.py:2", 1, False)]


def test_the_flame_graph_merges_stacks_and_sets_extra_time_apart(tools, store):
    python = sampled(
        stack(500, 13, 5, function="weigh"),
        stack(200, 14, 5, function="weigh", beneath="time.sleep", activity="waiting"),
        stack(100, 4, event="sql"),
        stack(50, 13, function="weigh", thread="pool"),
    )
    store(sql=events(event("SELECT a")), python=python, background={"ms": 30, "stacks": [stack(30, 9)]})
    flame = only_profile(tools("report", id="latest"))["flame"]
    assert outline(flame) == (
        "all sampled time",
        880,
        ("shop.py:5", 700, ("shop.py:13", 500), ("shop.py:14", 200, ("waiting in time.sleep", 200))),
        ("shop.py:4", 100, ("sql calls", 100)),
        ("thread pool", 50, ("shop.py:13", 50)),
        ("after the response", 30, ("shop.py:9", 30)),
    )
    assert flame["children"][0]["name"] == "books"


def test_a_repeat_is_recorded_from_its_first_start_to_its_last_end(project, tools):
    script = """
        import sqlite3, time
        db = sqlite3.connect(":memory:")
        for _ in range(3):
            db.execute("SELECT 1")
            time.sleep(0.01)
    """
    recorded.write(project, job=script)
    recorded.python(project, "job.py")
    profile = only_profile(tools("report", id="latest"))
    (entry,) = profile["sites"][0]["entries"]
    assert entry["at_ms"] + 19 < entry["end_ms"] < profile["ms"]


def test_secrets_stay_out_of_every_kind_of_page(project, store):
    # The profiles were stored before the redactor knew of these.
    (project / ".env").write_text("API_TOKEN=learnt-later-4711\n")
    (project / "manydoor.toml").write_text("[redaction]\npatterns = ['ACME-\\d+']\n")
    key = "\n".join(
        ["-----BEGIN PRIVATE KEY-----", *["MIIEvQIBADANBgkq" * 4] * 6, "-----END PRIVATE KEY-----"]
    )
    (project / "keys.py").write_text(f'KEY = """{key}"""\nsign(KEY)\n')
    leaky = {
        "exception": {**error(line=9), "message": "learnt-later-4711"},
        "sql": events(event("SELECT ACME-123", line=8, count=9, ms=400)),
        "watches": {"hits": [{"values": {"password": "plain words"}}], "not_shown": 0},
        "python": sampled(stack(500, 8), {**stack(400), "places": ["keys.py:9"]}),
    }
    for _ in range(2):
        store("/books/ACME-123", state="failed", **leaky)
    with App(project=project) as app:
        for arguments in ({}, {"id": "latest"}, {"before": "previous"}):
            html = html_of(app.call("profiler_report", arguments))
            assert "connect(password=" in html
            assert re.findall("learnt-later|ACME-123|hunter2|plain words|MIIE", html) == []


def test_only_a_profile_that_is_newer_than_a_file_quotes_it(project, tools, store):
    slow = sampled(stack(900, 13, 5, function="weigh"))
    old = store(python=slow)
    now = time.time()
    os.utime(project / "shop.py", (now, now))
    new = store(python=slow)
    data = data_in(html_of(tools("report", before="previous")))
    assert data["comparison"] == {"before": old, "after": new, "changes": tools("compare")["changes"]}
    before, after = data["profiles"][old], data["profiles"][new]
    assert ["excerpt" in side["verdict"]["points"][0] for side in (before, after)] == [False, True]
    assert before["flame"]["children"][0]["code"] == "(the file has changed since)"
    assert data_in(html_of(tools("report", before=old)))["comparison"]["after"] == new


def test_the_index_keeps_the_worst_and_the_newest_within_its_bounds(tools, store, monkeypatch):
    failed = store("/old", state="failed", exception=error())
    ids = [store(f"/books/{number}", 10 - number, route="/books/<id>") for number in range(8)]
    monkeypatch.setattr(pages, "MAX_RECENT", 3)
    reply = tools("report")
    data = data_in(html_of(reply))
    assert set(data["profiles"]) == {failed, ids[0], *ids[-3:]}
    assert data["index"]["ranking"]["errors"] == tools("summary")["errors"]
    assert reply["shows"] == "an index of 9 profiles, of which 5 can be opened"
    assert list(data_in(html_of(tools("report", name="old")))["profiles"]) == [failed]
    monkeypatch.setattr(pages, "FULL_BYTES", 1)
    assert list(data_in(html_of(tools("report")))["profiles"]) == ids[-1:]


def test_pages_are_private_and_only_old_pages_are_deleted(project, tools, store, monkeypatch):
    monkeypatch.setattr(saving, "MAX_KEPT", 2)
    folder = project / ".manydoor/profiler/reports"
    paths = []
    for age in (30, 20, 10):
        paths.append(Path(tools("report", id=store())["path"]))
        os.utime(paths[-1], (time.time() - age,) * 2)
        (folder / "my-notes.html").touch()
    assert set(folder.iterdir()) == {*paths[1:], folder / "my-notes.html"}
    assert stat.S_IMODE(paths[-1].stat().st_mode) == 0o600


def test_what_cannot_be_shown_or_written_is_an_error(project, tools, store):
    with pytest.raises(Failure, match="Nothing has been recorded"):
        tools("report")
    store()
    for arguments, message in [
        ({"id": "../../page"}, "No profile '../../page'"),
        ({"name": "other"}, "No profile matches"),
        ({"before": "previous"}, "No profile like"),
    ]:
        with pytest.raises(Failure, match=message):
            tools("report", **arguments)
    (project / ".manydoor/profiler/reports").touch()
    with pytest.raises(Failure, match="Cannot write the page"):
        tools("report")


def test_another_tool_imports_none_of_it(project, store):
    store()
    command = [sys.executable, "-X", "importtime", "-m", "manydoor_cli", "tools", "call", "profiler_get"]
    imports = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True).stderr
    assert "manydoor_profiler._analysis" in imports
    assert "manydoor_profiler._report" not in imports


@pytest.fixture(scope="module")
def door_project(tmp_path_factory):
    project = tmp_path_factory.mktemp("report")
    (project / "manydoor.toml").touch()
    storing(project)(exception=error())
    return project


@pytest.mark.slow
def test_each_door_gives_a_short_reply_and_the_whole_page_as_a_resource(door):
    reply = door.call("profiler_report")
    assert len(json.dumps(reply)) < 1000
    saved, read = html_of(reply), b64decode(door.read("profiler://report/index")["data"]).decode()
    time_made = r'"made":"[^"]+"'
    assert re.sub(time_made, "", read) == re.sub(time_made, "", saved)
