"""Clients of `bulk.py` that send and ask for large messages, and may never read the reply."""

import asyncio
import json
import math
import re
import shutil
from contextlib import AsyncExitStack
from functools import lru_cache
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from manydoor_grpc import manydoor_v1_pb2 as v1
from tests.operating.wire import stage_in

_PIECE = 256 * 1024
_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.http2.bdp_probe", 0),  # Or else the library would read much of an unread reply.
]


def bulk_stage(root, config="", **env):
    stage = stage_in(root, config, **env)
    shutil.copy(Path(__file__).with_name("bulk.py"), root)
    file = root / "manydoor.toml"
    file.write_text(file.read_text().replace('"desk.py"', '"desk.py", "bulk.py"'))
    return stage


class Client(AsyncExitStack):
    """Makes each call on a connection of its own. A call's outcome is `ok` or an error code."""

    def __init__(self, server, door, token=None):
        super().__init__()
        self.address = server.addresses[door]
        self.authorization = f"Bearer {token or server.token}"


class HttpClient(Client):
    @staticmethod
    @lru_cache(4)
    def encode(tool, **arguments):
        params = {"name": f"bulk_{tool}", "arguments": arguments}
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()

    async def connect(self):
        reader, writer = await asyncio.open_connection(*self.address.split(":"))
        self.callback(lambda: writer.transport.abort())  # A writer that is not kept closes itself.
        return reader, writer

    def head(self, framing):
        return (
            f"POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: {self.authorization}\r\n"
            "content-type: application/json\r\naccept: application/json, text/event-stream\r\n"
            f"mcp-protocol-version: 2025-11-25\r\n{framing}\r\n\r\n"
        ).encode()

    async def send(self, body, chunked=False):
        reader, writer = await self.connect()
        writer.write(self.head("transfer-encoding: chunked" if chunked else f"content-length: {len(body)}"))
        for start in range(0, len(body), _PIECE):
            piece = body[start : start + _PIECE]
            writer.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
            await writer.drain()
        writer.write(b"0\r\n\r\n" if chunked else b"")
        return reader, writer

    async def call(self, tool, chunked=False, **arguments):
        reader, writer = await self.send(self.encode(tool, **arguments), chunked)
        head = await reader.readuntil(b"\r\n\r\n")
        declared = re.search(rb"content-length: (\d+)", head)
        unread = int(declared[1]) if declared else math.inf
        tail = b""
        while head.startswith(b"HTTP/1.1 200") and unread and not tail.endswith(b"\r\n0\r\n\r\n"):
            piece = await reader.read(_PIECE)
            if not piece:
                return "closed"
            unread -= len(piece)
            tail = (tail + piece)[-2000:]
        writer.transport.abort()
        if head.startswith(b"HTTP/1.1 503") or b'"unavailable"' in tail:
            return "unavailable"
        return "ok" if tail and b'"isError":true' not in tail else (head + tail).decode()

    async def call_without_reading(self, tool, **arguments):
        _, writer = await self.send(self.encode(tool, **arguments))
        writer.transport.pause_reading()

    async def is_healthy(self):
        reader, writer = await self.connect()
        writer.write(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")
        head = await reader.readuntil(b"\r\n\r\n")
        writer.transport.abort()
        return head.startswith(b"HTTP/1.1 200")


class GrpcClient(Client):
    @staticmethod
    @lru_cache(4)
    def encode(tool, **arguments):
        request = v1.CallToolRequest(name=f"bulk_{tool}", arguments_json=json.dumps(arguments))
        return request.SerializeToString()

    def connect(self):
        channel = grpc.aio.insecure_channel(self.address, _OPTIONS)
        self.push_async_callback(channel.close)
        return channel

    def start(self, method, request):
        return method(request, metadata=(("authorization", self.authorization),))

    async def call(self, tool, channel=None, **arguments):
        method = (channel or self.connect()).unary_unary("/manydoor.v1.Capabilities/CallTool")
        try:
            await self.start(method, self.encode(tool, **arguments))
        except grpc.RpcError as error:
            return error.code().name.lower()
        return "ok"

    async def call_without_reading(self, tool, method="CallTool", **arguments):
        as_stream = self.connect().unary_stream(f"/manydoor.v1.Capabilities/{method}")
        call = self.start(as_stream, self.encode(tool, **arguments))
        self.callback(call.cancel)

    async def is_healthy(self):
        async with grpc.aio.insecure_channel(self.address, _OPTIONS) as channel:
            answer = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        return answer.status == answer.SERVING


def client_of(server, door, token=None):
    return (GrpcClient if door == "grpc" else HttpClient)(server, door, token)
