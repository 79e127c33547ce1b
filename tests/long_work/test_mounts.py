"""Mounts forward a server's questions, and wait for its tasks."""

import json
import shutil
from contextlib import contextmanager
from functools import partial

import pytest

from manydoor import App, Channel
from manydoor.testing import Stage
from tests.adapters.cli.test_terminal import on_terminal
from tests.adapters.mounts.projects import mount, project
from tests.doors.projects import refusal
from tests.long_work.projects import EXPORTED, lines_of, make_project
from tests.long_work.test_questions import call, check_questions

pytestmark = pytest.mark.slow


@contextmanager
def mounting(tmp_path, transport):
    """Yield the folder of a project that mounts another Manydoor. On stdio it speaks the handshake era."""
    (tmp_path / "inner").mkdir()
    inner = make_project(tmp_path / "inner")
    if transport == "stdio":
        yield project(tmp_path / "outer", mount(command=[*inner.command, "serve", "mcp"]))
        return
    with inner.serve("mcp-http=127.0.0.1:0", "--no-auth") as server:
        url = f"http://{server.addresses['mcp-http']}/mcp"
        yield project(tmp_path / "outer", f"mounts.up.url = {json.dumps(url)}")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_questions_and_tasks_pass_through(tmp_path, transport):
    with mounting(tmp_path, transport) as folder, App(folder) as app:
        check_questions(partial(call, app), tmp_path / "trace", prefix="up_")
        assert app.call("up_jobs_export", {"year": 2026}) == EXPORTED
        assert app.call("up_jobs_batch") == "done"
        assert refusal(app.call, "up_jobs_refuse")[0] == "not_found"

        lines = []
        app.wait(
            app.gateway().request(
                "tool", "up_jobs_optional", {}, Channel(log=lambda *line: lines.append(line))
            )
        )
        assert "Nobody can be asked here" in lines[0][1]

        arguments = {"year": 1, "gate": "never", "trace": str(tmp_path / "slow")}
        request = app.gateway().request("tool", "up_jobs_export", arguments, Channel(timeout=2))
        assert refusal(app.wait, request)[0] == "timeout"
        assert lines_of(tmp_path / "slow", 2)[1] == "cancelled"


def test_a_kept_mount_asks_on_the_terminal(tmp_path):
    with mounting(tmp_path, "stdio") as folder:
        stage = Stage(folder, {"MANYDOOR_WARM": "1"})
        try:
            status, screen = on_terminal(
                stage, ["up_jobs_optional"], ("The mount up asks: Which name?", "Ada")
            )
        finally:
            stage.run("down")
    assert (status, "\nAda\r\n</untrusted" in screen) == (0, True)


@pytest.mark.skipif(not shutil.which("mcp-server-everything"), reason="mcp-server-everything is not on PATH")
def test_a_published_server_asks_and_runs_a_task_of_the_handshake_era(tmp_path):
    asked = []

    async def person(form):
        asked.append(form)
        return {"name": "Ada"}

    with App(project(tmp_path, mount(command=["mcp-server-everything"]))) as app:
        gateway = app.gateway(approve_all=True)
        request = gateway.request("tool", "up_trigger-elicitation-request", {}, Channel(elicit=person))
        assert "Ada" in app.wait(request).json
        assert asked[0].schema["required"] == ["name"]
        assert "tides" in str(app.call("up_simulate-research-query", {"topic": "tides"}, approve=True))
