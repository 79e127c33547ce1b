"""Work with a known cost on known lines. A comment names each line that a test looks for."""

import asyncio
import gc
import hashlib
import re
import time

import anyio
import greenlet  # noqa: F401 (An async engine would import it.)
from asgiref.sync import async_to_sync, sync_to_async
from fastapi import BackgroundTasks, Depends, FastAPI
from fastapi.responses import StreamingResponse
from sqlalchemy.util import greenlet_spawn

from manydoor_profiler import current

LONG = 0.15
clock = time.perf_counter


def compute(seconds):
    end = clock() + seconds
    any(clock() > end for _ in iter(int, 1))  # computes


def sleep(seconds=LONG):
    time.sleep(seconds)  # sleeps


def query(seconds):
    since = current().mark()
    time.sleep(seconds)  # queries
    current().add("sql", "SELECT 1", since=since)


def mix(pause, rounds=150):
    """Compute for about 90% of the time, in short turns. Return the share that the pauses really took."""
    began, paused = clock(), 0
    for _ in range(rounds):
        compute(0.002)
        before = clock()
        pause(0.00015)
        paused += clock() - before
    return paused / (clock() - began)


def hold_the_gil():
    re.compile("(a+)+$").match("a" * 22 + "b")  # holds the GIL
    time.sleep(0.001)


def collect():
    until = time.thread_time() + 0.2  # A collection is quick where another test has frozen the heap.
    while time.thread_time() < until:
        gc.collect()  # collects


def branch():
    for number in range(1_500_000):  # loops
        for part in (1, 2):
            if part > 2:
                number += 1


def stretch():
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 300_000)  # hashes


def wait_for(lock):
    with lock:  # waits for the lock
        pass


async def nap():
    await asyncio.sleep(LONG)  # naps


app = FastAPI()


@app.middleware("http")
async def pass_on(request, call_next):
    return await call_next(request)


@app.get("/await")
async def awaits():
    await nap()  # calls nap


@app.get("/gather")
async def gathers():
    await asyncio.gather(nap(), asyncio.wait_for(nap(), 60))  # gathers


@app.get("/group")
async def groups():
    async with asyncio.TaskGroup() as group:  # groups
        group.create_task(nap())


@app.get("/anyio")
async def anyio_groups():
    async with anyio.create_task_group() as group:  # anyio groups
        group.start_soon(nap)


@app.get("/sync")
def sync():
    sleep()  # sync endpoint


def dependency():
    sleep()  # dependency


@app.get("/dependency", dependencies=[Depends(dependency)])
async def depends():
    pass


@app.get("/bridges")
async def bridges():
    await sync_to_async(cross_back)()


def cross_back():
    async_to_sync(awaits)()


@app.get("/to-sync")
async def to_sync():
    await sync_to_async(sleep)()  # crosses to sync


@app.get("/greenlet")
async def in_greenlet():
    await greenlet_spawn(sleep)  # spawns a greenlet


@app.get("/stream")
async def streams():
    async def chunks():
        yield b"first"
        await nap()  # streams
        yield b"second"

    return StreamingResponse(chunks())


@app.get("/block")
async def blocks():
    await asyncio.sleep(0.02)
    compute(LONG)  # blocks


@app.get("/block-at-once")
async def blocks_at_once():
    sleep()


@app.get("/polite")
async def polite():
    for _ in range(150):
        compute(0.001)
        await asyncio.sleep(0)


@app.get("/later")
async def later(tasks: BackgroundTasks):
    tasks.add_task(sleep)


@app.get("/announced")
async def announced(tasks: BackgroundTasks):
    tasks.add_task(app.state.task)


def run_a_loop():
    asyncio.run(awaits())


async def look():
    current().add("sql", "SELECT 1")  # looks
