"""`manydoor tasks work`: a worker of a store that machines share."""

import asyncio
import logging
import os
from typing import TYPE_CHECKING

from manydoor._model.errors import Failure

if TYPE_CHECKING:
    from manydoor._app import App


async def work(app: "App", stopping: asyncio.Event) -> None:
    """Run the tasks of the store that `tasks.url` names, until `stopping` is set. Pass it to `run`.

    Raises:
        Failure: There is no such store, or it cannot be used.
    """
    from manydoor._tasks.queue import SHARED_QUEUE

    if not app.config.tasks.url:
        message = "The tasks in .manydoor/ start their own worker. Set `url` in [tasks] to share them."
        raise Failure(message, "invalid_argument")
    worker = await app.task_service.start_worker(SHARED_QUEUE, os.urandom(8).hex())
    app.runtime.on_close(worker.close)
    logging.getLogger("manydoor").info("The worker is taking tasks.")
    await stopping.wait()
