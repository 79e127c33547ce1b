"""`python -m tests.soak`: 100,000 mixed calls through one server's four doors, on loopback.

Each call that is not cancelled must get exactly one right reply, and the server must not grow.
"""

import http.client
import itertools
import json
import random
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import grpc
import psutil

from manydoor.testing import Stage
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc.testing import Client, failure_of
from tests.benchmarks.mcp_contenders import encode
from tests.waiting import eventually

PLUGIN = """
import asyncio, gc, sys, time
from manydoor import Context, Failure, Plugin

plugin = Plugin("soak")

@plugin.tool
def act(n: int, how: str, ctx: Context) -> int:
    ctx.progress(1)
    if how == "fail":
        raise Failure("No.")
    if how == "exit":
        raise SystemExit(3)
    while how == "wait" and not ctx.cancelled:
        time.sleep(0.005)
    return n

@plugin.tool(timeout=0.01)
async def sleep(n: int, how: str) -> int:
    await asyncio.sleep(60)

@plugin.tool
def blocks() -> int:
    gc.collect()
    return sys.getallocatedblocks()
"""
THREADS = 16
CODES = {"fail": "failed", "exit": "internal", "typo": "invalid_argument", "late": "timeout"}
MIX = ["ok"] * 88 + ["fail"] * 4 + ["typo"] * 3 + ["exit", "late"] + ["wait"] * 3
numbers = itertools.count(1)


class Gauges(NamedTuple):
    """What the server holds."""

    megabytes: float
    blocks: int
    """Python's live allocations. Unlike the resident size, they level off within a few hundred calls."""
    threads: int
    descriptors: int


def measure(server):
    client = Client(server.addresses["grpc"], server.token)
    process = psutil.Process(server.process.pid)
    descriptors = process.num_fds()
    with client.channel:
        blocks = client.request("tool", "soak_blocks", {}).value
    return Gauges(process.memory_info().rss / 2**20, blocks, process.num_threads(), descriptors)


def assert_no_growth(warm, end, allowed):
    for name, before, after, slack in zip(Gauges._fields, warm, end, allowed, strict=True):
        print(f"{name}: {before:.0f} when warm, {after:.0f} at the end")
        assert after <= before + slack, f"{name} grew from {before:.0f} to {after:.0f}"


def plan(count, chance):
    """Yield (number, request, expected outcome); None is expected of a call that the client gives up."""
    for how in chance.choices(MIX, k=count):
        n = next(numbers)
        arguments = {"m" if how == "typo" else "n": n, "how": how}
        request = {"name": "soak_sleep" if how == "late" else "soak_act", "arguments": arguments}
        yield n, request, None if how == "wait" else CODES.get(how, n)


def outcome(reply):
    result = reply["result"]
    return (
        result["_meta"]["manydoor/error"]["code"]
        if result.get("isError")
        else result["structuredContent"]["result"]
    )


def over_stdio(server, calls):
    owed = {}
    for n, request, expected in calls:
        server.process.stdin.write(encode("modern", n, "tools/call", **request) + b"\n")
        if expected is not None:
            owed[n] = expected
    for n in (n for n, _, expected in calls if expected is None):
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": n}}
        server.process.stdin.write(json.dumps(cancel).encode() + b"\n")
    server.process.stdin.flush()
    while owed:
        reply = json.loads(server.process.stdout.readline())
        assert outcome(reply) == owed.pop(reply["id"]), reply  # A second or unowed reply finds no entry.


def over_grpc(server, calls):
    def is_given_up(sent_call):
        _, expected, _ = sent_call
        return expected is None

    client = Client(server.addresses["grpc"], server.token)
    codec = v1.CallToolRequest.SerializeToString, v1.CallToolResponse.FromString
    method = client.channel.unary_unary("/manydoor.v1.Capabilities/CallTool", *codec)
    with client.channel:  # Closing it disconnects the waiting calls that were not cancelled.
        sent = []
        for n, request, expected in calls:
            message = v1.CallToolRequest(
                name=request["name"], arguments_json=json.dumps(request["arguments"])
            )
            sent.append((n, expected, method.future(message, metadata=client.metadata, timeout=60)))
        for n, expected, call in sorted(sent, key=is_given_up):
            if expected is not None:
                try:
                    got = json.loads(call.result().result_json)
                except grpc.RpcError as error:
                    got = failure_of(error).code
                assert got == expected, (n, got)
            elif n % 2:
                call.cancel()


def over_http(server, calls):
    link = http.client.HTTPConnection(server.addresses["mcp-http"], timeout=60)
    headers = {
        "authorization": f"Bearer {server.token}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
    }
    for n, request, expected in calls:
        link.request(
            "POST",
            "/mcp",
            encode("modern", n, "tools/call", **request),
            headers | {"mcp-name": request["name"]},
        )
        if expected is None:
            link.close()
        else:
            assert outcome(json.loads(link.getresponse().read().rpartition(b"data: ")[2])) == expected
    link.close()


def over_rest(server, calls):
    link = http.client.HTTPConnection(server.addresses["rest"], timeout=60)
    for n, request, expected in calls:
        accept = "application/x-ndjson" if n % 2 else "application/json"
        headers = {"authorization": f"Bearer {server.token}", "accept": accept}
        link.request("POST", f"/v1/tools/{request['name']}", json.dumps(request["arguments"]), headers)
        if expected is None:
            link.close()
        else:
            last = json.loads(link.getresponse().read().splitlines()[-1])
            assert (last["error"]["code"] if "error" in last else last["result"]) == expected
    link.close()


def soak(total, folder):
    """Make `total` calls, and return the server's gauges when warm and at the end."""
    (folder / "soak.py").write_text(PLUGIN)
    # Few threads, so that calls whose cancellation is lost soon use them all and fail the run.
    (folder / "manydoor.toml").write_text(f'load = ["soak.py"]\nlimits.threads = {THREADS}')
    chance = random.Random(1)
    tally = Counter()
    rounds = total // 250
    network_doors = [f"{door}=127.0.0.1:0" for door in ("grpc", "mcp-http", "rest")]
    with Stage(folder).serve("mcp", *network_doors) as server:
        with ThreadPoolExecutor(4) as pool:
            for done in range(1, rounds + 1):
                work = {
                    over_stdio: list(plan(75, chance)),
                    over_grpc: list(plan(75, chance)),
                    over_http: list(plan(50, chance)),
                    over_rest: list(plan(50, chance)),
                }
                tally.update(
                    "answered" if expected else "given up"
                    for calls in work.values()
                    for _, _, expected in calls
                )
                for running in [pool.submit(door, server, calls) for door, calls in work.items()]:
                    running.result(120)
                if done == max(rounds // 10, 3):
                    warm = measure(server)
        eventually(lambda: psutil.Process(server.process.pid).num_fds() <= warm.descriptors)
        end = measure(server)
        server.process.stdin.close()
        assert server.process.stdout.read() == b"", "a reply came that nobody was owed"
        assert server.process.wait(10) == 0
    print(dict(tally))
    return warm, end


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        warm, end = soak(100_000, Path(temporary))
    assert_no_growth(warm, end, Gauges(megabytes=12, blocks=5000, threads=8, descriptors=0))
