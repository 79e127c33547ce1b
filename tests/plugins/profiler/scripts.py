"""Runs a script whose `with record(...)` blocks are recorded, in a process of its own."""

import json
import subprocess
import sys
import textwrap

from tests.plugins.profiler.running import stored

# The value comes from the command line, because an exception's profile holds lines of source.
PRELUDE = """\
import sys
from contextlib import suppress
from manydoor_profiler import record
VALUE, *ARGUMENTS = sys.argv[1:]
"""
START = "with record('start'): pass\n"
CANARY = "canary7value"


class Profiles(dict):
    """The parts of each block's profile, by the block's name."""

    source = ""

    def place(self, marker):
        lines = self.source.splitlines()
        (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"# {marker}"))
        return f"script.py:{number}"

    def entries(self, block, part):
        return self[block].get(part, {}).get("entries", [])

    def counts(self, block, part):
        return [(entry["text"], entry["count"]) for entry in self.entries(block, part)]


def run_script(project, source, *arguments, before="", python=sys.executable):
    """Return the script's profiles, having checked that it printed no warning and that VALUE is not stored.

    `before` runs before recording has started.
    """
    profiles = Profiles()
    profiles.source = PRELUDE + textwrap.dedent(before) + START + textwrap.dedent(source)
    (project / "script.py").write_text(profiles.source)
    command = [python, "script.py", CANARY, *map(str, arguments)]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    for file in project.glob(".manydoor/profiler/*"):
        data = file.read_bytes()
        found = data.lower().find(CANARY.encode())
        assert found < 0, data[max(0, found - 200) : found + 50]
    profiles.update((row["url"], json.loads(row["body"])) for row in stored(project))
    return profiles
