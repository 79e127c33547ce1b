import json

import pytest

from manydoor import Failure
from tests.plugins.app.live_projects import DJANGO, FLASK
from tests.plugins.app.projects import Project


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("club"), DJANGO)
    project.call("refresh")
    return project


def test_djangos_commands_are_found_without_importing_them(club):
    own, *others = club.call("search", kind="command")["entries"]
    assert own == {"id": "command:expire", "summary": "End old memberships.", "source": club.at("expire")}
    assert {"id": "command:migrate", "summary": "of django.core"} in others
    assert not (club.root / "ran").exists()


def test_flasks_commands(tmp_path):
    project = Project(tmp_path, FLASK)
    project.call("refresh")
    entry = {"id": "command:users add", "summary": "Make a user.", "source": project.at("add")}
    assert project.call("search", kind="command")["entries"] == [entry]
    assert "by their decorators" in project.call("search", kind="task")["note"]


def test_tasks_are_found_though_the_app_never_imports_them(club):
    assert {entry["id"]: entry["source"] for entry in club.call("search", kind="task")["entries"]} == {
        "task:billing.charge": club.at("charge"),
        "task:club.chores.dust": club.at("dust"),
        "task:club.chores.sweep": club.at("sweep"),
        "task:club.reports.yearly": club.at("yearly"),
        "task:club.tasks.Export": club.at("export"),
        "task:club.tasks.remind": club.at("remind"),
    }
    assert club.ids(query="remind") == ["task:club.tasks.remind"]
    assert club.get("charge")["function"] == "club.tasks.charge"


def test_a_snapshot_from_before_commands_says_that_it_lacks_them(club, tmp_path):
    (file,) = club.root.glob(".manydoor/app/*")
    snapshot = json.loads(file.read_text())
    del snapshot["has_commands"]
    snapshot["entries"] = [entry for entry in snapshot["entries"] if not entry["id"].startswith("command:")]
    old = Project(tmp_path, DJANGO | {".manydoor/app/old.json": json.dumps(snapshot)})
    for arguments in ({"kind": "command"}, {"query": "expire"}):
        assert "app_refresh adds them" in old.call("search", **arguments)["note"]
    with pytest.raises(Failure, match="app_refresh adds them"):
        old.get("command:expire")
    assert len(old.ids(kind="task")) == 6
