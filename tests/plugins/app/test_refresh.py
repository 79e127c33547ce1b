import json
import os
import venv

import pytest

from manydoor import Failure
from tests.plugins.app.projects import DJANGO, Project, timed_out_at
from tests.waiting import ends

CONFIG = '[plugins.app]\nboot = "web:app"\n'
WEB = "import parts\napp = lambda environ, start: []"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    files = {"manydoor.toml": CONFIG, "web.py": WEB, "parts.py": "import config", "config.py": "SIZE = 1"}
    project = Project(tmp_path, files)
    assert project.call("refresh")["booted"]
    return project


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("print('noise')\n1 / 0", "ZeroDivisionError"),
        ("\nSIZE = (", "SyntaxError"),
        ("import json\njson.loads('')", "JSONDecodeError"),
        ("import sys\nsys.exit('no')", "SystemExit"),
        ("\ninput()", "EOFError"),
    ],
)
def test_a_failed_boot_names_its_line_and_keeps_the_snapshot(project, code, kind):
    before = project.stored()
    (project.root / "config.py").write_text(code)
    reply = project.call("refresh")
    assert (reply["booted"], reply["error"]["type"], reply["error"]["source"]) == (False, kind, "config.py:2")
    assert [frame["source"] for frame in reply["error"]["called_from"]] == ["parts.py:1", "web.py:1"]
    assert reply["snapshot"]["stale"].startswith("config.py changed")
    assert project.stored() == before
    assert not (project.root / "__pycache__").exists()
    assert project.get("setting:SIZE")["value"] == 1


def test_a_boot_error_that_django_wraps_or_defers(tmp_path):
    project = Project(tmp_path, DJANGO | {"mall/urls.py": "\nPASSWORD = 'db-pass-77ab31' + 1"})
    reply = project.call("refresh")
    assert reply["error"]["source"] == "mall/urls.py:2"
    assert "db-pass" not in json.dumps(reply)


def test_a_hung_boot_names_its_line_and_leaves_no_process(project):
    def refresh(seconds):
        (project.root / "manydoor.toml").write_text(f"{CONFIG}timeout = {seconds}")
        return project.call("refresh")

    (project.root / "config.py").write_text(
        "import pathlib, subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        "pathlib.Path('pid').write_text(str(child.pid))\n"
        "child.wait()"
    )
    timed_out_at("config.py:4", refresh)
    assert ends(int((project.root / "pid").read_text()))


def test_a_crash_is_reported(project):
    (project.root / "config.py").write_text("import os; os._exit(9)")
    assert "exited with status 9" in project.call("refresh")["error"]["message"]


@pytest.mark.parametrize(("folder", "setting"), [(".venv", ""), ("env", ""), ("py", '\npython = "py"')])
def test_the_projects_own_interpreter_needs_no_manydoor(tmp_path, monkeypatch, folder, setting):
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    venv.create(tmp_path / folder, symlinks=os.name != "nt")
    config = "import os, sys\nHOME, MODE = sys.prefix, os.environ['MODE']"
    files = {
        "manydoor.toml": CONFIG + "env = {MODE = 'dev'}" + setting,
        "web.py": WEB,
        "parts.py": "import config",
    }
    project = Project(tmp_path, files | {"config.py": config})
    assert project.call("refresh")["booted"]
    assert project.get("setting:HOME")["value"] == str(tmp_path / folder)


def test_several_apps_keep_their_own_snapshots(tmp_path):
    files = {f"{name}.py": f"import {name}_.config\napp = print" for name in ("a", "b")}
    files |= {f"{name}_/config.py": f"NAME = '{name}'" for name in ("a", "b")}
    project = Project(tmp_path, files | {"manydoor.toml": '[plugins.app.boot]\none = "a:app"\ntwo = "b:app"'})
    project.call("refresh", app="one")
    assert project.call("refresh", app="two")["snapshot"]["other_apps"] == ["one"]
    assert project.get("setting:NAME")["value"] == "b"
    assert project.call("get", id="NAME", app="one")["entry"]["value"] == "a"


def test_age_damage_and_newer_versions(project):
    (file,) = project.root.glob(".manydoor/app/*")
    snapshot = json.loads(file.read_text())
    file.write_text(json.dumps(snapshot | {"time": snapshot["time"] - 7300}))
    assert project.call("search")["snapshot"]["age"] == "2 h"
    file.write_text("{")
    assert project.call("refresh")["booted"]
    file.write_text(newer := json.dumps({"version": 2}))
    for tool in ("search", "refresh"):
        with pytest.raises(Failure, match="Upgrade manydoor"):
            project.call(tool)
    assert file.read_text() == newer


def test_an_empty_project_is_told_what_to_add(tmp_path):
    with pytest.raises(Failure, match=r"manydoor_profiler\.DjangoMiddleware"):
        Project(tmp_path).call("search")
    with pytest.raises(Failure, match='boot = "module:app"'):
        Project(tmp_path).call("refresh")
