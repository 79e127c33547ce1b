"""Hands an ordinary `tools/call` over HTTP straight to the SDK's runner, as the stdio door does.

The SDK's transport spends several times as much on task groups and streams as a small call costs. It still
gets every other message, and any call in which the SDK's own checks find anything to object to.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mcp_types import DEFAULT_NEGOTIATED_VERSION, JSONRPCRequest
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from manydoor import Caller, Gateway
from manydoor_mcp._bypass import BYPASS
from manydoor_mcp._calls import has_header_arguments
from manydoor_mcp._dispatcher import Exchange
from manydoor_mcp._memory import INITIALIZED
from manydoor_mcp._requests import RequestContext, caller_of
from manydoor_mcp._response import CallResponse
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import (
    MCP_PROTOCOL_VERSION_HEADER,
    REQUEST_CANCELLED,
    CallNext,
    Connection,
    HandlerResult,
    InboundLadderRejection,
    ServerMessageMetadata,
    ServerRunner,
    TransportContext,
    cancelled_request_id_from_params,
    check_accept_headers,
    classify_inbound_request,
    find_duplicated_routing_header,
    modern_error_data,
)
from manydoor_mcp._server import Server

SESSION_HEADER = "mcp-session-id"
UNSEEN_SECONDS = 60
"""How long a session's calls may go past the SDK's transport, which ends a session that it thinks idle."""


@dataclass
class _Session:
    """A session that the SDK holds open, with the calls in it that went past the transport."""

    id: str
    owner: str
    connection: Connection
    direct_until: float = 0
    calls: dict[asyncio.Timeout, str] = field(default_factory=dict)
    """The request id of each."""


class _HttpExchange(Exchange):
    transport = TransportContext(kind="streamable-http", can_send_request=False)
    can_send_request = False


class DirectCalls:
    """Chooses the calls that need no transport, and answers them. Give the server `watch` as middleware."""

    def __init__(self, gateway: Gateway, server: Server) -> None:
        self._gateway = gateway
        self._server = server
        self._sessions: dict[str, _Session] = {}

    def handler(self, request: Request, message: Json, caller: Caller, *, in_session: bool) -> ASGIApp | None:
        """The ASGI app that answers a `tools/call`, or None if that is the transport's job."""
        headers = request.headers
        if headers.get("content-type") != "application/json" or not all(check_accept_headers(request)):
            return None
        session = self._sessions.get(headers[SESSION_HEADER]) if in_session else None
        version = headers.get(MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            session, connection = None, _modern_connection(request, message)
        elif not in_session:
            connection = Connection.from_envelope(version, None, None)
        elif session and session.owner == caller.name and time.monotonic() < session.direct_until:
            connection = session.connection
        else:
            connection = None
        if connection is None:
            return None
        try:
            call = JSONRPCRequest.model_validate(message)
            validate_client_request(call.method, connection.protocol_version, call.params)
        except ValidationError:
            return None
        params = message["params"]
        tool = self._server.calls.target(params["name"], params.get("arguments"))
        if tool is None or not self._is_plain_tool(tool, caller, session):
            return None
        return partial(self._answer, request, call, connection, session)

    async def watch(self, ctx: RequestContext, call_next: CallNext) -> HandlerResult:
        """Follow the messages that come through the transport, which has checked the session's owner."""
        handshake = ctx.session.client_params
        if ctx.request is None or handshake is None or not ctx.session.can_send_request:
            return await call_next(ctx)
        session_id = ctx.request.headers.get(SESSION_HEADER, "")
        if session := self._sessions.get(session_id):
            session.direct_until = time.monotonic() + UNSEEN_SECONDS
            if ctx.method == "notifications/cancelled":
                cancelled_id = str(cancelled_request_id_from_params(ctx.params))
                _cancel(*(call for call, request_id in session.calls.items() if request_id == cancelled_id))
        if session or ctx.method != INITIALIZED:
            return await call_next(ctx)

        connection = Connection.from_envelope(ctx.protocol_version, None, None)
        connection.client_params = handshake  # By this, `Sessions` finds the log level.
        direct_until = time.monotonic() + UNSEEN_SECONDS
        self._sessions[session_id] = _Session(session_id, caller_of(ctx).name, connection, direct_until)
        try:
            return await call_next(ctx)  # `Sessions.follow` runs for as long as the session lasts.
        finally:
            self._sessions.pop(session_id, None)

    def end_session(self, session_id: str, caller: Caller) -> None:
        """Cancel the calls of a session that its owner deletes, and take no more."""
        session = self._sessions.get(session_id)
        if session and session.owner == caller.name:
            del self._sessions[session_id]
            _cancel(*session.calls)

    def _is_plain_tool(self, name: str, caller: Caller, session: _Session | None) -> bool:
        """Whether it is loaded, and needs no form, status or header that only the transport handles."""
        spec = self._gateway.ready_spec("tool", name, caller)
        if spec is None or spec.asks or spec.destructive or spec.task == "required":
            return False
        handshake = session.connection.client_params if session and spec.may_ask else None
        may_need_transport = handshake is not None and handshake.capabilities.elicitation is not None
        return not (may_need_transport or has_header_arguments(spec))

    async def _answer(
        self,
        request: Request,
        call: JSONRPCRequest,
        connection: Connection,
        session: _Session | None,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        running = asyncio.timeout(None)
        # In a session, a client cancels by a notification. Outside one, it hangs up.
        on_hang_up = None if session else partial(_cancel, running)
        is_legacy = connection.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
        response = CallResponse(receive, send, on_hang_up, is_legacy=is_legacy)
        exchange = _HttpExchange(response, call.id, call.params)
        exchange.message_metadata = ServerMessageMetadata(request_context=request)
        if session:
            response.headers.append((SESSION_HEADER.encode(), session.id.encode()))
            session.calls[running] = str(call.id)
        try:
            reply = {"jsonrpc": "2.0", "id": call.id} | await self._outcome(
                connection, exchange, call, running
            )
            await response.finish(scope[BYPASS].encode(reply))
        finally:
            response.close()
            if session:
                del session.calls[running]

    async def _outcome(
        self, connection: Connection, exchange: Exchange, call: JSONRPCRequest, running: asyncio.Timeout
    ) -> dict[str, Any]:
        runner = ServerRunner(self._server, connection, None)
        try:
            async with running:
                return {"result": await runner.on_request(exchange, call.method, call.params)}
        except Exception as error:
            if running.expired():
                return {"error": {"code": REQUEST_CANCELLED, "message": "Request cancelled"}}
            return {"error": modern_error_data(error).model_dump(exclude_none=True)}


def _modern_connection(request: Request, message: Json) -> Connection | None:
    headers = request.headers.items()
    if find_duplicated_routing_header(headers):
        return None
    route = classify_inbound_request(message, headers=dict(headers))
    if isinstance(route, InboundLadderRejection):
        return None
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


def _cancel(*calls: asyncio.Timeout) -> None:
    for call in calls:
        with contextlib.suppress(RuntimeError):  # It is ending already.
            call.reschedule(0)
