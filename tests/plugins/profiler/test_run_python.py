"""The recorder reaches a Python that has no Manydoor, and changes nothing of the app's."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.plugins.profiler.running import RECORDS, RUN, bare_python, run, started, stored

SERVER = """
import sys, time
from wsgiref.simple_server import make_server

def app(environ, start_response):
    start_response("200 OK", [])
    return [b"hello"]

if "record" in sys.argv:
    from manydoor_profiler import WsgiMiddleware
    app = WsgiMiddleware(app)
server = make_server("127.0.0.1", 0, app)
print(server.server_port, flush=True)
server.serve_forever()
"""
FETCH = [sys.executable, "-S", "-c", "import sys, urllib.request as u; u.urlopen(sys.argv[1]).read()"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("bare"))[0]


def test_the_app_sees_its_own_path_modules_and_start_up_file(project, python):
    (project / "lib").mkdir()
    (project / "lib/sitecustomize.py").write_text("OWNER = 'app'")
    (project / "json.py").write_text("OWNER = 'app'")
    (project / "show.py").write_text(
        "import importlib.util, json, sitecustomize, sys\n"
        "print(sys.path, json.OWNER, sitecustomize.OWNER, importlib.util.find_spec('pydantic'))"
    )
    env = {"PYTHONPATH": str(project / "lib")}
    plain = subprocess.check_output([python, "show.py"], cwd=project, env=os.environ | env, text=True)
    assert run(project, python, "show.py", env=env).stdout == plain
    assert plain.endswith("app app None\n")


def test_a_grandchild_is_recorded_once_through_a_shell_and_a_nested_run(project, python):
    (project / "work.py").write_text(RECORDS)
    done = run(project, *RUN, "--", "sh", "-c", f"cd /; {python} {project}/work.py")
    assert [row["url"] for row in stored(project)] == ["the block"]
    assert "Nothing was recorded" not in done.stderr
    assert not [row["url"] for row in stored(project, "command") if "manydoor" in row["url"]]


def test_bytecode_is_kept_where_python_would_keep_none(project, python):
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    run(project, python, "-c", RECORDS, env=env)
    files = {file: file.stat().st_ino for file in project.glob(".manydoor/bytecode/*")}
    run(project, python, "-c", RECORDS, env=env)
    assert files
    assert files == {file: file.stat().st_ino for file in files}
    assert len(stored(project)) == 2


def test_an_older_manydoor_stays_the_apps_and_is_named(project, tmp_path_factory):
    python, packages = bare_python(tmp_path_factory.mktemp("older"))
    (packages / "manydoor_profiler").mkdir()
    (packages / "manydoor_profiler/__init__.py").write_text("print('the older one')")
    done = run(project, python, "-c", "import manydoor_profiler")
    assert done.stdout == "the older one\n"
    assert f"{python} has an older Manydoor" in done.stderr


def test_an_older_python_runs_and_is_named(project, python):
    (project / "sitecustomize.py").write_text(
        "import sys; sys.version_info = (3, 9, 1); sys.version = '3.9.1'"
    )
    done = run(project, python, "-c", "print('ran')", env={"PYTHONPATH": str(project)})
    assert done.stdout == "ran\n"
    assert "is Python 3.9.1, and recording needs 3.11" in done.stderr


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("{python} -uI -c pass", "Python's -I keeps"),
        ("{python} -X utf8 -S -c pass", "Python's -S keeps"),
        ("PYTHONPATH=src {python} -c pass", "replaces PYTHONPATH"),
        ("kill -9 $$", "Signal 9 killed the command"),
    ],
)
def test_it_says_why_nothing_was_recorded(project, python, line, reason):
    assert reason in run(project, "sh", "-c", line.format(python=python)).stderr


def test_a_request_to_a_running_server_is_explained(project, python):
    (project / "server.py").write_text(SERVER)
    with started(project, *RUN, "--", python, "server.py", "record") as server:
        done = run(
            project, *FETCH, f"http://127.0.0.1:{int(server.stdout.readline())}/orders?token=abc123456"
        )
    (row,) = stored(project, "request")
    assert "/orders?token=[redacted]" in done.stderr
    assert row["id"] in done.stderr


def test_a_server_that_is_not_recorded_gets_its_command(project, python):
    (project / "server.py").write_text(SERVER)
    with started(project, python, "server.py") as server:
        done = run(project, *FETCH, f"http://localhost:{int(server.stdout.readline())}/")
    assert f"(process {server.pid}), and start it with: manydoor run -- {python} server.py" in done.stderr


def test_a_script_run_from_another_folder_records_into_its_project(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (project / "work.py").write_text(RECORDS)
    subprocess.run([sys.executable, project / "work.py"], cwd=elsewhere, check=True)
    done = run(elsewhere, sys.executable, project / "work.py")
    assert len(stored(project)) == 2
    assert not list(elsewhere.iterdir())
    assert f"The profiles are in the project {project}" in done.stderr


def test_a_profile_of_code_outside_the_project_says_so(project, python, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    (copy / "work.py").write_text(RECORDS)
    run(project, python, copy / "work.py")
    (row,) = stored(project)
    notes = json.loads(row["body"])["unrecorded"]["notes"]
    assert f"the code that ran is in {copy}, outside the project" in " ".join(notes)


def test_the_copy_for_containers_works_wherever_the_project_is(project, python, tmp_path_factory):
    (project / "Dockerfile").touch()
    (project / "work.py").write_text(RECORDS.replace("pass", "1 / 0"))
    assert "PYTHONPATH=/app/.manydoor/recorder" in run(project, "true").stderr
    mounted = shutil.copytree(project, tmp_path_factory.mktemp("container") / "app")
    env = {"PYTHONPATH": str(mounted / ".manydoor/recorder")}
    subprocess.run([python, mounted / "work.py"], cwd="/", env=env, capture_output=True)
    (row,) = stored(mounted)
    frames = json.loads(row["body"])["exception"]["frames"]
    assert [frame["at"] for frame in frames if frame.get("app")] == ["work.py:3"]


def test_run_imports_nothing_heavy(project):
    done = run(project, "true", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "manydoor_profiler._run.running" in imported
    assert not imported & {"click", "pydantic", "asyncio", "importlib.metadata", "psutil"}


def test_a_plain_command_loads_only_what_it_needs(project, python):
    command = [python, "-c", "import sys; print(*sys.modules)"]
    anyway = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    added = set(run(project, *command).stdout.split()).difference(anyway)
    assert "manydoor_profiler._store" in added
    assert not added & {"sqlite3", "random", "linecache", "inspect", "logging"}
