"""MCP over stdio beside the SDK's MCPServer and FastMCP: calls, launch, large results and memory."""

import os
import shutil
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from tests.benchmarks.harness import Row, medians, timed
from tests.benchmarks.mcp_contenders import ADD, OURS, addition, check_sum, contenders, stdio

LARGE = """
from typing_extensions import TypedDict

class Order(TypedDict):
    id: int
    customer: str
    note: str
    total: float

NOTE = "Leave it at the side door, please."
ORDERS = [Order(id=n, customer=f"Customer {n}", note=NOTE, total=n / 4) for n in range(10_500)]
TEXT = "".join(f"Line {n}: the parcel left the depot at dawn and came by noon.\\n" for n in range(16_200))

@tool
def orders() -> list[Order]:
    return ORDERS

@tool
def text() -> str:
    return TEXT
"""


def rate(client, in_flight, calls=800):
    requests = [addition(client.era, n) for n in range(calls)]
    started = time.perf_counter()
    for n in range(calls + in_flight):
        if n >= in_flight:
            check_sum(client.receive())
        if n < calls:
            client.send(requests[n])
    return calls / (time.perf_counter() - started)


def launch(name, command, tools, memory=None, first=False):
    """Milliseconds from the start to the whole tool list and, if `memory` is to be noted, a first result."""
    if first:  # Bytecode stays, as it would from an install.
        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "manydoor"), ignore_errors=True)
    started = time.perf_counter()
    with stdio(name, command, "modern") as client:
        listed = (page := client.ask("tools/list"))["tools"]
        while "nextCursor" in page:
            listed += (page := client.ask("tools/list", cursor=page["nextCursor"]))["tools"]
        if memory is not None:
            client.send(addition("modern", 1))
            check_sum(client.receive())
        took = (time.perf_counter() - started) * 1000
        assert sum(tool["name"].startswith("bench_") for tool in listed) == tools
        if memory is not None:
            memory[name] = psutil.Process(client.process.pid).memory_info().rss / 1e6
    return took


def rows(work, figures, unit, **targets):
    for peer in ("MCPServer", "FastMCP"):
        yield Row(f"MCP stdio: {work}", figures[OURS], peer, figures[peer], unit, targets.get(peer))


def run(work):
    commands = contenders(work / "calls", ADD.format("") + LARGE)
    for era in ("legacy", "modern"):
        with ExitStack() as stack:
            clients = {name: stack.enter_context(stdio(name, one, era)) for name, one in commands.items()}
            for in_flight, target in ((1, 2.5), (32, 3)):
                figures = medians({name: partial(rate, one, in_flight) for name, one in clients.items()})
                yield from rows(f"{era} era, {in_flight} in flight", figures, "calls/s", MCPServer=target)
            large = {"orders": ("a 1 MB structured result", 10_500), "text": ("1 MB of text", 1025690)}
            for tool, (title, size) in large.items() if era == "modern" else ():

                def whole(result, size=size):
                    return len(result["structuredContent"]["result"]) == size

                calls = {
                    name: timed(partial(one.ask, "tools/call", name=f"bench_{tool}"), whole)
                    for name, one in clients.items()
                }
                yield from rows(title, medians(calls, rounds=25), "ms", MCPServer=1)
    yield from launches(work)


def launches(work):
    memory = {}
    for tools, targets in ((1, {"MCPServer": 1, "FastMCP": 2}), (1000, {"MCPServer": 3})):
        commands = contenders(work / str(tools), "".join(ADD.format(n or "") for n in range(tools)))
        for title, options, rounds, wanted in (
            ("first launch, to the tool list", {"first": True}, 3, {}),
            ("later launch, to the tool list", {}, 5, {"MCPServer": 3}),
            ("later launch, list and first result", {"memory": memory}, 5, targets),
        ):
            runs = {name: partial(launch, name, one, tools, **options) for name, one in commands.items()}
            yield from rows(
                f"{title}, {tools:,} tool{'s' * (tools > 1)}", medians(runs, rounds), "ms", **wanted
            )
    yield from rows("memory with 1,000 tools", memory, "MB", MCPServer=1 / 0.75)
