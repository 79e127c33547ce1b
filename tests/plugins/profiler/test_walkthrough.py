"""docs/debugging.md and the skills, performed as they are written."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from manydoor import App
from manydoor.testing import Stage, connect
from manydoor_profiler.tools import plugin
from tests.plugins.profiler.running import started
from tests.plugins.webapps.servers import BOOKS, make_project, planted, serve

pytestmark = pytest.mark.slow
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")

PAGE = Path(__file__).parents[3] / "docs/debugging.md"
STEP = r"(?s)```sh\n(.*?)```.*?```text\n(.*?)```"


def shell(root, script):
    """Run a script to its end, and return all that it printed."""
    env = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    with started(root, "sh", "-ec", script, env=env, stderr=subprocess.STDOUT) as process:
        printed, _ = process.communicate(timeout=60)
    assert process.returncode == 0, (script, printed)
    return printed


def assert_shows(printed, example):
    """The example's lines are printed in order. In them, an ellipsis stands for any text."""
    lines = (".*".join(map(re.escape, line.split("…"))) for line in example.splitlines())
    assert re.search("(?s:.*)".join(lines), printed), printed


@pytest.mark.parametrize(
    ("server", "door_name"),
    [("django-runserver", "cli"), ("flask-gunicorn", "mcp"), ("fastapi-uvicorn", "grpc")],
)
def test_one_call_names_the_line_through_each_door_even_with_broken_settings(server, door_name, tmp_path):
    root = make_project(server.partition("-")[0], tmp_path)
    paths = ("/price", "/books")
    with serve(server, root) as shop:
        assert [shop.request(path).status for path in paths] == [500, 200]
    (settings,) = root.rglob("settings.py")
    settings.write_text("DEBUG = = True\n")
    with pytest.raises(AssertionError, match="SyntaxError"), serve(server, root):
        pass
    with App(project=root) as app:
        failing, slow = (app.call("profiler_get", {"name": path}) for path in paths)
    with connect(door_name, Stage(root)) as door:
        answers = [door.request("tool", "profiler_get", {"name": path}) for path in paths]
        assert door.read(f"profiler://profile/{slow['profile']['id']}") == slow

    assert [(answer.value, answer.untrusted) for answer in answers] == [(failing, True), (slow, True)]
    assert planted(root, "500") in failing["verdict"]
    assert planted(root, "n+1") in slow["verdict"]
    assert failing["findings"]["exception"]["at"] == planted(root, "500")
    (repeated,) = slow["findings"]["repeated_queries"]
    assert (repeated["site"], repeated["count"]) == (planted(root, "n+1"), BOOKS)


@needs_curl
def test_the_page_prints_what_it_shows(tmp_path):
    root = make_project("django", tmp_path)
    (script, example), *later_steps = re.findall(STEP, PAGE.read_text())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    assert_shows(shell(root, script.replace("8000", str(port))), example)
    with serve("django-runserver", root) as shop:
        for script, example in later_steps:
            assert_shows(shell(root, script.replace("8000", str(shop.port))), example)


@needs_curl
def test_every_command_of_the_skills_runs(tmp_path):
    root = make_project("django", tmp_path)
    (root / "app.log").write_text("2027-01-01 10:00:00,000 ERROR shop: Payment failed\n")
    texts = [file.read_text() for file in plugin.skills.rglob("*.md")]
    fences = [fence for text in texts for fence in re.findall(r"(?s)```sh\n(.*?)```", text)]
    commands = {line for fence in fences for line in fence.splitlines()}
    # The page's test performs the one that starts a server, so all three must spell it alike.
    (with_server,) = (command for command in commands if "SERVER" in command)
    assert with_server in plugin.instructions
    on_the_page = with_server.replace("SERVER", "python manage.py runserver 8000")
    on_the_page = on_the_page.replace("WHAT IS WRONG", "The price page fails")
    assert (
        on_the_page.replace("HOST:PORT", "localhost:8000").replace("URL", "localhost:8000/price")
        in PAGE.read_text()
    )
    with serve("django-gunicorn", root) as shop:
        for path in ("/books", "/books", "/price"):
            shop.request(path)
        for command in commands - {with_server}:
            command = command.replace("COMMAND", f"{shlex.quote(sys.executable)} -m this")
            command = command.replace("FIELD", "Beautiful")
            command = command.replace("URL", f"localhost:{shop.port}/books")
            shell(root, command.replace("FILE:LINE", planted(root, "500")))
