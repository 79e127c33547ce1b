"""What a flood of 10 MB messages costs each network door, at 20 and at 200 callers. It needs Linux.

The peak is that of the server's resident memory, which is what a container's cap counts.
"""

import asyncio
import itertools
import multiprocessing
import re
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import Row
from tests.operating.flooding import bulk_stage, client_of
from tests.operating.wire import DOORS

SIZE = 10_000_000
COUNTS = (20, 200)
MEMORY_CAP_MB = 1000
LONGEST_WAIT_MS = 250
SECONDS_UNREAD = 3


async def send_requests(client, count):
    text = "x" * SIZE
    outcomes = await asyncio.gather(*(client.call("length", text=text) for _ in range(count)))
    return ", ".join(f"{number} {outcome}" for outcome, number in Counter(outcomes).items())


async def leave_replies_unread(client, count):
    await asyncio.gather(*(client.call_without_reading("blob", size=SIZE) for _ in range(count)))
    await asyncio.sleep(SECONDS_UNREAD)
    return f"left for {SECONDS_UNREAD} s"


async def longest_wait(probe, is_over):
    longest = 0
    while not is_over.is_set():
        started = time.perf_counter()
        assert await probe() in (True, "ok")
        longest = max(longest, time.perf_counter() - started)
        await asyncio.sleep(0.1)
    return longest * 1000


async def probe(server, door, has_begun, is_over):
    async with client_of(server, door) as client:
        kept = {"channel": client.connect()} if door == "grpc" else {}
        small_call = partial(client.call, "blob", size=10, **kept)
        assert await small_call() == "ok"
        has_begun.set()
        return await asyncio.gather(
            longest_wait(client.is_healthy, is_over), longest_wait(small_call, is_over)
        )


def probe_in_process(server, door, has_begun, is_over, waits):
    """In a process of its own, since the flood keeps its client busy too."""
    waits.put(asyncio.run(probe(server, door, has_begun, is_over)))


async def measure(server, door, flood, count):
    spawn = multiprocessing.get_context("spawn")
    has_begun, is_over, waits = spawn.Event(), spawn.Event(), spawn.Queue()
    arguments = (server._replace(process=None), door, has_begun, is_over, waits)
    spawn.Process(target=probe_in_process, args=arguments, daemon=True).start()
    assert has_begun.wait(60)
    async with client_of(server, door) as client:
        outcomes = await flood(client, count)
        is_over.set()
        figures = [outcomes, *waits.get(timeout=60)]
    async with client_of(server, door) as client:
        assert await client.call("blob", size=SIZE) == "ok"
    return figures


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 // 1_000_000


def run(work):
    floods = {"requests": send_requests, "unread replies": leave_replies_unread}
    with asyncio.Runner() as runner:
        for door, name, count in itertools.product(DOORS, floods, COUNTS):
            with bulk_stage(Path(tempfile.mkdtemp(dir=work))).serve(f"{door}=0") as server:
                outcomes, health_ms, small_call_ms = runner.run(measure(server, door, floods[name], count))
                peak = peak_megabytes(server)
            case = f"{count} {name} on {door}"
            yield Row(f"{case} ({outcomes}): peak", peak, "The cap", MEMORY_CAP_MB, "MB", 1)
            yield Row(f"{case}: health check", health_ms, "One large call's limit", LONGEST_WAIT_MS, "ms")
            yield Row(f"{case}: small call", small_call_ms, "One large call's limit", LONGEST_WAIT_MS, "ms")
