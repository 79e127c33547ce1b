"""Tool search beside FastMCP's BM25 search, both through MCP on stdio.

    python -m tests.benchmarks.search DATA [--peer PYTHON] [--tuning]

DATA is a folder with a JSON file for each catalog. A file has `tools`, as `tools/list` gives them and named
`PLUGIN_TOOL`, and `queries`, each with its `query`, the right tools' names as `answers`, and `held_out`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.harness import BIN

PLUGINS = """
import json
from pathlib import Path

from manydoor import Plugin, Spec

async def nothing(arguments, context):
    return None

for tool in json.loads(Path("tools.json").read_text()):
    prefix, _, name = tool["name"].partition("_")
    plugin = globals().setdefault(f"plugin_{prefix}", Plugin(prefix, untrusted=True))
    hints = tool.get("annotations", {})
    reads = hints.get("readOnlyHint", False)
    marks = {"read_only": reads, "destructive": not reads and hints.get("destructiveHint", True)}
    description = tool.get("description", "")
    plugin.add(Spec("tool", name, description, tool.get("title"), tool["inputSchema"], **marks), nothing)
"""
FASTMCP = """
import json
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool

server = FastMCP("peer", transforms=[BM25SearchTransform()])
for tool in json.loads(Path("tools.json").read_text()):
    fields = {key: tool.get(key) for key in ("name", "title", "description")}
    server.add_tool(Tool(parameters=tool["inputSchema"], **fields))
server.run(show_banner=False)
"""
CONFIG = """
load = ["catalog.py"]
doors.mcp.search = true
limits.import_seconds = 300
"""
BOXED = "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Search(NamedTuple):
    is_first: bool
    is_in_five: bool
    milliseconds: float
    kilobytes: float


@contextmanager
def serving(words, folder):
    """Yield a function that sends a request to the server, and returns its result."""
    env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, cwd=folder, env=env, **pipes) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def ask(method, **params):
            send(id=1, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        try:
            ask("initialize", **HELLO)
            send(method="notifications/initialized")
            yield ask
        finally:
            server.kill()


def search(ask, tool, labelled):
    started = time.perf_counter()
    result = ask("tools/call", name=tool, arguments={"query": labelled["query"]})
    took = (time.perf_counter() - started) * 1000
    found = result["structuredContent"]["result"]
    matches = found["tools"] if isinstance(found, dict) else found
    is_right = [match["name"] in labelled["answers"] for match in matches]
    size = sum(len(block["text"].encode()) for block in result["content"])
    return Search(any(is_right[:1]), any(is_right[:5]), took, size / 1000)


def measure(tools, queries, peer):
    """Each server's searches. They take turns, so that both meet the same noise."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tools.json").write_text(json.dumps(tools))
        (folder / "catalog.py").write_text(PLUGINS)
        (folder / "manydoor.toml").write_text(CONFIG + BOXED)
        with (
            serving([BIN / "manydoor", "serve", "mcp"], folder) as ours,
            serving([peer, "-c", FASTMCP], folder) as theirs,
        ):
            contenders = {"Manydoor": (ours, "tools_search"), "FastMCP": (theirs, "search_tools")}
            searches = {server: [] for server in contenders}
            for labelled in queries:
                for server, how in contenders.items():
                    searches[server].append(search(*how, labelled))
    return searches


def row(catalog, server, searches):
    count = len(searches)
    first, in_five, times, sizes = zip(*searches, strict=True)
    cells = [catalog, server, count, f"{sum(first) / count:.0%}", f"{sum(in_five) / count:.0%}"]
    cells += [
        f"{statistics.median(times):.1f} ms",
        f"{statistics.median(sizes):.1f} kB",
        f"{max(sizes):.1f} kB",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", default=sys.executable, help="A Python that has FastMCP.")
    parser.add_argument("--tuning", action="store_true", help="Use the queries that are not held out.")
    options = parser.parse_args()
    print("| Catalog | Server | Queries | First | In five | Median time | Median reply | Largest reply |")
    print("|---" * 8 + "|")
    totals = {}
    for file in sorted(options.data.glob("*.json")):
        catalog = json.loads(file.read_text(encoding="utf-8"))
        queries = [query for query in catalog["queries"] if query["held_out"] != options.tuning]
        for server, searches in measure(catalog["tools"], queries, os.path.abspath(options.peer)).items():
            print(row(f"{file.stem}, {len(catalog['tools']):,} tools", server, searches), flush=True)
            totals.setdefault(server, []).extend(searches)
    for server, searches in totals.items():
        print(row("All", server, searches))


if __name__ == "__main__":
    main()
