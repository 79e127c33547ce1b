"""Runs `manydoor run` as a person would, in a Python that has no Manydoor."""

import os
import signal
import subprocess
import sys
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

from manydoor_profiler._store import reading

RUN = [str(Path(sys.executable).with_name("manydoor")), "run"]
RECORDS = "import manydoor_profiler\nwith manydoor_profiler.record('the block'):\n    pass\n"


def bare_python(folder):
    """Make an empty environment, and return its interpreter and its site-packages."""
    venv.create(folder, symlinks=True)
    return str(folder / "bin/python"), next(folder.glob("lib/*/site-packages"))


def run(project, *command, env=(), **options):
    words = [*RUN, "--", *map(str, command)]
    options = {"capture_output": True, "text": True, "timeout": 60, **options}
    return subprocess.run(words, cwd=project, env={**os.environ, **dict(env)}, **options)


@contextmanager
def started(project, *words, **options):
    """Start a command in a session of its own, all of which ends with the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(list(map(str, words)), cwd=project, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def logged(project):
    return "".join(file.read_text() for file in sorted(project.glob(".manydoor/logs/*.log")))


def stored(project, kind="block"):
    """Return the rows of one kind of profile, oldest first."""
    with reading(project) as db:
        return (
            db.execute("SELECT * FROM profiles WHERE kind = ? ORDER BY id", (kind,)).fetchall() if db else []
        )
