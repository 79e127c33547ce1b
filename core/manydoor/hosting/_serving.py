"""Serving any mix of doors over one app."""

import asyncio
import gc
import logging
from collections.abc import Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from manydoor._model.errors import Failure
from manydoor.doors._launch import Door, Launch, Options
from manydoor.doors._stdio import Stdio

if TYPE_CHECKING:
    from manydoor._app import App


async def serve(
    app: "App",
    doors: Mapping[str, str | None],
    stopping: asyncio.Event,
    options: Options = Options(),  # noqa: B008
    stdio: Stdio | None = None,
    announce: Callable[[Mapping[str, Launch]], Coroutine[Any, Any, None]] | None = None,
) -> None:
    """Serve `doors`, each name with its address, until `stopping` is set or one of them ends.

    `announce` runs beside the doors, in place of logging their addresses once all are up.
    """
    gc.disable()  # What the doors import lives to the end, so no collection need visit it, now or later.
    try:
        chosen: dict[str, Door] = {name: app.extensions.load("doors", name) for name in doors}
        gc.freeze()
    finally:
        gc.enable()
    shared: dict[str, Any] = {}
    drain = app.runtime.runner.drain
    launches = {
        name: Launch(app.gateway(name), address, options, stdio, stopping, shared, drain)
        for name, address in doors.items()
    }
    tasks = {name: asyncio.create_task(chosen[name](one.gateway, one)) for name, one in launches.items()}
    for task in tasks.values():
        task.add_done_callback(lambda _: stopping.set())
    extras = [asyncio.create_task((announce or _announce)(launches))]
    if options.reload:
        from manydoor.hosting._reloading import reload_on_edits

        extras.append(asyncio.create_task(reload_on_edits(app, stopping)))
    try:
        await stopping.wait()
        for _ in range(2):  # Twice, for the calls that a door accepted while it was closing.
            await app.runtime.runner.drain()
            patience = 0.25 if app.runtime.runner.aborted else app.config.limits.grace_seconds
            await asyncio.wait(tasks.values(), timeout=patience)
    finally:
        for task in (*extras, *tasks.values()):
            task.cancel()
        await asyncio.wait([*extras, *tasks.values()], timeout=0.3)
    for name, task in tasks.items():
        if task.done() and not task.cancelled() and (error := task.exception()):
            if not isinstance(error, (Failure, OSError)):
                raise error
            code = error.code if isinstance(error, Failure) else "unavailable"
            raise Failure(f"The door {name} cannot be served: {error}", code) from None


async def _announce(launches: Mapping[str, Launch]) -> None:
    """Only once all are up, since a door that fails takes the others down."""
    addresses = {name: await asyncio.shield(launch.started) for name, launch in launches.items()}
    for name, address in addresses.items():
        if address:
            logging.getLogger("manydoor").info("%s listening on %s", name, address)
