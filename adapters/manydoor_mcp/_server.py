"""The SDK's low-level server, with a gateway behind every method. Both MCP doors serve it."""

import contextlib
import weakref
from collections.abc import Awaitable, Callable, Container
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version
from operator import attrgetter
from typing import Any, get_args

import mcp_types as types
from mcp.server import lowlevel
from mcp.server.connection import allowed_log_levels
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.shared.inbound import X_MCP_HEADER_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from manydoor import Caller, Channel, Deferred, Failure, Gateway, Reply, Spec
from manydoor.doors import Kind, Level, Unknown
from manydoor_mcp import _listing, _skills
from manydoor_mcp._asking import asker
from manydoor_mcp._changes import Changes, check_room
from manydoor_mcp._results import (
    UNCACHED,
    Json,
    failed_call,
    prompt_result,
    resource_result,
    rpc_error,
    tool_result,
)

Ctx = ServerRequestContext[Any]
CallParams = types.CallToolRequestParams | types.GetPromptRequestParams | types.ReadResourceRequestParams

CALLER = "manydoor.caller"
"""The key of the admitted `Caller` in an ASGI scope."""

_LOCAL = Caller()
_PREPARED_FOR: ContextVar[Caller] = ContextVar("caller")  # The SDK asks for a schema by name alone.
_LEVELS = get_args(types.LoggingLevel)


def caller_of(ctx: Ctx) -> Caller:
    return _LOCAL if ctx.request is None else ctx.request.scope[CALLER]


async def _send_log(ctx: Ctx, wanted: Container[str], level: Level, message: str) -> None:
    if level in wanted:
        params = types.LoggingMessageNotificationParams(level=level, data=message)
        await ctx.session.send_notification(types.LoggingMessageNotification(params=params), ctx.request_id)


class _Wishes:
    """What a handshake client has asked to hear of."""

    def __init__(self) -> None:
        self.levels = _LEVELS[_LEVELS.index("info") :]
        self.uris: set[str] = set()
        self.following = False


class Server(lowlevel.Server[Any]):
    """Keep `changes.run()` going beside it."""

    def __init__(self, gateway: Gateway, state_key: bytes) -> None:
        super().__init__("manydoor", version=version("manydoor"), get_tool_input_schema=self._input_schema)
        self.changes = Changes(gateway.app)
        self.extensions.update(_skills.EXTENSION)
        self._skills = skills = _skills.Skills(gateway)
        self._gateway = gateway
        self._in_thread = gateway.app.in_thread
        self._wishes: dict[int, _Wishes] = {}
        security = RequestStateSecurity(keys=[state_key], bind_principal=lambda ctx: caller_of(ctx).name)
        # This leaves out the SDK's tracing middleware: the core makes the span, on every door alike.
        self.middleware = [self._around, RequestStateBoundary(security, default_audience="manydoor")]
        paged = types.PaginatedRequestParams
        handlers: dict[str, tuple[Any, Callable[[Ctx, Any], Awaitable[HandlerResult]]]] = {
            "tools/list": (paged, partial(self._list, "tool", "tools", _listing.tool)),
            "prompts/list": (paged, partial(self._list, "prompt", "prompts", _listing.prompt)),
            "resources/list": (paged, self._list_resources),
            "resources/templates/list": (
                paged,
                partial(self._list, "resource", "resourceTemplates", _listing.resource),
            ),
            "tools/call": (types.CallToolRequestParams, self._call),
            "prompts/get": (types.GetPromptRequestParams, self._get),
            "resources/read": (types.ReadResourceRequestParams, self._read),
            "completion/complete": (types.CompleteRequestParams, self._complete),
            "logging/setLevel": (types.SetLevelRequestParams, self._set_level),
            "resources/subscribe": (types.SubscribeRequestParams, self._subscribe),
            "resources/unsubscribe": (types.UnsubscribeRequestParams, self._unsubscribe),
            "subscriptions/listen": (types.SubscriptionsListenRequestParams, self.changes.listen),
            "skills/list": (paged, partial(self._extension, skills.entries)),
            "skills/get": (_skills.UriParams, partial(self._extension, skills.entry)),
            "resources/directory/read": (_skills.UriParams, partial(self._extension, skills.directory)),
        }
        for method, (params, handler) in handlers.items():
            self.add_request_handler(method, params, handler)
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._follow)

    async def prepare(self, tool: object, caller: Caller) -> None:
        """Load a tool, so that the SDK can check `Mcp-Param` headers by its schema without listing all."""
        _PREPARED_FOR.set(caller)
        if isinstance(tool, str) and not self._gateway.ready_spec("tool", tool, caller):
            with contextlib.suppress(Failure):  # The call itself will say so.
                await self._in_thread(self._gateway.spec, "tool", tool, caller)

    def _input_schema(self, tool: str) -> Json | None:
        spec = self._gateway.ready_spec("tool", tool, _PREPARED_FOR.get())
        return spec.input_schema if spec and X_MCP_HEADER_KEY in str(spec.input_schema) else None

    async def _around(self, ctx: Ctx, call_next: CallNext) -> HandlerResult:
        try:
            result = await call_next(ctx)
            if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
                await self._introduce(ctx, result)
            return result
        except Failure as failure:
            uri = (ctx.params or {}).get("uri")
            legacy = ctx.method == "resources/read" and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS
            raise rpc_error(failure, uri, legacy) from None

    async def _introduce(self, ctx: Ctx, result: Json) -> None:
        """Add what depends on who asks."""
        if instructions := await self._in_thread(self._gateway.instructions, caller_of(ctx)):
            result["instructions"] = instructions
        if ctx.method == "initialize":
            for kind in ("tools", "prompts", "resources"):
                result["capabilities"][kind]["listChanged"] = ctx.session.can_send_request
            result["capabilities"]["resources"]["subscribe"] = ctx.session.can_send_request

    def _specs(self, caller: Caller) -> list[Spec]:
        from manydoor.skills import TOOLS  # Only a list needs it, so a call does not import it.

        own = [spec for spec in TOOLS if self._gateway.allows(spec.name, caller)]
        return self._gateway.served(caller) + own

    async def _list(
        self, kind: Kind, field: str, shape: Callable[[Spec], Json], ctx: Ctx, params: Any
    ) -> Json:
        specs = await self._in_thread(self._specs, caller_of(ctx))
        templates = field == "resourceTemplates"
        specs = [spec for spec in specs if spec.kind == kind and spec.is_template == templates]
        return _listing.page(field, specs, params.cursor, attrgetter("name"), shape)

    async def _list_resources(self, ctx: Ctx, params: types.PaginatedRequestParams) -> Json:
        """The plugins' resources, and after them each skill's SKILL.md."""
        cursor = params.cursor if (params.cursor or "").startswith(_skills.SCHEME) else None
        result: Json = UNCACHED | {"resources": []}
        if not cursor:
            result = await self._list("resource", "resources", _listing.resource, ctx, params)
        if "nextCursor" not in result:
            skills, result["nextCursor"] = await self._in_thread(
                self._skills.resources, caller_of(ctx), cursor
            )
            result["resources"] += skills
        return result

    async def _extension(self, answer: Callable[[Caller, Any], Json], ctx: Ctx, params: Any) -> Json:
        """The SDK fits only its own methods' results to the era."""
        result = await self._in_thread(answer, caller_of(ctx), params)
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return UNCACHED | result
        return {key: value for key, value in result.items() if key not in UNCACHED}

    async def _call(self, ctx: Ctx, params: types.CallToolRequestParams) -> Json:
        try:
            return await self._request(ctx, params, "tool", params.name, params.arguments, tool_result)
        except Unknown:
            raise
        except Failure as failure:
            return failed_call(failure)

    async def _get(self, ctx: Ctx, params: types.GetPromptRequestParams) -> Json:
        return await self._request(ctx, params, "prompt", params.name, params.arguments, prompt_result)

    async def _read(self, ctx: Ctx, params: types.ReadResourceRequestParams) -> Json:
        if params.uri.startswith(_skills.SCHEME):
            return await self._in_thread(self._skills.read, caller_of(ctx), params.uri)
        shape = partial(resource_result, uri=params.uri)
        return await self._request(ctx, params, "resource", params.uri, None, shape)

    async def _request(
        self,
        ctx: Ctx,
        params: CallParams,
        kind: Kind,
        name: str,
        arguments: Json | None,
        shape: Callable[[Reply], Json],
    ) -> Json:
        meta: Json = (ctx.params or {}).get("_meta") or {}
        modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
        levels = allowed_log_levels(ctx.protocol_version, meta) if modern else self._wishes_of(ctx).levels
        channel = Channel(
            caller_of(ctx),
            ctx.session.report_progress if "progressToken" in meta else None,
            partial(_send_log, ctx, levels) if levels else None,
            asker(ctx, params.request_state, params.input_responses),
            trace=meta if ctx.request is None or "traceparent" in meta else ctx.request.headers,
        )
        try:
            return shape(await self._gateway.request(kind, name, arguments or {}, channel))
        except Deferred as deferred:
            return dict(deferred.args[0])

    async def _complete(self, ctx: Ctx, params: types.CompleteRequestParams) -> Json:
        ref, caller = params.ref, caller_of(ctx)
        if isinstance(ref, types.PromptReference):
            spec = await self._in_thread(self._gateway.spec, "prompt", ref.name, caller)
        elif found := [one for one in await self._in_thread(self._specs, caller) if one.uri == ref.uri]:
            spec = found[0]
        else:
            raise Unknown(f"There is no resource template {ref.uri[:200]}. List them to see which exist.")
        return _listing.completion(spec, params.argument.name, params.argument.value)

    def _wishes_of(self, ctx: Ctx) -> _Wishes:
        # The SDK does not hand out the connection, but the handshake's parameters live just as long.
        if (handshake := ctx.session.client_params) is None:
            return _Wishes()
        if id(handshake) not in self._wishes:
            self._wishes[id(handshake)] = _Wishes()
            weakref.finalize(handshake, self._wishes.pop, id(handshake))
        return self._wishes[id(handshake)]

    async def _set_level(self, ctx: Ctx, params: types.SetLevelRequestParams) -> None:
        self._wishes_of(ctx).levels = _LEVELS[_LEVELS.index(params.level) :]

    async def _subscribe(self, ctx: Ctx, params: types.SubscribeRequestParams) -> None:
        if params.uri.startswith(_skills.SCHEME):
            await self._in_thread(self._skills.read, caller_of(ctx), params.uri)
        else:
            await self._in_thread(self._gateway.spec, "resource", params.uri, caller_of(ctx))
        uris = self._wishes_of(ctx).uris
        check_room(uris | {params.uri})
        uris.add(params.uri)

    async def _unsubscribe(self, ctx: Ctx, params: types.UnsubscribeRequestParams) -> None:
        self._wishes_of(ctx).uris.discard(params.uri)

    async def _follow(self, ctx: Ctx, params: types.NotificationParams) -> None:
        if ctx.session.client_params and not (wishes := self._wishes_of(ctx)).following:
            wishes.following = True
            await self.changes.follow(ctx, wishes.uris)
