"""The gRPC door: calls beside a hand-written servicer, and large results beside the SDK's MCPServer."""

import asyncio
import importlib
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import grpc
import uvloop

from manydoor.testing import Stage
from tests.benchmarks.harness import Row, medians, timed
from tests.benchmarks.mcp_contenders import ADD, contenders, stdio
from tests.benchmarks.mcp_stdio import LARGE

DIRECT = [("grpc.enable_http_proxy", 0)]
# The same messages and function, on the same event loop, with no token, validation or redaction.
BY_HAND = """
import asyncio, json, grpc, uvloop
import manydoor_tools_bench_pb2 as bench, manydoor_tools_bench_pb2_grpc as bench_grpc
import manydoor_v1_pb2 as v1, manydoor_v1_pb2_grpc as v1_grpc

def add(a, b):
    return a + b

class Tools(bench_grpc.ToolsServicer):
    async def Add(self, request, context):
        return bench.AddResponse(result=await asyncio.to_thread(add, request.a, request.b))

class Capabilities(v1_grpc.CapabilitiesServicer):
    async def CallTool(self, request, context):
        result = await asyncio.to_thread(add, **json.loads(request.arguments_json))
        return v1.CallToolResponse(result_json=json.dumps(result))

async def main():
    server = grpc.aio.server()
    bench_grpc.add_ToolsServicer_to_server(Tools(), server)
    v1_grpc.add_CapabilitiesServicer_to_server(Capabilities(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()

uvloop.run(main())
"""


async def rate(address, metadata, service, in_flight):
    """The asyncio client, since the blocking one's threads would be the bottleneck."""
    method, requests, value_of = service

    async def calls(queue):
        for n, request in queue:
            assert value_of(await call(request, metadata=metadata)) == n + 1

    async with grpc.aio.insecure_channel(address, DIRECT) as channel:
        await channel.channel_ready()
        call, queue, started = method(channel), enumerate(requests), time.perf_counter()
        await asyncio.gather(*(calls(queue) for _ in range(in_flight)))
        return len(requests) / (time.perf_counter() - started)


def stubs(stage, folder):
    stage.run("export", "proto", "--output", str(folder), check=True)
    words = ["-I.", "--python_out=.", "--grpc_python_out=.", *(file.name for file in folder.iterdir())]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], cwd=folder, check=True)
    sys.path.append(str(folder))
    names = ("v1_pb2", "v1_pb2_grpc", "tools_bench_pb2", "tools_bench_pb2_grpc")
    return [importlib.import_module(f"manydoor_{name}") for name in names]


def run(work):
    commands = contenders(work / "calls", ADD.format("") + LARGE)
    stage = Stage(work / "calls")
    v1, v1_grpc, bench, bench_grpc = stubs(stage, work / "stubs")
    with ExitStack() as stack:
        server = stack.enter_context(stage.serve("grpc=127.0.0.1:0"))
        peer = subprocess.Popen(
            [sys.executable, "-c", BY_HAND], cwd=work / "stubs", stdout=subprocess.PIPE, text=True
        )
        stack.enter_context(peer)
        stack.callback(peer.kill)
        ours, theirs = server.addresses["grpc"], peer.stdout.readline().strip()
        loop = stack.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        metadata = (("authorization", f"Bearer {server.token}"),)
        services = {
            "generic": (
                lambda channel: v1_grpc.CapabilitiesStub(channel).CallTool,
                [
                    v1.CallToolRequest(name="bench_add", arguments_json=f'{{"a":{n},"b":1}}')
                    for n in range(800)
                ],
                lambda reply: int(reply.result_json),
            ),
            "typed": (
                lambda channel: bench_grpc.ToolsStub(channel).Add,
                [bench.AddRequest(a=n, b=1) for n in range(800)],
                lambda reply: reply.result,
            ),
        }

        def measure(*how):
            return loop.run(rate(*how))

        for title, service in services.items():
            for in_flight in (1, 32):
                rates = {one: partial(measure, one, metadata, service, in_flight) for one in (ours, theirs)}
                figures = medians(rates, rounds=9)
                work_done = f"gRPC: {title}, {in_flight} in flight"
                yield Row(work_done, figures[ours], "a grpc.aio servicer", figures[theirs], "calls/s", 1)

        mcp = stack.enter_context(stdio("MCPServer", commands["MCPServer"], "modern"))
        channel = stack.enter_context(grpc.insecure_channel(ours, DIRECT))
        generic, typed = v1_grpc.CapabilitiesStub(channel), bench_grpc.ToolsStub(channel)
        ways = {
            "generic": lambda tool: json.loads(
                generic.CallTool(v1.CallToolRequest(name=f"bench_{tool}"), metadata=metadata).result_json
            ),
            "typed": lambda tool: (
                typed.Text(bench.TextRequest(), metadata=metadata).result
                if tool == "text"
                else typed.Orders(bench.OrdersRequest(), metadata=metadata).result.items
            ),
            "MCPServer": lambda tool: mcp.ask("tools/call", name=f"bench_{tool}")["structuredContent"][
                "result"
            ],
        }
        for tool, title, size in (
            ("orders", "a 1 MB structured result", 10_500),
            ("text", "1 MB of text", 1025690),
        ):
            figures = medians(
                {
                    name: timed(partial(way, tool), lambda value, size=size: len(value) == size)
                    for name, way in ways.items()
                },
                rounds=9,
            )
            for way in services:
                yield Row(
                    f"gRPC: {way}, {title}",
                    figures[way],
                    "MCPServer over stdio",
                    figures["MCPServer"],
                    "ms",
                    1,
                )
