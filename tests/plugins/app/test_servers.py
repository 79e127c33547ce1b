import re
import shlex
from pathlib import Path

import pytest

import manydoor_app
from manydoor import Failure
from manydoor.testing import Stage, connect
from tests.plugins.app.projects import Project
from tests.plugins.webapps.servers import make_project, serve

pytestmark = pytest.mark.slow


def commands_in(file):
    """Return the words after `manydoor` of each command in a Markdown file's `sh` fences."""
    fences = re.findall(r"```sh\n(.*?)```", file.read_text(), re.DOTALL)
    return [shlex.split(line)[1:] for fence in fences for line in fence.splitlines()]


@pytest.mark.parametrize("server", ["django-uvicorn", "flask-gunicorn", "fastapi-uvicorn"])
def test_the_middleware_writes_a_snapshot_that_refresh_can_repeat(tmp_path, server):
    framework = server.partition("-")[0]
    project = Project(make_project(framework, tmp_path))
    with serve(server, tmp_path) as shop:
        assert shop.request("/books").status == 200
    first = project.call("search", limit=1000)
    assert (first["snapshot"]["app"], first["snapshot"]["framework"]) == ("shop", framework)
    assert "stale" not in first["snapshot"]
    (route,) = project.call("search", query="/books", kind="route")["entries"]
    file, line = route["source"].split(":")
    assert "def books(" in (tmp_path / file).read_text().splitlines()[int(line) - 1]
    assert "manydoor_profiler" in project.ids(kind="middleware")[0]
    assert len(project.ids(kind="model")) == 2

    assert "other_apps" not in project.call("refresh")["snapshot"]
    again = project.call("search", limit=1000)["entries"]
    # The profiler connects its own receivers after the first snapshot.
    places = [
        (entry["id"], entry.get("source")) for entry in again if " manydoor_profiler." not in entry["id"]
    ]
    assert places == [(entry["id"], entry.get("source")) for entry in first["entries"]]

    (settings,) = tmp_path.rglob("settings.py")
    settings.write_text("import missing\n")
    assert project.call("refresh")["error"]["source"] == f"{settings.relative_to(tmp_path).as_posix()}:1"
    assert project.call("search", limit=100)["entries"] == again[:100]


def test_every_command_in_the_docs_and_the_skill_runs(tmp_path):
    page = Path(__file__).parents[3] / "docs/plugins/app.md"
    stage = Stage(make_project("django", tmp_path))
    (tmp_path / "manydoor.toml").write_text(re.search(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)[1])
    files = [page, *Path(manydoor_app.__file__).parent.glob("skills/app-wiring/**/*.md")]
    commands = dict.fromkeys(tuple(words) for file in files for words in commands_in(file))
    assert len(commands) > 10
    for words in commands:
        done = stage.run(*words)
        assert done.returncode == 0, done.stderr
        assert "\nerror:" not in done.stdout
        assert "Nothing matches" not in done.stdout or words[-1] in ("dependency", "task")


def test_a_network_door_runs_code_only_if_its_allow_names_the_tool(tmp_path):
    (tmp_path / "web.py").write_text("app = print")
    config = '[plugins.app]\nboot = "web:app"\n[doors.grpc]\napprove = ["app_eval"]\n'
    (tmp_path / "manydoor.toml").write_text(config + 'allow = ["*"]')
    with connect("grpc", Stage(tmp_path)) as client:
        assert "app_eval" not in [tool["name"] for tool in client.list("tool")]
        with pytest.raises(Failure):
            client.call("app_eval", {"code": "open('ran', 'w')"})
    assert not (tmp_path / "ran").exists()
    (tmp_path / "manydoor.toml").write_text(config + 'allow = ["app_eval"]')
    with connect("grpc", Stage(tmp_path)) as client:
        assert client.call("app_eval", {"code": "6 * 7"})["value"] == 42
