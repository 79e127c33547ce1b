"""The REST door beside a FastAPI route with the same function, on the same uvicorn, uvloop and httptools.

Manydoor checks a bearer token on every call; FastAPI checks none. Neither writes an access log.
"""

import json
import os
import selectors
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import psutil

from manydoor.testing import Stage
from tests.benchmarks.harness import Row, medians

FUNCTIONS = """
def add(a: int, b: int) -> int:
    return a + b

async def add_async(a: int, b: int) -> int:
    return a + b
"""
OURS = f"""
from manydoor import Plugin
{FUNCTIONS}
plugin = Plugin("bench")
plugin.tool(add)
plugin.tool(add_async)
"""
THEIRS = f"""
import socket, uvicorn
from typing import Annotated
from fastapi import Body, FastAPI

Number = Annotated[int, Body()]
{FUNCTIONS.replace(": int", ": Number")}
app = FastAPI()
app.post("/v1/tools/bench_add")(add)
app.post("/v1/tools/bench_add_async")(add_async)

bound = socket.create_server(("127.0.0.1", 0))
print(bound.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([bound])
"""
TOKEN = os.urandom(16).hex()
CALLS = 4000


def request_for(tool):
    body = json.dumps({"a": 12_000, "b": 345})
    headers = f"host: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-type: application/json"
    return (
        f"POST /v1/tools/{tool} HTTP/1.1\r\n{headers}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    )


def calls_per_second(port, tool, in_flight, calls=CALLS):
    """The client only looks for the right sum at the end of each reply, so it is never the bottleneck."""
    request = request_for(tool)
    links = {socket.create_connection(("127.0.0.1", port)): b"" for _ in range(in_flight)}
    answered = 0
    with selectors.DefaultSelector() as selector:
        started = time.perf_counter()
        for link in links:
            selector.register(link, selectors.EVENT_READ)
            link.sendall(request)
        while answered < calls:
            ready = selector.select(30)
            assert ready, f"No right reply came: {links}"
            for key, _ in ready:
                link = key.fileobj
                links[link] += link.recv(4096)
                if links[link].endswith((b"\r\n12345", b'{"result":12345}\n')):
                    links[link] = b""
                    answered += 1
                    if answered + in_flight <= calls:
                        link.sendall(request)
        seconds = time.perf_counter() - started
    for link in links:
        link.close()
    return calls / seconds


def microseconds_of_cpu(pid, *load):
    """The server's CPU time for each call, which other work on the machine hardly changes."""
    process = psutil.Process(pid)
    before = process.cpu_times()
    calls_per_second(*load)
    after = process.cpu_times()
    return (after.user + after.system - before.user - before.system) / CALLS * 1e6


@contextmanager
def servers(work):
    """Yield each contender's process id and port."""
    (work / "bench.py").write_text(OURS)
    (work / "manydoor.toml").write_text('load = ["bench.py"]')
    with (
        Stage(work, {"MANYDOOR_TOKEN": TOKEN}).serve("rest=127.0.0.1:0") as ours,
        subprocess.Popen([sys.executable, "-c", THEIRS], stdout=subprocess.PIPE) as theirs,
    ):
        try:
            yield {
                "ours": (ours.process.pid, int(ours.addresses["rest"].rpartition(":")[2])),
                "FastAPI": (theirs.pid, int(theirs.stdout.readline())),
            }
        finally:
            theirs.kill()


def run(work):
    with servers(work) as running:
        for style, tool in (("a sync", "bench_add"), ("an async", "bench_add_async")):
            for in_flight in (1, 32):
                title = f"REST: {style} function, {in_flight} in flight"
                loads = {name: (pid, (port, tool, in_flight)) for name, (pid, port) in running.items()}
                rates = medians({name: partial(calls_per_second, *load) for name, (_, load) in loads.items()})
                yield Row(title, rates["ours"], "FastAPI", rates["FastAPI"], "calls/s", 2)
                cpu = {name: microseconds_of_cpu(pid, *load) for name, (pid, load) in loads.items()}
                yield Row(f"{title}, CPU time of a call", cpu["ours"], "FastAPI", cpu["FastAPI"], "µs")
