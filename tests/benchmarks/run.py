"""What `manydoor run` adds to a command, beside the 150 ms that it may add; and to one that prints a lot."""

import os
import subprocess
import venv

from tests.benchmarks.harness import BIN, Row, command, medians, timed

ALLOWED_MS = 150
SCRIPT = """
import json, logging, sqlite3
logging.basicConfig(level="INFO")
logging.info("starting")
print(json.dumps(sqlite3.connect(":memory:").execute("SELECT 'done'").fetchall()))
"""
CONFIG = "[plugins.profiler]\nmax_megabytes = 50\n"
FLOOD = "for n in range(1_000_000): print(f'2026-01-02 12:00:01 INFO shop: GET /orders/{n} took {n % 97} ms')"


def run(work):
    venv.create(work / "bare", symlinks=True)
    python = work / "bare/bin/python"
    (work / ".git").mkdir()
    (work / "script.py").write_text(SCRIPT)
    defaults = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}
    options = {"cwd": work, "env": {**os.environ, **defaults}}
    recorded = [BIN / "manydoor", "run", "--"]

    for name, words, printed, config in (
        ("`python -c pass`", [python, "-c", "pass"], "", None),
        ("a small script", [python, "script.py"], "done", None),
        ("that script in a project with a `manydoor.toml`", [python, "script.py"], "done", CONFIG),
    ):
        if config:
            (work / "manydoor.toml").write_text(config)
        plain, ours = (command([*start, *words], printed, **options) for start in ([], recorded))
        ms = medians({"plain": plain, "ours": ours}, rounds=15)
        added = ms["ours"] - ms["plain"]
        yield Row(f"Time that `manydoor run` adds to {name}", added, "The limit", ALLOWED_MS, "ms", target=1)

    def flood(start):
        words = [*start, python, "-c", FLOOD]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return timed(lambda: subprocess.run(words, **quiet, **options), lambda done: done.returncode == 0)

    ms = medians({"plain": flood([]), "ours": flood(recorded)}, rounds=3)
    yield Row("Printing a million lines under `manydoor run`", ms["ours"], "Without it", ms["plain"], "ms")
