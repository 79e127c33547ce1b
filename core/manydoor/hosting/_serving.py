"""Serving any mix of doors over one app."""

import asyncio
import gc
import logging
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from manydoor._model.errors import Failure
from manydoor.doors._launch import Door, Launch, Options
from manydoor.doors._stdio import Stdio
from manydoor.hosting._memory import tune_memory

if TYPE_CHECKING:
    from manydoor._app import App

_DEFAULT_OPTIONS = Options()
_SECONDS_AFTER_ABORT = 0.25
_SECONDS_AFTER_CANCEL = 0.3


async def serve(
    app: "App",
    doors: Mapping[str, str | None],
    stopping: asyncio.Event,
    options: Options = _DEFAULT_OPTIONS,
    stdio: Stdio | None = None,
    announce: Callable[[Mapping[str, Launch]], Coroutine[Any, Any, None]] | None = None,
) -> None:
    """Serve doors until `stopping` is set or one of them ends, then wait for the calls in flight.

    Args:
        app: The app to serve. It is left open.
        doors: The name of each installed door to serve, with its address, or None for its default.
        stopping: Set it to stop. A door that ends sets it too.
        options: The options that every door is given.
        stdio: What `claim_stdio` returned, for a door that speaks over the standard streams.
        announce: Runs beside the doors, in place of logging their addresses once all are up.

    Raises:
        Failure: A door is not installed, or cannot be served. The message names it.
    """
    door_functions = _import_doors(app, doors)
    app.catalog.screen_every_import()
    tune_memory()
    shared: dict[str, Any] = {}
    drain = app.runtime.runner.drain

    def is_stalled() -> bool:
        return app.catalog.is_stalled()  # A reload replaces the catalog.

    launches = {
        name: Launch(app.gateway(name), address, options, stdio, stopping, shared, drain, is_stalled)
        for name, address in doors.items()
    }
    door_tasks = {}
    for name, launch in launches.items():
        door_tasks[name] = asyncio.create_task(door_functions[name](launch.gateway, launch))
        door_tasks[name].add_done_callback(lambda _: stopping.set())
    side_tasks = [asyncio.create_task((announce or _log_addresses)(launches))]
    if options.reload:
        from manydoor.hosting._reloading import reload_on_edits

        side_tasks.append(asyncio.create_task(reload_on_edits(app, stopping)))

    try:
        await stopping.wait()
        await _drain(app, door_tasks.values())
    finally:
        tasks = [*side_tasks, *door_tasks.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=_SECONDS_AFTER_CANCEL)
    for name, task in door_tasks.items():
        _raise_if_failed(name, task)


async def addresses_when_ready(launches: Mapping[str, Launch]) -> dict[str, str | None]:
    """Wait until every door has called `ready`, and return the address that each gave."""
    return {name: await asyncio.shield(launch.started) for name, launch in launches.items()}


def _import_doors(app: "App", names: Iterable[str]) -> dict[str, Door]:
    gc.disable()  # What the doors import lives to the end, so no collection need visit it, now or later.
    try:
        doors: dict[str, Door] = {name: app.extensions.load("doors", name) for name in names}
        gc.freeze()
    finally:
        gc.enable()
    return doors


async def _log_addresses(launches: Mapping[str, Launch]) -> None:
    # Only once all are up, since a door that fails takes the others down.
    addresses = await addresses_when_ready(launches)
    for name, address in addresses.items():
        if address:
            logging.getLogger("manydoor").info("%s listening on %s", name, address)


async def _drain(app: "App", door_tasks: Collection["asyncio.Task[None]"]) -> None:
    runner = app.runtime.runner
    for _ in range(2):  # The second round is for the calls that a door accepted while it was closing.
        await runner.drain()
        seconds = _SECONDS_AFTER_ABORT if runner.aborted else app.config.limits.grace_seconds
        await asyncio.wait(door_tasks, timeout=seconds)


def _raise_if_failed(door: str, task: "asyncio.Task[None]") -> None:
    if not task.done() or task.cancelled():
        return
    try:
        task.result()
    except (Failure, OSError) as error:
        code = error.code if isinstance(error, Failure) else "unavailable"
        raise Failure(f"The door {door} cannot be served: {error}", code) from None
