"""`manydoor run --start`: a server that runs for as long as the command does."""

import shlex
import socket
import subprocess
import sys

import psutil
import pytest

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


def test_a_port_that_is_taken_is_refused(project, port):
    with socket.create_server(("127.0.0.1", port)):
        done = run_with(project, "touch started", "curl", f"localhost:{port}/")
    assert f"Something already listens on port {port}" in done.stderr
    assert not (project / "started").exists()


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
