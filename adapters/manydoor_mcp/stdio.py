"""The `mcp` door: MCP on standard input and output, in the era that the client opens with."""

import asyncio
import sys
from collections.abc import Awaitable

from manydoor import Failure, Gateway
from manydoor.doors import Launch
from manydoor_mcp._opening import Opening
from manydoor_mcp._pipes import Output, read_lines


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve one client, until its input ends, it stops reading, or the program stops.

    Raises:
        Failure: The door was given an address, or has no standard streams.
    """
    if launch.address or not launch.stdio:
        message = "it needs standard input and output. For a port, serve mcp-http=HOST:PORT."
        raise Failure(message, "invalid_argument")
    output = Output(launch.stdio.output.fileno(), gateway.app)
    opening = Opening(gateway, read_lines(launch.stdio.input.fileno(), gateway.app), output)
    writing = asyncio.create_task(output.run())
    try:
        if _must_load_first(launch):
            opening.skip()
            launch.ready()
            needs_sdk = True
        else:
            launch.ready()
            answering = asyncio.create_task(opening.run())
            await _first(answering, asyncio.shield(writing), launch.stopping.wait())
            needs_sdk = answering.done() and answering.result()
        if needs_sdk:
            await _serve_with_sdk(launch, opening, output, writing)
        await _first(writing, output.emptied.wait())
    finally:
        opening.close()
        writing.cancel()


def _must_load_first(launch: Launch) -> bool:
    # Mounts, and the plugins that a reload imports, may import the SDK too. Two threads that do so can fail.
    others_may_import = launch.options.reload or bool(launch.gateway.app.config.mounts)
    # An SDK that is loaded already may be older than its files, by which answers are kept.
    return others_may_import or "mcp" in sys.modules


async def _serve_with_sdk(
    launch: Launch, opening: Opening, output: Output, writing: asyncio.Task[None]
) -> None:
    from manydoor_mcp._connection import StdioConnection  # The opening has loaded it.

    connection = StdioConnection(launch.gateway, opening, output)
    dispatcher, changes = connection.dispatcher, connection.server.changes
    announcing = asyncio.create_task(changes.run())
    try:
        await _first(connection.run(), asyncio.shield(writing), launch.stopping.wait())
        if dispatcher.calls:  # Draining alone would also wait on other doors, which are still open.
            await _first(launch.drain(), asyncio.wait(set(dispatcher.calls)))
        changes.end_streams()
        if dispatcher.answering:  # A list may be waiting for a slow import.
            await asyncio.wait(dispatcher.answering, timeout=launch.gateway.app.config.limits.queue_seconds)
    finally:
        dispatcher.close()
        announcing.cancel()


async def _first(*waits: Awaitable[object]) -> None:
    """Wait for one to end, raising what it raises, and cancel the rest."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
