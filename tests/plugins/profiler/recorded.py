"""Runs a program with the recorder loaded as `manydoor run` loads it, and reads its profiles."""

import json
import subprocess
import sys
import time
from textwrap import dedent

from manydoor_profiler._run.lending import recording_environment
from manydoor_profiler._store import reading


def write(project, **modules):
    for name, source in modules.items():
        (project / f"{name}.py").write_text(dedent(source).lstrip("\n"))


def environment(project, **variables):
    home = {"HOME": str(project), "XDG_RUNTIME_DIR": str(project), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return {**recording_environment(project), **home, **variables}


def python(project, *words, **variables):
    env = environment(project, **variables)
    done = subprocess.run(
        [sys.executable, *words], cwd=project, env=env, capture_output=True, text=True, timeout=90
    )
    assert "profiler could not" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done


def profiles(project, kind=None):
    """Return each row with its parts, oldest first."""
    with reading(project) as db:
        rows = db.execute("SELECT * FROM profiles ORDER BY id").fetchall() if db else []
    found = [{**row, "parts": json.loads(row["body"])} for row in rows]
    return [profile for profile in found if kind in (None, profile["kind"])]


def by_name(project, kind):
    return {profile["url"]: profile for profile in profiles(project, kind)}


def states(project, kind=None):
    return sorted((profile["url"], profile["state"]) for profile in profiles(project, kind))


def guilty_code(profile):
    return [frame["code"] for frame in profile["parts"]["exception"]["frames"] if frame.get("app")][-1]


def stored_bytes(project):
    return b"".join(file.read_bytes() for file in project.glob(".manydoor/profiler/*"))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
