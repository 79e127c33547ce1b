"""MCP's routes: checks who is there and what they sent, then hands over to the SDK's HTTP transport."""

import asyncio
import contextlib
import contextvars
import json
import re
from collections.abc import Awaitable
from functools import partial

import anyio
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import (
    DEFAULT_MAX_SESSIONS,
    DEFAULT_SESSION_IDLE_TIMEOUT,
    StreamableHTTPSessionManager,
)
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manydoor import Caller, Failure, Gateway
from manydoor.access import Guard
from manydoor.doors import Kind, Overlong, dump_json, offload, status_of
from manydoor.http import (
    BodyTooLarge,
    Edge,
    OAuthDiscovery,
    admit,
    credentials_of,
    read_body,
    refusal_headers,
    route_of,
)
from manydoor_mcp._bypass import BYPASS, Bypass
from manydoor_mcp._challenge import scope_challenge
from manydoor_mcp._direct import SESSION_HEADER, UNSEEN_SECONDS, DirectCalls
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._lists import SCHEME
from manydoor_mcp._requests import CALLER, CREDENTIALS
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import MCP_PROTOCOL_VERSION_HEADER
from manydoor_mcp._server import Server
from manydoor_mcp._unreadable import Unreadable, read_message

_JSON_LINE = re.compile(rb"\{.*\}")
_MOST_SESSION_IDS = 10 * DEFAULT_MAX_SESSIONS


class Routes:
    """The ASGI app of `/mcp` and the OAuth metadata, below wherever it is mounted.

    It starts on its first request, since frameworks pass no lifespan events on to what they mount.

    Args:
        gateway: What it serves.
        guard: Decides who is admitted.
        sessions: Give handshake-era clients a session. Right only if one process serves them all.
        behind_proxy: A proxy ends TLS, so the URLs that clients are told begin with `https`.
    """

    def __init__(self, gateway: Gateway, guard: Guard, *, sessions: bool, behind_proxy: bool = False) -> None:
        self._config = gateway.app.config
        self._gateway = gateway
        self._guard = guard
        self._discovery = OAuthDiscovery(guard, "/mcp", behind_proxy=behind_proxy)
        self._server = Server(gateway, guard.secret)
        self._direct = DirectCalls(gateway, self._server)
        self._server.middleware.append(self._direct.watch)
        most_bytes = self._config.limits.message_bytes
        make_manager = partial(StreamableHTTPSessionManager, self._server, max_request_body_size=most_bytes)
        self._stateless = make_manager(stateless=True)
        idle_seconds = DEFAULT_SESSION_IDLE_TIMEOUT + UNSEEN_SECONDS
        self._stateful = make_manager(session_idle_timeout=idle_seconds) if sessions else None
        self._session_ids: dict[str, None] = {}
        """The sessions that this process opened, oldest first."""
        self._streams: set[anyio.CancelScope] = set()
        self._running: asyncio.Task[None] | None = None
        self._started = asyncio.Event()
        self._draining = False
        gateway.app.on_close(self._close)

    def behind_edge(self, own_host: str | None) -> Edge:
        """These routes, with the health checks and the Host and Origin checks in front of them."""
        return Edge(
            self,
            self._config.access,
            own_host=own_host,
            expose_headers=[SESSION_HEADER],
            on_drain=self._end_streams,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one HTTP request."""
        request = Request(dict(scope), receive)
        route = route_of(scope)
        if route == "/mcp":
            with Bypass(self._config.limits) as bypass:
                answer = await self._read(request, bypass)
                await answer(request.scope, receive, _Completing(send, bypass).send)
            return
        respond: ASGIApp
        if metadata := self._discovery.document_for(request):
            respond = JSONResponse(metadata)
        else:
            respond = PlainTextResponse("Not found. MCP is served at /mcp.\n", 404)
        await respond(request.scope, receive, send)

    async def _read(self, request: Request, bypass: Bypass) -> ASGIApp:
        """Admit the caller and read the message. Returns the ASGI app that answers it."""
        limits = self._config.limits
        try:
            caller = await admit(request, self._guard)
            body = await read_body(request, limits)
            message = None
            is_large = request.method == "POST" and bypass.is_large(body)
            if is_large:
                message = await bypass.read_large(body, limits)
            elif request.method == "POST":
                message = read_message(body, limits)
        except BodyTooLarge as failure:
            ends = Overlong.of(failure.start)._replace(tail=b"")  # The true end was never read.
            return _unreadable(Unreadable(failure, ends))
        except Unreadable as unreadable:
            return _unreadable(unreadable)
        except Failure as failure:
            return self._refusal(failure, request)
        except ClientDisconnect:
            return Response(status_code=400)
        request.scope[CALLER] = caller
        request.scope[CREDENTIALS] = credentials_of(request, self._guard)
        request.scope[BYPASS] = bypass
        members = message if isinstance(message, dict) else {}
        method = members.get("method")
        only_waits = request.method == "GET" or method == "subscriptions/listen"
        if self._draining and only_waits:
            return self._refusal(Failure("The server is shutting down. Try again.", "unavailable"), request)
        params = members.get("params")
        if caller.claims and self._config.access.rules and isinstance(params, dict):
            called = self._called_by(method, params, bypass)
            version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
            if called and (challenge := await scope_challenge(self._gateway, *called, caller, version)):
                return self._refusal(challenge, request, members.get("id"))
        if method == "tools/call" and isinstance(params, dict):
            await self._prepare_call(params, caller, bypass)
            in_session = request.headers.get(SESSION_HEADER) in self._session_ids
            if not is_large and (
                direct := self._direct.handler(request, members, caller, in_session=in_session)
            ):
                return direct
        if is_large:
            body = await offload(message, dump_json, message)
        if not self._started.is_set():
            await self._start()
        return partial(_replay, self._handler(request, method, caller), body)

    def _called_by(self, method: object, params: Json, bypass: Bypass) -> tuple[Kind, str] | None:
        """The kind and the name or URI of what a request would run, if anything."""
        match method, params:
            case "tools/call", {"name": name}:
                tool = self._server.calls.target(name, bypass.arguments or params.get("arguments"))
                return ("tool", tool) if tool else None
            case "prompts/get", {"name": str(name)}:
                return "prompt", name
            case "resources/read", {"uri": str(uri)} if not uri.startswith(SCHEME):
                return "resource", uri
        return None

    async def _prepare_call(self, params: Json, caller: Caller, bypass: Bypass) -> None:
        calls, name = self._server.calls, params.get("name")
        await calls.prepare(calls.target(name, bypass.arguments or params.get("arguments")), caller)
        if bypass.arguments is None:
            # The SDK parses the body again, and loses the mark on a number that a float rounds.
            bypass.arguments = params.get("arguments")
        elif isinstance(name, str):
            bypass.show_header_arguments(params, calls.header_schema(name))

    def _handler(self, request: Request, method: object, caller: Caller) -> ASGIApp:
        """The SDK's handler for a request: within its session, or without one."""
        # A session that another replica opened is not refused: all but its back-channel works without it.
        manager = self._stateless
        has_session = method == "initialize" or request.headers.get(SESSION_HEADER) in self._session_ids
        if self._stateful and has_session:
            manager = self._stateful
            # The SDK binds a session to this user, so no other caller can use its id.
            request.scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=caller.name, scopes=[]))
        if request.method == "DELETE":
            self._direct.end_session(request.headers.get(SESSION_HEADER, ""), caller)
        if request.method == "GET":
            return partial(self._stream, manager.handle_request)
        if method == "initialize":
            return partial(self._open_session, manager.handle_request)
        return manager.handle_request

    async def _start(self) -> None:
        if self._running is None:
            self._running = asyncio.create_task(self._run(), context=contextvars.Context())
        await self._started.wait()

    async def _run(self) -> None:
        async with (
            self._stateless.run(),
            self._stateful.run() if self._stateful else contextlib.nullcontext(),
        ):
            self._started.set()
            await self._server.changes.run()

    async def _close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    def _end_streams(self) -> None:
        """End the streams that only wait, and accept no more of them. Calls are still served."""
        self._draining = True
        self._server.changes.end_streams()
        for stream in self._streams:
            stream.cancel()

    async def _open_session(self, handle: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        async def note_session(message: Message) -> None:
            if session_id := Headers(raw=message.get("headers", [])).get(SESSION_HEADER):
                self._session_ids[session_id] = None
                if len(self._session_ids) > _MOST_SESSION_IDS:
                    oldest = next(iter(self._session_ids))
                    del self._session_ids[oldest]
            await send(message)

        # A client may still send the id of a session that is gone. Without it, the SDK opens a new one.
        scope["headers"] = [
            (name, value) for name, value in scope["headers"] if name != SESSION_HEADER.encode()
        ]
        await handle(scope, receive, note_session)

    async def _stream(self, handle: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a GET stream, which `_end_streams` can end cleanly."""
        with anyio.CancelScope() as stream:
            self._streams.add(stream)
            try:
                await handle(scope, receive, send)
            finally:
                self._streams.remove(stream)
        if stream.cancelled_caught:
            await send({"type": "http.response.body"})

    def _refusal(self, failure: Failure, request: Request, id: object = None) -> Response:
        metadata_url = self._discovery.url(request)
        id = id if isinstance(id, int) or (isinstance(id, str) and id.isprintable()) else None
        body = {"jsonrpc": "2.0", "id": id, "error": rpc_error(failure).error.model_dump()}
        return JSONResponse(body, status_of(failure).http, refusal_headers(failure, request, metadata_url))


class _Completing:
    """Puts what a bypass holds into the SDK's response, whether that is a JSON body or an event."""

    def __init__(self, send: Send, bypass: Bypass) -> None:
        self._send = send
        self._bypass = bypass
        self._start: Message | None = None

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's `send`."""
        return self._send_completed(message) if self._bypass.holds_result else self._send(message)

    async def _send_completed(self, message: Message) -> None:
        if "content-length" in Headers(raw=message.get("headers", [])):
            self._start = message  # It waits for the body's true length.
            return
        body = message.get("body", b"")
        if (found := _JSON_LINE.search(body)) and "result" in (response := json.loads(found[0])):
            body = b"".join([body[: found.start()], *self._bypass.complete(response), body[found.end() :]])
            message = {**message, "body": body}
        if self._start:
            start, self._start = self._start, None
            MutableHeaders(scope=start)["content-length"] = str(len(body))
            await self._send(start)
        await self._send(message)


def _unreadable(unreadable: Unreadable) -> Response:
    return JSONResponse(unreadable.error, status_of(unreadable.failure).http)


def _replay(handle: ASGIApp, body: bytes, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
    """Let the SDK read a body that has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return handle(scope, receive_again, send)
