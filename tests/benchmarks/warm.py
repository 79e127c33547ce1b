"""Shell calls in the warm process, beside `fastmcp call` and mcporter with its daemon.

The second row needs `mcporter` on the path: `npm install --global mcporter`.
"""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.benchmarks.harness import BIN, Row, command, medians
from tests.benchmarks.mcp_contenders import ADD, OURS, environment
from tests.benchmarks.mounts import SERVER
from tests.benchmarks.shell import SUM, fastmcp_call, installed

MANYDOOR = BIN / "manydoor"


@contextmanager
def afterwards(words, options):
    try:
        yield
    finally:
        subprocess.run(words, capture_output=True, **options)


def run(work):
    yield from plugin_calls(work)
    if shutil.which("mcporter"):
        yield mounted_call(work)
    else:
        print("mcporter is not on the path, so its row is left out.", file=sys.stderr)


def plugin_calls(work):
    for title, plugins, tools in (("1 plugin", 1, 1), ("50 plugins of 20 tools", 50, 20)):
        options = installed(work, plugins, tools)
        source = "".join(ADD.format(n) for n in range(plugins * tools))
        calls = {
            OURS: command([MANYDOOR, "tools", "call", "p0_add0", *SUM], "42", **options),
            "peer": fastmcp_call(work / f"peers{plugins}", source, options),
        }
        with afterwards([MANYDOOR, "down"], options):
            subprocess.run([MANYDOOR, "up"], capture_output=True, check=True, **options)
            figures = medians(calls)
        yield Row(f"Warm shell call, {title}", figures[OURS], "`fastmcp call`", figures["peer"], "ms", 60)


def mounted_call(work):
    """Nobody runs `manydoor up`. mcporter is told to keep the server, which it does not do by default."""
    (work / "server.py").write_text(SERVER)
    (work / "manydoor.toml").write_text(f"mounts.bench.command = ['{sys.executable}', 'server.py']")
    server = {"command": sys.executable, "args": [str(work / "server.py")], "lifecycle": "keep-alive"}
    (work / "mcporter.json").write_text(json.dumps({"mcpServers": {"bench": server}, "imports": []}))
    options = {"cwd": work, "env": environment() | {"MCPORTER_DAEMON_DIR": str(work)}}
    mcporter = ["mcporter", "--config", work / "mcporter.json"]
    ours = [MANYDOOR, "tools", "call", "bench_repeat", "--text", "ab", "--times", "2"]
    calls = {
        OURS: command(ours, "abab", **options),
        "peer": command([*mcporter, "call", "bench.repeat", "text=ab", "times=2"], "abab", **options),
    }
    with afterwards([MANYDOOR, "down"], options), afterwards([*mcporter, "daemon", "stop"], options):
        subprocess.run([*mcporter, "daemon", "start"], capture_output=True, check=True, **options)
        figures = medians(calls, rounds=21)
    return Row("Warm call of a mount", figures[OURS], "mcporter with its daemon", figures["peer"], "ms", 3)
