"""The process that runs one queue of the tasks in `.manydoor/`. `_tasks/launching.py` starts it."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from manydoor._app import App
from manydoor._model.config_file import load_config
from manydoor._tasks.seats import Seat
from manydoor.doors._stdio import redact_stderr
from manydoor.hosting._exiting import exit_within
from manydoor.hosting._logging import configure_logging
from manydoor.hosting._process import run

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 1
_IDLE_SECONDS_BESIDE_STARTER = 300


async def _work(app: App, settings: dict[str, Any], descriptor: int | None, stopping: asyncio.Event) -> None:
    """Work while there are tasks, or while the server that started this process may bring more."""
    service = app.task_service
    queue = await app.in_thread(lambda: service.queue)
    seat = Seat(queue.folder, settings["queue"])
    while descriptor is not None:
        os.set_inheritable(descriptor, False)  # A tool's child must not keep the seat.
        worker = await service.start_worker(seat.queue, seat.file.read_text())
        while worker.idle_seconds < _idle_limit(settings["starter"]):
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), _POLL_SECONDS)
            if stopping.is_set() or not seat.file.exists():
                app.on_close(worker.close)
                return
        await worker.close()
        os.close(descriptor)
        # A task that came before the seat was free has counted on this process.
        descriptor = seat.take() if await app.in_thread(queue.store.queued, seat.queue) else None


def _idle_limit(starter: int) -> float:
    try:
        os.kill(starter, 0)
    except OSError:
        return _IDLE_SECONDS
    return _IDLE_SECONDS_BESIDE_STARTER


def main() -> None:
    """Work as the arguments say: the settings as JSON, and the descriptor that holds the seat."""
    settings, descriptor = json.loads(sys.argv[1]), int(sys.argv[2])
    app = App(load_config(settings["root"]), load=settings["files"], owns_process=True)
    redact_stderr(app.redactor)
    configure_logging()
    try:
        run(app, partial(_work, app, settings, descriptor), server=True)
    finally:
        exit_within(app.config.limits.grace_seconds, status=1)


if __name__ == "__main__":
    main()
