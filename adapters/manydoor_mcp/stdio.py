"""The `mcp` door: MCP on standard input and output, in the era that the client opens with."""

import asyncio
import os
from collections.abc import Awaitable
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import PROTOCOL_VERSION_META_KEY

from manydoor import Failure, Gateway
from manydoor.doors import Launch
from manydoor_mcp._dispatcher import Dispatcher, Params
from manydoor_mcp._pipes import Output, read_lines
from manydoor_mcp._sdk import (
    Connection,
    DispatchContext,
    InboundLadderRejection,
    InboundModernRoute,
    NotifyOnlyOutbound,
    ServerRunner,
    classify_inbound_request,
)
from manydoor_mcp._server import Server


async def serve(gateway: Gateway, launch: Launch) -> None:
    """Serve one client, until its input ends, it stops reading, or the program stops.

    Raises:
        Failure: The door was given an address, or has no standard streams.
    """
    if launch.address or not launch.stdio:
        message = "it needs standard input and output. For a port, serve mcp-http=HOST:PORT."
        raise Failure(message, "invalid_argument")
    app = gateway.app
    limits = app.config.limits
    output = Output(launch.stdio.output.fileno(), app)
    dispatcher = Dispatcher(output, app.budget)
    server = Server(gateway, state_key=os.urandom(32))
    eras = _Eras(server, dispatcher)
    lines = read_lines(launch.stdio.input.fileno(), app)
    reading = asyncio.create_task(dispatcher.run(lines, eras.on_request, eras.legacy.on_notify))
    writing = asyncio.create_task(output.run())
    announcing = asyncio.create_task(server.changes.run())
    launch.ready()
    try:
        await _first(reading, asyncio.shield(writing), launch.stopping.wait())
        if dispatcher.calls:  # Draining alone would also wait on other doors, which are still open.
            await _first(launch.drain(), asyncio.wait(set(dispatcher.calls)))
        server.changes.end_streams()
        if dispatcher.answering:  # A list may be waiting for a slow import.
            await asyncio.wait(dispatcher.answering, timeout=limits.queue_seconds)
        dispatcher.close()
        await _first(writing, output.emptied.wait())
    finally:
        dispatcher.close()
        writing.cancel()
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


class _Eras:
    """Picks the SDK's runner for each request: the handshake's, or one for the request's own envelope."""

    def __init__(self, server: Server, dispatcher: Dispatcher) -> None:
        self._server = server
        self._outbound = NotifyOnlyOutbound(dispatcher)
        self._route: InboundModernRoute | None = None
        """The envelope of the latest modern request, for which `_modern` was made."""
        self.legacy = ServerRunner(server, Connection.for_loop(dispatcher), None)
        self._modern = self.legacy

    async def on_request(self, exchange: DispatchContext[Any], method: str, params: Params) -> dict[str, Any]:
        """Answer a request in its own era.

        Raises:
            MCPError: Its envelope is wrong, or its handler failed.
        """
        meta = params.get("_meta") if params else None
        has_envelope = isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta
        opened_as_modern = self._route is not None and not self.legacy.connection.initialize_accepted
        if method == "initialize" or not (has_envelope or opened_as_modern):
            return await self.legacy.on_request(exchange, method, params)
        route = classify_inbound_request({"method": method, "params": params})
        if isinstance(route, InboundLadderRejection):
            raise MCPError(route.code, route.message, route.data)
        if route != self._route:  # A client sends the same envelope every time, so read it once.
            connection = Connection.from_envelope(
                route.protocol_version, route.client_info, route.client_capabilities, outbound=self._outbound
            )
            self._route = route
            self._modern = ServerRunner(self._server, connection, None)
        return await self._modern.on_request(exchange, method, params)
