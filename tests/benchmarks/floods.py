"""`python -m tests.benchmarks.floods [COUNT...]` floods each network door with messages of 10 MB.

It prints the server's peak resident memory, which is what a container's cap counts, the outcomes, and the
longest waits of a health check and a small call meanwhile. It fails past 1 GB. It needs Linux.
"""

import asyncio
import multiprocessing
import re
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.operating.flooding import bulk_stage, client_of
from tests.operating.wire import DOORS

SIZE = 10_000_000
MEMORY_CAP_MB = 1000
SECONDS_UNREAD = 4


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
    return f"{longest * 1000:,.0f} ms"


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


def main(counts):
    print("| Door | Flood | Peak memory | Outcomes | Health check | Small call |\n|---|---|---|---|---|---|")
    floods = {"requests": send_requests, "unread replies": leave_replies_unread}
    cases = [(door, name, count) for door in DOORS for name in floods for count in counts]
    peaks = []
    with asyncio.Runner() as runner:
        for door, name, count in cases:
            with (
                tempfile.TemporaryDirectory() as folder,
                bulk_stage(Path(folder)).serve(f"{door}=0") as server,
            ):
                figures = runner.run(measure(server, door, floods[name], count))
                peaks.append(peak_megabytes(server))
            print(f"| {door} | {count} {name} | {peaks[-1]:,} MB | {' | '.join(figures)} |", flush=True)
    assert max(peaks) < MEMORY_CAP_MB


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [20, 200])
