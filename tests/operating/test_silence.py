"""`limits.silence_seconds`, the descriptor limit, and gRPC's pings and health."""

import asyncio
import contextlib
import socket
import sys

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.core.access.credentials import certify
from tests.operating.flooding import GrpcClient, HttpClient, bulk_stage, client_of
from tests.operating.wire import BOTH, DOORS
from tests.waiting import eventually

SILENCE = "limits.silence_seconds = 0.5\nlimits.message_bytes = 2_000_000\n"
HEALTHZ = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HTTP2_HANDSHAKE = HTTP2_PREFACE + bytes.fromhex("000000 04 00 00000000  000000 04 01 00000000")
HALF_A_HEADERS_FRAME = bytes.fromhex("000050 01 04 00000001 83")
PING_FRAME_HEAD = bytes.fromhex("000008 06 00 00000000")
Status = health_pb2.HealthCheckResponse


async def until_closed(address, start=b"", trickle=b""):
    """Send `start` and then `trickle` again and again, until the server closes the connection."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    writer.write(start)
    closed = asyncio.create_task(reader.read())
    async with asyncio.timeout(20):
        while not closed.done():
            writer.write(trickle)
            await asyncio.wait([closed], timeout=0.05)
    writer.transport.abort()
    with contextlib.suppress(ConnectionError):
        closed.result()


async def ping_often(address):
    """By gRPC's defaults, a server hangs up after the third of these."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    writer.write(HTTP2_HANDSHAKE)
    for number in range(10):
        payload = b"ping %03d" % number
        writer.write(PING_FRAME_HEAD + payload)
        await reader.readuntil(payload)
    writer.transport.abort()


@pytest.mark.slow
def test_clients_that_stall_are_cut_off_and_those_that_behave_are_not(tmp_path):
    async def no_request():
        await asyncio.Event().wait()
        yield b""

    async def stall_in_every_way(http, client):
        head = http.head("content-length: 900000")
        unsent = client.connect().stream_unary("/manydoor.v1.Capabilities/CallTool")
        unsent_call = client.start(unsent, no_request())
        await asyncio.gather(
            until_closed(http.address),
            until_closed(http.address, HEALTHZ[:20]),
            until_closed(http.address, HEALTHZ + HEALTHZ[:-2] + b"slow: ", trickle=b"x"),
            until_closed(http.address, head),
            until_closed(http.address, head, trickle=b" "),
            until_closed(http.address, head.replace(b"Bearer", b"Wrong"), trickle=b" "),
            until_closed(http.address, http.head("transfer-encoding: chunked"), trickle=b"1\r\n \r\n"),
            until_closed(client.address),
            until_closed(client.address, HTTP2_PREFACE[:9]),
            until_closed(client.address, HTTP2_HANDSHAKE + HALF_A_HEADERS_FRAME),
        )
        assert await unsent_call.code() == grpc.StatusCode.DEADLINE_EXCEEDED

    async def scenario(server):
        async with HttpClient(server, "mcp-http") as http, GrpcClient(server, "grpc") as client:
            idle_reader, idle = await http.connect()
            idle.write(HEALTHZ)
            await idle_reader.readuntil(b"ok\n")
            long_calls = asyncio.gather(
                http.call("length", text="", until="go"),
                client.call("length", text="", until="go"),
            )
            await asyncio.gather(stall_in_every_way(http, client), ping_often(client.address))
            (tmp_path / "go").touch()
            assert await long_calls == ["ok", "ok"]
            idle.write(HEALTHZ)
            await idle_reader.readuntil(b"ok\n")

    with bulk_stage(tmp_path, SILENCE).serve(*BOTH) as server:
        asyncio.run(scenario(server))
        assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_a_stalled_tls_handshake_is_cut_off(tmp_path):
    certify(tmp_path, "server")
    config = f'{SILENCE}[access]\ntls_cert = "server.pem"\ntls_key = "server.key"'

    async def scenario(addresses):
        starts = (b"", bytes.fromhex("160301 0200 01"))
        await asyncio.gather(*(until_closed(address, start) for address in addresses for start in starts))

    with bulk_stage(tmp_path, config).serve(*BOTH) as server:
        asyncio.run(scenario(server.addresses.values()))
        assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It has no descriptor limit.")
@pytest.mark.parametrize("crowd", [*DOORS, "calls"])
def test_health_is_answered_at_the_descriptor_limit(tmp_path, crowd):
    async def scenario(server):
        async with HttpClient(server, "mcp-http") as http, client_of(server, "grpc") as client:
            assert await http.call("echo", text="") == "ok"
            for _ in range(400):
                if crowd == "calls":
                    reader, _ = await http.send(http.encode("blob", size=1, seconds=60))
                    await reader.readline()
                else:
                    address = server.addresses[crowd].split(":")
                    client.enter_context(socket.create_connection(address))
            await asyncio.to_thread(eventually, lambda: "ulimit -n" in server.log.read_text())
            assert all([await http.is_healthy() for _ in range(20)])
            assert await http.call("echo", text="") == ("unavailable" if crowd == "calls" else "ok")

    stage = bulk_stage(tmp_path, "limits.silence_seconds = 60\nlimits.grace_seconds = 0.1")
    stage.command = ["sh", "-c", 'ulimit -n 320; exec "$@"', "sh", *stage.command]
    with stage.serve(*BOTH) as server:
        asyncio.run(scenario(server))
        assert server.log.read_text().count("Near the limit of 320 open files") == 1


@pytest.mark.slow
def test_health_knows_each_typed_service_also_after_a_reload(tmp_path):
    def status(plugin):
        try:
            return health.Check(request_for(plugin), timeout=30).status
        except grpc.RpcError as error:
            return error.code()

    def request_for(plugin):
        return health_pb2.HealthCheckRequest(service=f"manydoor.tools.{plugin}.Tools")

    with (
        bulk_stage(tmp_path).serve("--reload", "grpc=0") as server,
        grpc.insecure_channel(server.addresses["grpc"], [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        health = health_pb2_grpc.HealthStub(channel)
        assert (status("bulk"), status("heap")) == (Status.SERVING, grpc.StatusCode.NOT_FOUND)
        assert status("x" * 100_000) == grpc.StatusCode.RESOURCE_EXHAUSTED
        watch = health.Watch(request_for("heap"), timeout=30)
        assert next(watch).status == Status.SERVICE_UNKNOWN
        file = tmp_path / "bulk.py"
        file.write_text(file.read_text().replace('Plugin("bulk")', 'Plugin("heap")'))
        assert next(watch).status == Status.SERVING
        assert (status("bulk"), status("heap")) == (grpc.StatusCode.NOT_FOUND, Status.SERVING)
        watch.cancel()
