"""A million items through each door, and the server's peak memory beside that for a tenth as many."""

import time

import psutil

from manydoor.testing import Stage, connect
from tests.benchmarks.harness import Row

PLUGIN = """
from collections.abc import Iterator
from manydoor import Plugin

plugin = Plugin("bench")


@plugin.tool(read_only=True)
def rows(count: int) -> Iterator[dict[str, int | str]]:
    for number in range(count):
        yield {"id": number, "name": f"order {number}"}


@plugin.tool(read_only=True)
def lines(count: int) -> Iterator[str]:
    for number in range(count):
        yield f"2027-01-01 10:00:00 INFO shop: order {number} was paid\\n"
"""
SAMPLE_EVERY = 20_000


def measure(door, tool, count):
    """Return the items a second, and the most megabytes that any process behind the door took."""
    seen = peak = 0

    def take(item):
        nonlocal seen, peak
        seen += 1
        if seen % SAMPLE_EVERY == 1:
            peak = max(peak, *(child.memory_info().rss for child in psutil.Process().children()))

    started = time.perf_counter()
    door._long_work.stream(tool, {"count": count}, take)  # `door.stream` would keep them all.
    assert seen == count
    return count / (time.perf_counter() - started), peak / 1e6


def run(work):
    (work / "bench.py").write_text(PLUGIN)
    (work / "manydoor.toml").write_text("load = ['bench.py']")
    for name in ("cli", "mcp", "mcp-http", "grpc", "rest"):
        with connect(name, Stage(work)) as door:
            for tool in ("rows", "lines"):
                few_rate, few_peak = measure(door, f"bench_{tool}", 100_000)
                rate, peak = measure(door, f"bench_{tool}", 1_000_000)
                yield Row(f"A million {tool} on {name}", rate, "100,000", few_rate, "items/s")
                yield Row("Memory meanwhile", peak, "100,000", few_peak, "MB")
