"""Projects that hold `jobs.py`, and ways to watch what it does."""

import json
import shutil
from pathlib import Path

from manydoor.testing import Stage
from tests.waiting import eventually

EXPORTED = {"number": 2026, "note": "postgres://app:[redacted]@db/shop"}


def make_project(folder, config="", env=None):
    shutil.copy(Path(__file__).with_name("jobs.py"), folder)
    (folder / "manydoor.toml").write_text(f'load = ["jobs.py"]\n{config}')
    return Stage(folder, env)


def lines_of(trace, count=1):
    """Wait until a trace has that many lines, and return all of them."""
    return eventually(lambda: trace.exists() and len(lines := trace.read_text().split()) >= count and lines)


def run_json(stage, *words, **options):
    done = stage.run("--format", "json", *words, **options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def detach(stage, tool, **arguments):
    return run_json(stage, "tools", "call", tool, "--detach", "--json", json.dumps(arguments, default=str))[
        "task"
    ]["id"]
