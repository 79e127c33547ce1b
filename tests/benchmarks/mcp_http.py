"""MCP over HTTP beside FastMCP. Manydoor checks a bearer token on every call; FastMCP checks none."""

import asyncio
import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import httptools

from tests.benchmarks.harness import Row, medians
from tests.benchmarks.mcp_contenders import (
    ADD,
    HELLO,
    INITIALIZED,
    OURS,
    addition,
    check_sum,
    contenders,
    encode,
    environment,
)

TOKEN = os.urandom(16).hex()


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser = transport, httptools.HttpResponseParser(self)

    def data_received(self, data):
        self.parser.feed_data(data)

    def connection_lost(self, error):
        if not self.done.done():
            self.done.set_exception(ConnectionError("A call was lost."))

    def on_header(self, name, value):
        self.headers[name.lower().decode()] = value.decode()

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        self.done.set_result(self.body.rpartition(b"data: ")[2])

    def post(self, headers, body):
        self.headers, self.body, self.done = {}, b"", asyncio.get_running_loop().create_future()
        self.transport.write(
            f"POST /mcp HTTP/1.1\r\n{headers}content-length: {len(body)}\r\n\r\n".encode() + body
        )
        return self.done


async def calls_per_second(port, era, in_flight, calls):
    connect = partial(asyncio.get_running_loop().create_connection, Connection, "127.0.0.1", port)
    connections = [one for _, one in await asyncio.gather(*(connect() for _ in range(in_flight)))]
    headers = (
        f"host: 127.0.0.1:{port}\r\nauthorization: Bearer {TOKEN}\r\ncontent-type: application/json\r\n"
        "accept: application/json, text/event-stream\r\n"
    )
    if era == "modern":
        headers += "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: bench_add\r\n"
    else:
        await connections[0].post(headers, encode(era, 0, "initialize", **HELLO))
        session = connections[0].headers["mcp-session-id"]
        headers += f"mcp-protocol-version: 2025-11-25\r\nmcp-session-id: {session}\r\n"
        await connections[0].post(headers, INITIALIZED)

    async def work(first, connection):
        for n in range(first, calls, in_flight):
            check_sum(json.loads(await connection.post(headers, addition(era, n))))
        connection.transport.close()

    started = time.perf_counter()
    await asyncio.wait_for(asyncio.gather(*(work(*one) for one in enumerate(connections))), 60)
    return calls / (time.perf_counter() - started)


def rate(*arguments):
    return asyncio.run(calls_per_second(*arguments))


@contextmanager
def serving(name, command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*command, f"mcp-http=127.0.0.1:{port}" if name == OURS else str(port)]
    with subprocess.Popen(
        words, env=environment() | {"MANYDOOR_TOKEN": TOKEN}, stderr=subprocess.DEVNULL
    ) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if process.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield port
        finally:
            process.kill()


def run(work):
    commands = contenders(work / "calls", ADD.format(""))
    with ExitStack() as stack:
        ports = {name: stack.enter_context(serving(name, commands[name])) for name in (OURS, "FastMCP")}
        for era in ("legacy", "modern"):
            for in_flight, calls in ((1, 300), (32, 480), (1000, 1000)):
                rates = {name: partial(rate, port, era, in_flight, calls) for name, port in ports.items()}
                figures = medians(rates, rounds=3 if in_flight == 1000 else 5)
                title = f"MCP HTTP: {era} era, {in_flight:,} in flight, none lost"
                yield Row(title, figures[OURS], "FastMCP", figures["FastMCP"], "calls/s", 2)
