"""The stdio door's one connection, from the moment when the SDK takes it over."""

import asyncio
import contextlib
import os
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import PROTOCOL_VERSION_META_KEY

from manydoor import Failure, Gateway
from manydoor_mcp._dispatcher import Dispatcher, Exchange, Params
from manydoor_mcp._encoding import encode_json
from manydoor_mcp._memory import INITIALIZED, given_listing
from manydoor_mcp._opening import Opening
from manydoor_mcp._pipes import Output
from manydoor_mcp._results import Json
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


class StdioConnection:
    """Gives each message to the SDK's runner for its era, and remembers the answers of the opening."""

    def __init__(self, gateway: Gateway, opening: Opening, output: Output) -> None:
        self._app = gateway.app
        self._opening = opening
        self._memory = opening.memory
        self.dispatcher = Dispatcher(output, gateway.app.budget)
        self.server = Server(gateway, state_key=os.urandom(32))
        self._outbound = NotifyOnlyOutbound(self.dispatcher)
        self._route: InboundModernRoute | None = None
        """The envelope of the latest modern request, for which `_modern` was made."""
        self._legacy = ServerRunner(self.server, Connection.for_loop(self.dispatcher), None)
        self._modern = self._legacy

    async def run(self) -> None:
        """Catch up with the opening, and then start work on each line until the input ends."""
        for method, params, request_id in self._opening.handled:
            if request_id is None:
                self.dispatcher.take_notification(method, params, self._legacy.on_notify)
                await asyncio.sleep(0)  # Its task must start before the next message is seen.
                continue
            runner = self._runner_for(method, params)
            if method == "initialize":  # The other requests change nothing but the choice of a runner.
                await runner.on_request(Exchange(self.dispatcher, request_id, params), method, params)
        await self.dispatcher.run(self._opening.remaining_lines(), self._on_request, self._on_notify)

    async def _on_request(self, exchange: DispatchContext[Any], method: str, params: Params) -> Json:
        file = self._memory.follow(method, params)
        try:
            result = await self._runner_for(method, params).on_request(exchange, method, params)
        except BaseException:
            self._memory.end()
            raise
        if file:
            with contextlib.suppress(Failure):  # No thread came free.
                await self._app.in_thread(self._memory.keep, file, given_listing.get(), encode_json(result))
        return result

    async def _on_notify(self, exchange: DispatchContext[Any], method: str, params: Params) -> None:
        if method == INITIALIZED:
            self._memory.follow(method, params)
        else:
            self._memory.end()
        await self._legacy.on_notify(exchange, method, params)

    def _runner_for(self, method: str, params: Params) -> ServerRunner[Any]:
        """The handshake's runner, or one for the request's own envelope.

        Raises:
            MCPError: The envelope is wrong.
        """
        meta = params.get("_meta") if params else None
        has_envelope = isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta
        opened_as_modern = self._route is not None and not self._legacy.connection.initialize_accepted
        if method == "initialize" or not (has_envelope or opened_as_modern):
            return self._legacy
        route = classify_inbound_request({"method": method, "params": params})
        if isinstance(route, InboundLadderRejection):
            raise MCPError(route.code, route.message, route.data)
        if route != self._route:  # A client sends the same envelope every time, so read it once.
            connection = Connection.from_envelope(
                route.protocol_version, route.client_info, route.client_capabilities, outbound=self._outbound
            )
            self._route = route
            self._modern = ServerRunner(self.server, connection, None)
        return self._modern
