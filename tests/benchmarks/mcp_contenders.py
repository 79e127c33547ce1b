"""The servers that the MCP benchmarks compare, and the light client that speaks to them all."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.benchmarks.harness import BIN

OURS = "Manydoor"
_OPENINGS = {
    OURS: "from manydoor import Plugin\nplugin = Plugin('bench')\ntool = plugin.tool",
    "MCPServer": "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('bench', log_level='ERROR')",
    "FastMCP": "from fastmcp import FastMCP\nserver = FastMCP('bench')",
}
_PEER_TOOL = "\ntool = lambda function: server.tool(name=f'bench_{function.__name__}')(function)"
_ENDINGS = {
    OURS: "",
    "MCPServer": "server.run()",
    "FastMCP": """
import sys
web = sys.argv[1:] and {"transport": "http", "port": int(sys.argv[1])}
server.run(show_banner=False, log_level="ERROR", **dict(web))
""",
}
ADD = '''
@tool
def add{0}(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b
'''
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'


def contenders(folder, tools):
    """Write the same `tools` for each server, and return the commands that start them."""
    folder.mkdir()
    commands = {}
    for name, opening in _OPENINGS.items():
        module = f"on_{name.lower()}"
        (folder / f"{module}.py").write_text(
            f"{opening}{'' if name == OURS else _PEER_TOOL}\n{tools}\n{_ENDINGS[name]}"
        )
        commands[name] = [
            sys.executable,
            "-c",
            f"import sys; sys.path.append({str(folder)!r}); import {module}",
        ]
    # The peers serve only these tools, so the plugins that come in the box are off.
    boxed = "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))
    (folder / "manydoor.toml").write_text(f"load = ['on_manydoor.py']\n{boxed}")
    return commands | {OURS: [BIN / "manydoor", "--project", folder, "serve"]}


def environment():
    """Every server starts from compiled bytecode, as an installed package does."""
    compiled = os.path.join(os.environ["XDG_CACHE_HOME"], "bytecode")
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": compiled}


def encode(era, id, method, **params):
    params |= {"_meta": ENVELOPE} if era == "modern" else {}
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


def addition(era, n):
    return encode(era, n, "tools/call", name="bench_add", arguments={"a": n, "b": 1})


def check_sum(reply):
    assert reply["result"]["structuredContent"] == {"result": reply["id"] + 1}, reply


class Stdio:
    def __init__(self, process, era):
        self.process, self.era = process, era
        if era == "modern":
            self.ask("server/discover")
        else:
            self.ask("initialize", **HELLO)
            self.send(INITIALIZED)

    def send(self, line):
        os.write(self.process.stdin.fileno(), line + b"\n")

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.send(encode(self.era, 0, method, **params))
        return self.receive()["result"]


@contextmanager
def stdio(name, command, era):
    pipe, words = subprocess.PIPE, [*command, "mcp"] if name == OURS else command
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=1 << 20, env=environment()
    ) as process:
        try:
            yield Stdio(process, era)
        finally:
            process.kill()
