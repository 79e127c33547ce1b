"""A call through a mount, beside the SDK's client calling the same server directly."""

import asyncio
import os
import sys
import time
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from manydoor import App
from tests.benchmarks.harness import BIN, Row, command, medians, timed

SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("bench", log_level="ERROR")

@server.tool(annotations={"readOnlyHint": True})
def repeat(text: str, times: int) -> str:
    return text * times

server.run()
"""
DIRECT = """
import asyncio, sys
from mcp import Client, StdioServerParameters

async def main():
    async with Client(StdioServerParameters(command=sys.executable, args=["server.py"])) as client:
        print(await client.call_tool("repeat", {"text": "ab", "times": 2}))

asyncio.run(main())
"""
PEER = "the SDK's client, direct"
LINE = "The parcel left the depot at dawn and came by noon.\n"


async def rate(call, in_flight, calls=320):
    async def caller():
        for n in range(calls // in_flight):
            assert await call({"text": str(n), "times": 2}) == str(n) * 2

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(in_flight)))
    return calls / (time.perf_counter() - started)


def run(work):
    (work / "server.py").write_text(SERVER)
    (work / "manydoor.toml").write_text(f"mounts.bench.command = ['{sys.executable}', 'server.py']")
    server = StdioServerParameters(command=sys.executable, args=["server.py"], cwd=work)
    with (
        App(work) as app,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        gateway = app.gateway()

        async def mounted(arguments):
            return (await gateway.request("tool", "bench_repeat", arguments)).value

        async def direct(arguments):
            return (await client.call_tool("repeat", arguments)).structured_content["result"]

        calls = {"ours": mounted, PEER: direct}
        for in_flight in (1, 32):
            rates = medians({name: partial(portal.call, rate, one, in_flight) for name, one in calls.items()})
            yield Row(f"Mount: {in_flight} in flight", rates["ours"], PEER, rates[PEER], "calls/s")
        large, expected = {"text": LINE, "times": 20_000}, LINE * 20_000
        took = medians(
            {name: timed(partial(portal.call, one, large), expected.__eq__) for name, one in calls.items()}
        )
        yield Row("Mount: 1 MB of text", took["ours"], PEER, took[PEER], "ms")
    words = [BIN / "manydoor", "tools", "call", "bench_repeat", "--text", "ab", "--times", "2"]
    shells = {"ours": words, PEER: [sys.executable, "-c", DIRECT]}
    cold = {"cwd": work, "env": os.environ | {"MANYDOOR_WARM": "0"}}
    took = medians({name: command(one, "abab", **cold) for name, one in shells.items()}, rounds=3)
    yield Row("Mount: one cold call from a shell", took["ours"], PEER, took[PEER], "ms")
