"""Plugin state finishes closing, or its loss is reported, however the process is run."""

import asyncio
import json
import signal
import subprocess
import threading
from collections.abc import AsyncIterator, Iterator

import pytest

from manydoor import App, Config, Failure, Plugin
from manydoor.doors import Limits
from manydoor.testing import Stage
from tests.waiting import eventually

SOURCE = """
import os, threading, time
from collections.abc import AsyncIterator, Iterator
from manydoor import Context, Plugin
plugin, other = Plugin("shop"), Plugin("other")
WAY = os.environ["WAY"]
class First: ...
class Queue: ...
class Blocker: ...

def first(ctx: Context) -> Iterator[First]:
    yield First()
    with open(ctx.root / "closed", "a") as file:
        file.write("first ")
plugin.state(first)
other.state(first)

@plugin.state
def queue(ctx: Context, first: First) -> Iterator[Queue]:
    yield Queue()
    (ctx.root / "closing").touch()
    if WAY == "raise":
        raise OSError("disk")
    time.sleep(60 if WAY == "hang" else 0.6)
    (ctx.root / "flushed").touch()

@plugin.state
async def blocker() -> AsyncIterator[Blocker]:
    yield Blocker()
    time.sleep(60)

@plugin.tool
def put(queue: Queue) -> str: return "put"

@plugin.tool(timeout=0.1)
def stuck(queue: Queue) -> None: threading.Event().wait()

@plugin.tool(timeout=0.1)
async def frozen(queue: Queue) -> None: time.sleep(60)

@plugin.tool
def block(blocker: Blocker) -> None: ...

@other.tool
def touch(first: First) -> None: ...
"""
ISOLATE = "plugins.shop.isolate = true"


def stage_for(folder, way, config="", close_seconds=None):
    close_seconds = close_seconds or (0.5 if way == "hang" else 30)
    (folder / "shop.py").write_text(SOURCE)
    (folder / "manydoor.toml").write_text(
        f'load = ["shop.py"]\nlimits = {{grace_seconds = 0.2, close_seconds = {close_seconds}}}\n{config}'
    )
    return Stage(folder, {"WAY": way})


def check_outcome(folder, way, status, stderr):
    assert "first" in (folder / "closed").read_text()
    if way == "slow":
        assert (status, (folder / "flushed").exists()) == (0, True)
    else:
        assert status == 70
        assert "Closing the state `queue` of plugin shop" in stderr


@pytest.mark.slow
@pytest.mark.parametrize("config", ["", ISOLATE])
@pytest.mark.parametrize("way", ["slow", "hang", "raise"])
def test_a_single_call_prints_its_result_and_reports_a_loss(tmp_path, way, config):
    done = stage_for(tmp_path, way, config).run("--format", "json", "tools", "call", "shop_put")
    assert json.loads(done.stdout) == {"result": "put"}
    check_outcome(tmp_path, way, done.returncode, done.stderr)


def test_a_batch_stays_one_document_and_other_plugins_close(tmp_path):
    calls = '{"name": "other_touch"}\n{"name": "shop_put"}'
    done = stage_for(tmp_path, "hang").run("--format", "json", "tools", "batch", input=calls)
    assert json.loads(done.stdout) == {"results": [{"result": None}, {"result": "put"}]}
    assert (done.returncode, (tmp_path / "closed").read_text()) == (70, "first first ")


def call_over_http(server, name):
    import httpx2

    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    headers = {
        "authorization": f"Bearer {server.token}",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": name,
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "_meta": meta}}
    address = server.addresses["mcp-http"].removeprefix("http://").removesuffix("/mcp")
    return httpx2.post(f"http://{address}/mcp", json=request, headers=headers, trust_env=False).text


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.parametrize("way", ["slow", "hang"])
def test_a_server_on_sigterm(tmp_path, way, workers):
    with stage_for(tmp_path, way).serve("--workers", workers, "mcp-http=127.0.0.1:0") as server:
        assert '"put"' in call_over_http(server, "shop_put")
        server.process.terminate()
        check_outcome(tmp_path, way, server.process.wait(30), server.log.read_text())


@pytest.mark.slow
def test_a_reload_goes_on_after_a_loss_and_the_exit_reports_it(tmp_path):
    with stage_for(tmp_path, "hang").serve("--reload", "mcp-http=127.0.0.1:0") as server:
        assert '"put"' in call_over_http(server, "shop_put")
        (tmp_path / "shop.py").write_text(SOURCE.replace('"put"', '"new"').replace('== "hang"', '== ""'))
        eventually(lambda: '"new"' in call_over_http(server, "shop_put"))
        assert "gave up on closing the state `queue` of plugin shop" in server.log.read_text()
        server.process.terminate()
        assert server.process.wait(30) == 70


@pytest.mark.slow
def test_a_worker_closes_its_state_after_a_timeout(tmp_path):
    done = stage_for(tmp_path, "slow", ISOLATE).run("tools", "call", "shop_stuck")
    assert (done.returncode, (tmp_path / "flushed").exists()) == (6, True)


@pytest.mark.slow
def test_a_worker_that_must_be_killed_is_reported(tmp_path):
    done = stage_for(tmp_path, "slow", ISOLATE).run("tools", "call", "shop_frozen")
    assert done.returncode == 6
    assert "A worker of plugin shop ended before its state closed." in done.stderr


@pytest.mark.slow
def test_a_closer_that_blocks_the_loop_is_reported(tmp_path):
    done = stage_for(tmp_path, "hang").run("tools", "call", "shop_block")
    assert done.returncode == 70
    assert "The state of plugin shop did not close" in done.stderr


def test_a_second_signal_exits_at_once(tmp_path):
    stage = stage_for(tmp_path, "hang", close_seconds=60)
    with subprocess.Popen([*stage.command, "tools", "call", "shop_put"], env=stage.env) as process:
        eventually((tmp_path / "closing").exists)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 130


class Ledger: ...


def embedded(tmp_path, opener):
    plugin = Plugin("shop")
    plugin.state(opener)

    @plugin.tool
    def use(ledger: Ledger) -> None: ...

    return App(Config(tmp_path, limits=Limits(close_seconds=0.2)), plugins=[plugin], installed=False)


def test_an_embedded_app_raises_for_a_loss_once(tmp_path):
    released = threading.Event()

    def ledger() -> Iterator[Ledger]:
        yield Ledger()
        released.wait(30)

    app = embedded(tmp_path, ledger)
    app.call("shop_use")
    with pytest.raises(Failure, match=r"`ledger` of plugin shop took over 0\.2 s"):
        app.close()
    app.close()
    released.set()


def test_state_closes_on_its_own_thread_even_if_opened_from_async_code(tmp_path):
    threads = []

    def ledger() -> Iterator[Ledger]:
        threads.append(threading.current_thread())
        yield Ledger()
        threads.append(threading.current_thread())

    with embedded(tmp_path, ledger) as app:
        asyncio.run(app.gateway().request("tool", "shop_use", {}))
    assert threads == [threads[0], threads[0]]


def test_async_state_closes_in_the_task_that_opened_it(tmp_path):
    import anyio

    closed = []

    async def ledger() -> AsyncIterator[Ledger]:
        async with anyio.create_task_group():
            yield Ledger()
        closed.append(True)

    with embedded(tmp_path, ledger) as app:
        app.call("shop_use")
    assert closed
