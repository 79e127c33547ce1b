"""The profile store and the snapshot in `released/` were written by the first release, for a Flask app."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from werkzeug.test import Client
from werkzeug.wrappers import Response

from manydoor import App
from manydoor_profiler import WsgiMiddleware

RELEASED = Path(__file__).with_name("released")


def install(name, folder):
    folder.mkdir(parents=True)
    return shutil.copy(RELEASED / name, folder)


def test_a_released_profile_store_opens_whole_and_takes_more(tmp_path):
    (tmp_path / "manydoor.toml").touch()
    with closing(sqlite3.connect(install("profiles.db", tmp_path / ".manydoor/profiler"))) as db:
        stored = {id: json.loads(body) for id, body in db.execute("SELECT id, body FROM profiles")}
    Client(WsgiMiddleware(Response(), project=tmp_path)).get("/new", buffered=True)
    with App(project=tmp_path) as app:
        profiles = app.call("profiler_list", {})["profiles"]
        urls = {profile["url"]: profile["id"] for profile in profiles}
        assert urls.keys() == {"/new", "/books/1?token=[redacted]", "/books/0"}
        for id, parts in stored.items():
            for collector in parts.keys() - {"exception"}:
                detail = app.call("profiler_get", {"id": id, "collector": collector})["detail"]
                assert detail == parts[collector]
        findings = app.call("profiler_get", {"id": urls["/books/0"]})["findings"]
    assert (findings["exception"]["type"], findings["exception"]["at"]) == ("ZeroDivisionError", "shop.py:12")
    assert findings["repeated_queries"][0]["count"] == 3


def test_a_released_snapshot_opens_whole(tmp_path):
    install("snapshot.json", tmp_path / ".manydoor/app")
    entries = json.loads((RELEASED / "snapshot.json").read_text())["entries"]
    with App(project=tmp_path) as app:
        assert [app.call("app_get", {"id": entry["id"]})["entry"] for entry in entries] == entries
        found = app.call("app_search", {"query": "/books/7"})["entries"]
    assert [entry["source"] for entry in found] == ["shop.py:7"]
