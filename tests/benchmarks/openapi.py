"""From launch to the first result through GitHub's OpenAPI document, beside `FastMCP.from_openapi`.

    python -m tests.benchmarks.openapi DOCUMENT [PYTHON]

DOCUMENT is `generated/api.github.com.json` of the npm package `@octokit/openapi`. PYTHON is an interpreter
that has fastmcp, by default this one. The API is a server on loopback that gives one answer to every request.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.benchmarks.harness import BIN, medians

PEER = """
import json, sys
import httpx2
from fastmcp import FastMCP

with open(sys.argv[1], "rb") as file:
    server = FastMCP.from_openapi(json.load(file), httpx2.AsyncClient(base_url=sys.argv[2]))
server.run(show_banner=False, log_level="ERROR")
"""
MARK = "9d2f1c"
ARGUMENTS = {"owner": "bo", "repo": "pets"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"names": [MARK]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def over_stdio(words, tool, lists, **options):
    """Launch an MCP server and call a tool, after listing every page if it `lists`. Returns when that was."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, **pipes, **options) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
            server.stdin.flush()

        def ask(method, **params):
            send(id=1, method=method, params=params)
            return next(one for one in map(json.loads, server.stdout) if "id" in one)["result"]

        ask("initialize", **HELLO)
        send(method="notifications/initialized")
        page = ask("tools/list") if lists else {}
        while cursor := page.get("nextCursor"):
            page = ask("tools/list", cursor=cursor)
        result = ask("tools/call", name=tool, arguments=ARGUMENTS)
        answered = time.perf_counter()
        assert MARK in str(result.get("structuredContent")), result
    return answered


def from_shell(**options):
    words = [BIN / "manydoor", "tools", "call", "gh_repos_get-all-topics", "--json", json.dumps(ARGUMENTS)]
    assert MARK.encode() in subprocess.run(words, capture_output=True, **options).stdout
    return time.perf_counter()


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(document, python, work, url):
    (work / "manydoor.toml").write_text(f"[mounts.gh]\nopenapi = {json.dumps(document)}\nurl = '{url}'")
    cache = work / "cache"
    env = os.environ | {
        "XDG_CACHE_HOME": str(cache),
        "MANYDOOR_WARM": "0",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    options = {"cwd": work, "env": env}
    ours, peer = [BIN / "manydoor", "serve", "mcp"], [python, "-c", PEER, document, url]
    launches = {
        "FastMCP, call": lambda: over_stdio(peer, "reposget_all_topics", False, **options),
        "FastMCP, list and call": lambda: over_stdio(peer, "reposget_all_topics", True, **options),
        "shell, call": lambda: from_shell(**options),
        "MCP, call": lambda: over_stdio(ours, "gh_repos_get-all-topics", False, **options),
        "MCP, list and call": lambda: over_stdio(ours, "gh_repos_get-all-topics", True, **options),
    }
    cpu = {}

    def contender(name, state):
        def measure():
            if state == "cold":
                shutil.rmtree(cache, ignore_errors=True)
            cpu_before, started = cpu_seconds(), time.perf_counter()
            took = launches[name]() - started
            cpu.setdefault((name, state), []).append(cpu_seconds() - cpu_before)
            return took

        return measure

    cases = [(name, state) for name in launches for state in ("cold", "warm")]
    cases = [
        (name, state) for name, state in cases if state == "warm" or "FastMCP" not in name
    ]  # It has no cache.
    took = medians({case: contender(*case) for case in cases}, rounds=3)
    print("| Launch | Cache | To the result | Least CPU time | Times sooner |\n|---|---|---|---|---|")
    for name, state in cases:
        ratio = took[f"FastMCP,{name.partition(',')[2]}", "warm"] / took[name, state]
        print(
            f"| {name} | {state} | {took[name, state]:.2f} s | {min(cpu[name, state]):.2f} s | {ratio:.1f} |"
        )


if __name__ == "__main__":
    document, python = (os.path.abspath(path) for path in [*sys.argv[1:], sys.executable][:2])
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as api, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        compare(document, python, Path(folder), f"http://127.0.0.1:{api.server_port}")
        api.shutdown()
