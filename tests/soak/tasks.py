"""`python -m tests.soak.tasks URL [COUNT]`: tasks on a shared store, while workers and fronts are killed.

Two REST fronts accept the tasks and three workers run them. Each accepted task must end in one outcome, which
both fronts give, and only an idempotent one may have started twice. Each worker dies in the middle of a task.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import manydoor
from manydoor import Failure
from manydoor.testing import Stage
from tests.databases import free_port
from tests.waiting import eventually

PLUGIN = """
import asyncio
import os
from manydoor import Plugin

plugin = Plugin("work")


def claim_hold() -> bool:
    try:
        os.remove(f"hold-{os.getpid()}")
    except FileNotFoundError:
        return False
    return True


@plugin.tool(name="once", task=True)
@plugin.tool(name="again", task=True, idempotent=True)
async def double(number: int) -> int:
    with open("starts", "a") as starts:
        starts.write(f"{number}\\n")
    await asyncio.sleep(3600 if claim_hold() else 0.2)
    return 2 * number
"""
FRONTS, WORKERS = 2, 3
SUBMITTERS = 8
KILLING_ORDER = (2, 0, 3, 1, 4)  # Workers and fronts in turn.
LEASE_SECONDS = 3
SECONDS = 600
MOST_SECONDS_BETWEEN_KILLS = 1


class Fleet:
    """The processes. Each that is killed is started again."""

    def __init__(self, stage):
        self.ports = [free_port() for _ in range(FRONTS)]
        self.kills = Counter()
        self._stage = stage
        self._commands = [["serve", f"rest=127.0.0.1:{port}"] for port in self.ports] + [
            ["tasks", "work"]
        ] * WORKERS
        self._logs = [stage.project / f"log-{index}" for index in range(len(self._commands))]
        self._processes = [self._start(index) for index in range(len(self._commands))]

    def wait_until_up(self):
        def is_up(log):
            return "listening on" in (text := log.read_text()) or "taking tasks" in text

        eventually(lambda: all(map(is_up, self._logs)), seconds=60)

    def hold_a_task(self, index):
        """Return once a worker has begun a task that it will never finish."""
        hold = self._stage.project / f"hold-{self._processes[index].pid}"
        hold.touch()
        eventually(lambda: not hold.exists(), seconds=60)

    def kill(self, index):
        self._processes[index].kill()
        self._processes[index].wait()
        self.kills["fronts" if index < FRONTS else "workers"] += 1
        self._processes[index] = self._start(index)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, index):
        stage = self._stage
        with self._logs[index].open("wb") as log:
            return subprocess.Popen(
                [*stage.command, *self._commands[index]], cwd=stage.project, env=stage.env, stderr=log
            )


def soak(url, count, folder):
    """Submit at least `count` tasks. Return how they ended, and how many fronts and workers were killed."""
    (folder / "work.py").write_text(PLUGIN)
    settings = f'url = "{url}"\nname = "soak_{os.urandom(4).hex()}"\nlease_seconds = {LEASE_SECONDS}'
    (folder / "manydoor.toml").write_text(f'load = ["work.py"]\n[tasks]\n{settings}')
    stage = Stage(folder, {"MANYDOOR_SECRET": os.urandom(16).hex()})
    fleet = Fleet(stage)
    with ExitStack() as stack:
        stack.callback(fleet.close)
        token = stage.env["MANYDOOR_TOKEN"]
        clients = [
            stack.enter_context(manydoor.connect(f"127.0.0.1:{port}", token=token)) for port in fleet.ports
        ]
        fleet.wait_until_up()
        accepted = submit_while_killing(fleet, clients, count)
        eventually(lambda: all(task.is_finished for task in clients[0].tasks.list()), seconds=SECONDS)
        return check(
            accepted, clients, Counter(map(int, (folder / "starts").read_text().split()))
        ), fleet.kills


def submit_while_killing(fleet, clients, count):
    """Return the number of each accepted task, by its id. Tasks keep coming until the last kill."""
    accepted = {}
    numbers = itertools.count()
    is_done = threading.Event()

    def keep_submitting():
        while not is_done.is_set():
            number = next(numbers)
            tool = "work_again" if number % 4 < 2 else "work_once"
            try:
                task = clients[number % FRONTS].submit(tool, {"number": number})
            except Failure as failure:
                if failure.code != "unavailable":
                    raise
            else:
                accepted[task.id] = number

    moments = random.Random(17)
    with ThreadPoolExecutor(SUBMITTERS) as pool:
        submitters = [pool.submit(keep_submitting) for _ in range(SUBMITTERS)]
        try:
            for index in itertools.cycle(KILLING_ORDER):
                if index >= FRONTS:
                    fleet.hold_a_task(index)
                time.sleep(moments.uniform(0, MOST_SECONDS_BETWEEN_KILLS))
                fleet.kill(index)
                fleet.wait_until_up()
                is_enough = len(accepted) >= count and fleet.kills.total() >= len(KILLING_ORDER)
                if is_enough or any(submitter.done() for submitter in submitters):
                    break
        finally:
            is_done.set()
    for submitter in submitters:
        submitter.result()
    return accepted


def check(accepted, clients, starts):
    first, second = ({task.id: task for task in client.tasks.list()} for client in clients)
    assert first == second
    for id, number in accepted.items():
        task = first[id]
        assert task.status in ("completed", "interrupted"), task
        assert starts[number] <= (3 if task.tool == "work_again" else 1), task
        if task.status == "completed":
            assert starts[number], task
            assert clients[number % FRONTS].result(id) == 2 * number
    statuses = Counter(first[id].status for id in accepted)
    statuses["started again"] = sum(starts[number] > 1 for number in accepted.values())
    return statuses


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(*soak(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 2000, Path(folder)))
