"""The SDK's low-level server, with a gateway behind every method. Both MCP doors serve it."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import lowlevel
from mcp.server.request_state import RequestStateSecurity

from manydoor import Failure, Gateway
from manydoor_mcp._apps import EXTENSION as APPS_EXTENSION
from manydoor_mcp._apps import without_view_parts
from manydoor_mcp._calls import Calls
from manydoor_mcp._changes import Changes
from manydoor_mcp._completion import Completion
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._lists import GREETINGS, LISTS, listing
from manydoor_mcp._memory import given_listing
from manydoor_mcp._requests import RequestContext, caller_of, is_modern, shows_views
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import CallNext, HandlerResult, RequestStateBoundary
from manydoor_mcp._sessions import Sessions
from manydoor_mcp._skills import EXTENSION, Skills, UriParams
from manydoor_mcp._tasks import EXTENSION as TASKS_EXTENSION
from manydoor_mcp._tasks import Tasks

Handler = Callable[[RequestContext, Any], Awaitable[HandlerResult]]


class Server(lowlevel.Server[Any]):
    """Routes each MCP method to its handler, and sends a handler's `Failure` as a JSON-RPC error.

    Keep `changes.run()` going beside it.

    Args:
        gateway: What it serves.
        state_key: Seals the state that a client holds while the person answers a question.
    """

    def __init__(self, gateway: Gateway, state_key: bytes) -> None:
        self._gateway = gateway
        self.changes = Changes(gateway)
        skills = Skills(gateway)
        completion = Completion(gateway)
        sessions = Sessions(gateway, skills, self.changes)
        self.calls = Calls(gateway, skills, sessions)

        super().__init__(
            "manydoor", version=version("manydoor"), get_tool_input_schema=self.calls.header_schema
        )
        self.extensions.update(EXTENSION | {TASKS_EXTENSION: {}, APPS_EXTENSION: {}})
        security = RequestStateSecurity(keys=[state_key], bind_principal=lambda ctx: caller_of(ctx).name)
        # This leaves out the SDK's tracing middleware: the core makes the span, on every door alike.
        self.middleware = [self._around, RequestStateBoundary(security, default_audience="manydoor")]

        handlers: dict[str, tuple[Any, Handler]] = {
            **dict.fromkeys(LISTS, (types.PaginatedRequestParams, self._list)),
            "tools/call": (types.CallToolRequestParams, self.calls.call_tool),
            "prompts/get": (types.GetPromptRequestParams, self.calls.get_prompt),
            "resources/read": (types.ReadResourceRequestParams, self.calls.read_resource),
            "completion/complete": (types.CompleteRequestParams, completion.complete),
            "logging/setLevel": (types.SetLevelRequestParams, sessions.set_level),
            "resources/subscribe": (types.SubscribeRequestParams, sessions.subscribe),
            "resources/unsubscribe": (types.UnsubscribeRequestParams, sessions.unsubscribe),
            "subscriptions/listen": (types.SubscriptionsListenRequestParams, self.changes.listen),
            "skills/list": (types.PaginatedRequestParams, skills.list_skills),
            "skills/get": (UriParams, skills.get_skill),
            "resources/directory/read": (UriParams, skills.read_directory),
        }
        for method, (params_type, handler) in handlers.items():
            self.add_request_handler(method, params_type, handler)
        for task_method, task_handler in Tasks(gateway).methods().items():
            self.add_method(task_method, task_handler)
        self.add_notification_handler("notifications/initialized", types.NotificationParams, sessions.follow)

    @property
    def server_info_stamp(self) -> Json:
        """What the SDK adds to each result. Its own version makes a deep copy for every call."""
        return {"name": self.name, "version": self.version}

    async def _around(self, ctx: RequestContext, call_next: CallNext) -> HandlerResult:
        try:
            result = await call_next(ctx)
            if ctx.method in GREETINGS and isinstance(result, dict):
                await self._complete_greeting(ctx, result)
            return result
        except Failure as failure:
            uri = (ctx.params or {}).get("uri")
            is_legacy_read = ctx.method == "resources/read" and not is_modern(ctx)
            raise rpc_error(failure, uri, is_legacy_read) from None

    async def _list(self, ctx: RequestContext, params: types.PaginatedRequestParams) -> Json:
        listed = await self._listing(ctx, params.cursor)
        return without_view_parts(listed) if shows_views(ctx) is False else listed

    async def _listing(self, ctx: RequestContext, cursor: str | None) -> Json:
        listed = await self._gateway.app.in_thread(listing, self._gateway, ctx.method, caller_of(ctx), cursor)
        given_listing.set(listed)
        return listed

    async def _complete_greeting(self, ctx: RequestContext, result: Json) -> None:
        """Add what depends on who asks, and on whether the connection can carry notifications."""
        result |= await self._listing(ctx, None)
        if ctx.method == "initialize":
            can_notify = ctx.session.can_send_request
            for kind in ("tools", "prompts", "resources"):
                result["capabilities"][kind]["listChanged"] = can_notify
            result["capabilities"]["resources"]["subscribe"] = can_notify
