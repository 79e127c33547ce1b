"""Tasks beside FastMCP's, on one Redis, through MCP's Tasks extension on stdio.

It needs `redis-server` on the path, and the group `task-peers`. Both run 32 tasks at once, and the client
polls both at the same rate. FastMCP runs its tasks inside the server, and Manydoor in a worker process.
"""

import json
import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.harness import BIN, Row, medians
from tests.benchmarks.mcp_contenders import ENVELOPE, OURS, environment, stdio
from tests.databases import data_folder, find_program, free_port, running

OPENINGS = {
    OURS: "from manydoor import Plugin\nplugin = Plugin('bench')\ntool = plugin.tool(task=True)",
    "FastMCP": """
from fastmcp import FastMCP
from fastmcp_tasks import TasksExtension
server = FastMCP("bench")
server.add_extension(TasksExtension(url={url!r}, concurrency=32))
tool = server.tool(name="bench_repeat", task=True)
""",
}
TOOL = """
@tool
async def repeat(text: str, times: int) -> str:
    return text * times
"""
PEER_ENDING = "server.run(show_banner=False, log_level='ERROR')"
META = ENVELOPE | {
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}
}


def ask(client, method, **params):
    client.send(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META}}).encode()
    )
    return client.receive()["result"]


def seconds_for(client, tasks, in_flight, times, poll_seconds):
    """Keep `in_flight` tasks going, and ask after the oldest until it has its result."""
    waiting = deque()
    started = time.perf_counter()
    for submitted in range(tasks + in_flight):
        if submitted >= in_flight:
            id = waiting.popleft()
            while (task := ask(client, "tasks/get", taskId=id))["status"] == "working":
                time.sleep(poll_seconds)
            assert task["result"]["structuredContent"] == {"result": "ab " * times}, str(task)[:500]
        if submitted < tasks:
            waiting.append(
                ask(client, "tools/call", name="bench_repeat", arguments={"text": "ab ", "times": times})[
                    "taskId"
                ]
            )
    return time.perf_counter() - started


def per_second(client):
    return 500 / seconds_for(client, tasks=500, in_flight=100, times=2, poll_seconds=0.002)


def milliseconds(client, times):
    return seconds_for(client, tasks=10, in_flight=1, times=times, poll_seconds=0.002) * 100


def run(work: Path):
    if not find_spec("fastmcp_tasks"):
        print("The group task-peers is not installed, so the rows of tasks are left out.", file=sys.stderr)
        return
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"
    (work / "ours.py").write_text(OPENINGS[OURS] + TOOL)
    (work / "peer.py").write_text(OPENINGS["FastMCP"].format(url=url) + TOOL + PEER_ENDING)
    (work / "manydoor.toml").write_text(f"load = ['ours.py']\ntasks.url = '{url}'")
    manydoor = [BIN / "manydoor", "--project", work]
    commands = {OURS: [*manydoor, "serve"], "FastMCP": [sys.executable, work / "peer.py"]}
    redis = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with ExitStack() as stack:
        stack.enter_context(running(redis, stack.enter_context(data_folder()), ready="Ready to accept"))
        worker = stack.enter_context(
            subprocess.Popen([*manydoor, "tasks", "work"], env=environment(), stderr=subprocess.DEVNULL)
        )
        stack.callback(worker.kill)
        clients = {
            name: stack.enter_context(stdio(name, command, "modern")) for name, command in commands.items()
        }
        for title, measure, unit in (
            ("Tasks, 100 in flight", per_second, "tasks/s"),
            ("From submission to result", partial(milliseconds, times=2), "ms"),
            ("The same with a result of 1 MB", partial(milliseconds, times=333_333), "ms"),
        ):
            figures = medians({name: partial(measure, client) for name, client in clients.items()}, rounds=3)
            yield Row(title, figures[OURS], "FastMCP", figures["FastMCP"], unit, 2)
