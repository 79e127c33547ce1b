"""`limits.bytes_in_flight` on real servers, with room for one large request."""

import asyncio
import json
import sys

import pytest

from tests.operating.flooding import HttpClient, bulk_stage, client_of
from tests.operating.wire import BOTH, DOORS
from tests.waiting import eventually

LARGE = "x" * 300_000
CONFIG = """
[limits]
bytes_in_flight = 400_000
queue_seconds = {queue_seconds}
silence_seconds = {silence_seconds}

[access.tokens]
other = {{ env = "OTHER" }}
"""


def serve(root, *doors, queue_seconds=30, silence_seconds=30):
    config = CONFIG.format(queue_seconds=queue_seconds, silence_seconds=silence_seconds)
    return bulk_stage(root, config, OTHER="other-value").serve(*doors)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    root = tmp_path_factory.mktemp("impatient")
    with serve(root, *BOTH, queue_seconds=0.2) as server:
        yield root, server


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("patient"), *BOTH, silence_seconds=1) as server:
        yield server


@pytest.mark.parametrize("door", DOORS)
def test_a_full_budget_refuses_only_the_large_requests_of_the_caller_who_fills_it(impatient, door):
    root, server = impatient
    (root / "started").unlink(missing_ok=True)

    async def scenario():
        async with (
            client_of(server, door) as holder,
            client_of(server, "grpc") as grpc,
            client_of(server, "mcp-http") as http,
            client_of(server, door, "other-value") as other,
        ):
            held = asyncio.create_task(holder.call("length", text=LARGE, until=door))
            await asyncio.to_thread(eventually, (root / "started").exists)
            large = [grpc.call("length", text=LARGE), http.call("length", text=LARGE)]
            large.append(http.call("length", chunked=True, text=LARGE))
            assert await asyncio.gather(*large) == ["unavailable"] * 3
            for client in (grpc, http):
                assert await client.is_healthy()
                assert await client.call("length", text="small") == "ok"
            assert await other.call("length", text=LARGE) == "ok"
            (root / door).touch()
            assert await held == "ok"
            assert await http.call("length", chunked=True, text=LARGE) == "ok"

    asyncio.run(scenario())
    assert (root / "started").read_text().split() == ["token", "token", "token", "other", "token"]


@pytest.mark.parametrize("door", DOORS)
def test_large_requests_and_replies_take_turns(patient, door):
    async def scenario():
        async with client_of(patient, door) as client:
            calls = [client.call("echo", text=LARGE) for _ in range(15)]
            calls += [client.call(tool, size=500_000) for tool in ("blob", "rows") * 5]
            return await asyncio.gather(*calls)

    assert asyncio.run(scenario()) == ["ok"] * 25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("door", "options"), [("mcp-http", {}), ("grpc", {}), ("grpc", {"method": "StreamTool"})]
)
def test_a_reply_that_is_not_read_holds_its_room_until_its_connection_is_closed(tmp_path, door, options):
    async def scenario(server):
        async with client_of(server, door) as deaf, client_of(server, door) as client:
            await deaf.call_without_reading("blob", size=3_000_000, **options)
            async with asyncio.timeout(30):
                for outcome in ("unavailable", "ok"):
                    while await client.call("length", text=LARGE) != outcome:
                        pass

    with serve(tmp_path, f"{door}=0", queue_seconds=0.2, silence_seconds=1) as server:
        asyncio.run(scenario(server))


def test_stdio_refuses_a_large_request_and_answers_the_small_one_behind_it(tmp_path):
    def line(number, **arguments):
        request = json.loads(HttpClient.encode("length", **arguments)) | {"id": number}
        return f"{json.dumps(request)}\n".encode()

    def read(process):
        reply = json.loads(process.stdout.readline())
        return reply["id"], reply["error"]["data"]["code"] if "error" in reply else "ok"

    client = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    hello = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
    with serve(tmp_path, "mcp", queue_seconds=0.2) as server:
        process = server.process
        process.stdin.write(f"{hello}\n".encode())
        process.stdin.write(line(1, text=LARGE, until="go") + line(2, text=LARGE) + line(3, text="small"))
        process.stdin.flush()
        assert dict(read(process) for _ in range(3)) == {0: "ok", 2: "unavailable", 3: "ok"}
        (tmp_path / "go").touch()
        assert read(process) == (1, "ok")
        process.stdin.write(line(4, text=LARGE))
        process.stdin.flush()
        assert read(process) == (4, "ok")


@pytest.mark.slow
@pytest.mark.parametrize("is_multiplexed", [False, True])
def test_a_grpc_flood_is_held_back_while_small_calls_pass(tmp_path, is_multiplexed):
    """The backlog has room for 13 of these requests, so the rest must be left unread."""

    async def scenario(server):
        async with client_of(server, "grpc") as client:
            regular = client.connect()
            assert await client.call("echo", channel=regular, text="") == "ok"
            channel = client.connect() if is_multiplexed else None
            flood = asyncio.gather(
                *(client.call("length", channel, text=LARGE, until="go") for _ in range(40))
            )
            await asyncio.to_thread(eventually, (tmp_path / "started").exists)
            for _ in range(20):
                assert await client.call("echo", channel=regular, text="") == "ok"
            assert await client.is_healthy()
            (tmp_path / "go").touch()
            return await flood

    config = "[limits]\nbytes_in_flight = 400_000\nmessage_bytes = 1_000_000"
    with bulk_stage(tmp_path, config).serve("grpc=0") as server:
        assert asyncio.run(scenario(server)) == ["ok"] * 40


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux applies the limit")
def test_all_threads_fit_under_a_limit_on_reserved_memory(tmp_path):
    stage = bulk_stage(tmp_path)
    stage.command = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh", *stage.command]
    started = tmp_path / "started"
    started.touch()

    async def scenario(server):
        async with client_of(server, "mcp-http") as client:
            calls = asyncio.gather(*(client.call("length", text="x", until="go") for _ in range(128)))
            assert await asyncio.to_thread(eventually, lambda: len(started.read_text().split()) == 128)
            (tmp_path / "go").touch()
            assert set(await calls) == {"ok"}

    with stage.serve("mcp-http=0") as server:
        asyncio.run(scenario(server))
