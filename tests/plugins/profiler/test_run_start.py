"""`manydoor run --start`: a server that runs for as long as the command does."""

import shlex
import socket
import subprocess
import sys

import psutil
import pytest

from manydoor_profiler._projects import project_of_command
from manydoor_profiler._run.servers import local_port
from tests.plugins.profiler.running import RUN, logged, stored

APP = """
import os, sys
from flask import Flask

app = Flask("shop")

@app.get("/price")
def price():
    return 1 / 0

print("pid", os.getpid())
app.run(port=int(sys.argv[1]))
"""


SERVER = """
import sys
from wsgiref.simple_server import make_server

def app(environ, start_response):
    return 1 / 0

make_server("127.0.0.1", int(sys.argv[1]), app).serve_forever()
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_with(project, line, *command):
    words = [*RUN, "--start", line, "--", *command]
    return subprocess.run(words, cwd=project, capture_output=True, text=True, timeout=100)


def test_the_server_is_ready_recorded_and_then_gone(project, port):
    (project / "shop.py").write_text(APP)
    done = run_with(
        project, f"{sys.executable} shop.py {port}", "curl", "-so/dev/null", f"localhost:{port}/price"
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "shop.py:9  return 1 / 0" in done.stderr
    assert [row["url"] for row in stored(project, "request")] == ["/price"]
    pid = int(logged(project).partition("pid ")[2].split()[0])
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("ending", "problem"), [("exit 3", "ended with status 3"), ("true", "does not listen on port")]
)
def test_a_server_that_does_not_start_is_quoted_and_the_command_does_not_run(project, port, ending, problem):
    (project / "serve").write_text(f"echo no database, password=Harb0ur24; {ending}")
    done = run_with(project, "sh serve", "sh", "-c", f"touch ran # http://localhost:{port}/")
    assert (done.returncode, (project / "ran").exists()) == (7, False)
    assert problem in done.stderr
    assert "no database, password=[redacted]" in done.stderr


def test_a_server_started_from_outside_any_project_records_into_its_own(project, port, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (project / "shop.py").write_text(SERVER)
    done = run_with(elsewhere, f"{sys.executable} {project}/shop.py {port}", "curl", f"localhost:{port}/")
    assert "shop.py:6  return 1 / 0" in done.stderr
    assert f"The profiles are in the project {project}" in done.stderr
    assert not list(elsewhere.iterdir())


def test_a_line_that_changes_folder_chooses_the_project(project, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert project_of_command(["curl"], ["echo 'unclosed", f"cd {project}; flask run"]).root == project


def test_a_server_of_another_project_gets_the_command_that_records_there(project, port, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    (other / "pyproject.toml").touch()
    (project / "shop.py").write_text(SERVER)
    line = f"{sys.executable} {project}/shop.py {port}"
    done = run_with(other, line, "curl", f"localhost:{port}/")
    assert f"manydoor run --project {project} --start '{line}' -- curl localhost:{port}/" in done.stderr


@pytest.mark.parametrize(
    ("start", "reason"),
    [
        ("env -i {python}", "cleared or replaced PYTHONPATH"),
        pytest.param("env -u PYTHONPATH {python}", "cleared or replaced PYTHONPATH", marks=pytest.mark.slow),
        pytest.param("{python} -E", "because of Python's -E", marks=pytest.mark.slow),
    ],
)
def test_a_server_that_the_recorder_did_not_reach_is_explained(project, port, start, reason):
    (project / "shop.py").write_text(SERVER)
    line = f"{start.format(python=sys.executable)} shop.py {port}"
    assert reason in run_with(project, line, "curl", f"localhost:{port}/").stderr


def test_a_port_that_is_taken_is_refused(project, port):
    with socket.create_server(("127.0.0.1", port)):
        done = run_with(project, "touch started", "curl", f"localhost:{port}/")
    assert f"Something already listens on port {port}" in done.stderr
    assert not (project / "started").exists()


@pytest.mark.slow
def test_with_no_url_the_command_runs_once_a_worker_is_idle(project):
    done = run_with(project, "echo up > state; sleep 60", "cat", "state")
    assert (done.returncode, done.stdout) == (0, "up\n")


@pytest.mark.parametrize(
    "line",
    [
        "curl -H 'Origin: http://localhost:5173' http://localhost:8000/",
        "curl -e http://localhost:5173/ localhost:8000",
        """curl -d '{"hook": "http://127.0.0.1:9/"}' -d next=http://localhost:3000/ http://localhost:8000/""",
        """sh -c "curl -H 'Referer:http://localhost:5173/' 'http://localhost:8000/'" """,
        "python load.py --url=http://localhost:8000",
    ],
)
def test_the_port_is_that_of_the_request_and_not_of_a_url_that_it_carries(line):
    assert local_port(shlex.split(line)) == 8000
