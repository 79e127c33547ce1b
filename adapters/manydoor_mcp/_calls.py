"""The methods that run a capability: `tools/call`, `prompts/get` and `resources/read`."""

from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from contextvars import ContextVar
from functools import partial

import mcp_types as types

from manydoor import Caller, Channel, Deferred, Failure, Gateway, Reply, Spec
from manydoor.doors import Kind, Level, MustDetach, Parked, Parking, Unknown, reply_json
from manydoor_mcp._asking import PARKED, asker, elicit_by_request, fields_in, input_required, shows_forms
from manydoor_mcp._lists import SCHEME
from manydoor_mcp._requests import (
    RequestContext,
    bypass_of,
    caller_of,
    credentials_in,
    is_modern,
    shows_views,
)
from manydoor_mcp._results import Json, failed_call, prompt_result, resource_result, tool_result
from manydoor_mcp._sdk import X_MCP_HEADER_KEY, allowed_log_levels
from manydoor_mcp._sessions import Sessions
from manydoor_mcp._skills import Skills
from manydoor_mcp._spans import span_attributes
from manydoor_mcp._tasks import created_task, knows_tasks, missing_extension

CallParams = types.CallToolRequestParams | types.GetPromptRequestParams | types.ReadResourceRequestParams

STREAM_KEY = "manydoor/stream"
"""True in a request's `_meta`, it asks for a generator's items as progress notifications."""

# The SDK asks for a tool's schema by name alone, and what a name means can depend on the caller.
_PREPARED_FOR: ContextVar[Caller] = ContextVar("caller")


class Calls:
    """Passes calls to the gateway, and gives their replies MCP's shapes."""

    def __init__(self, gateway: Gateway, skills: Skills, sessions: Sessions) -> None:
        self._gateway = gateway
        self._search = gateway.tool_search
        self._skills = skills
        self._sessions = sessions
        self._parking = Parking()

    async def call_tool(self, ctx: RequestContext, params: types.CallToolRequestParams) -> Json:
        """Call a tool. A failure is a result, so that the model reads it.

        Raises:
            Unknown: There is no such tool, which MCP makes an error of the protocol.
            MCPError: The tool runs only as a task, and the client knows of none.
        """
        try:
            return await self._request(ctx, params, "tool", params.name, params.arguments, tool_result)
        except Unknown:
            raise
        except MustDetach as failure:
            raise missing_extension(failure.message) from None
        except Failure as failure:
            return failed_call(failure)

    async def get_prompt(self, ctx: RequestContext, params: types.GetPromptRequestParams) -> Json:
        """Get a prompt's messages. Raises `Failure` for anything that goes wrong."""
        return await self._request(ctx, params, "prompt", params.name, params.arguments, prompt_result)

    async def read_resource(self, ctx: RequestContext, params: types.ReadResourceRequestParams) -> Json:
        """Read a resource, or a skill's file. Raises `Failure` for anything that goes wrong."""
        if params.uri.startswith(SCHEME):
            return await self._skills.read_file(caller_of(ctx), params.uri)
        to_result = partial(resource_result, uri=params.uri, shows_views=bool(shows_views(ctx)))
        return await self._request(ctx, params, "resource", params.uri, None, to_result)

    def target(self, name: object, arguments: object) -> str | None:
        """The name of the catalog's tool that a `tools/call` would run, if any."""
        if not isinstance(name, str):
            return None
        return self._search.target(name, arguments) if self._search else name

    async def prepare(self, tool: str | None, caller: Caller) -> None:
        """Load a tool, so that `header_schema` can answer for it later in this task. Never fails."""
        _PREPARED_FOR.set(caller)
        if tool is not None:
            await self._spec_of(tool, caller)

    def header_schema(self, tool: str) -> Json | None:
        """The input schema by which the SDK checks `Mcp-Param` headers, or None if the tool has none."""
        if self.target(tool, None) is None:
            return None  # It belongs to the search, whatever a plugin has under the same name.
        spec = self._gateway.ready_spec("tool", tool, _PREPARED_FOR.get())
        return spec.input_schema if spec and has_header_arguments(spec) else None

    async def _request(
        self,
        ctx: RequestContext,
        params: CallParams,
        kind: Kind,
        name: str,
        arguments: Json | None,
        to_result: Callable[[Reply], Json],
    ) -> Json:
        meta: Json = (ctx.params or {}).get("_meta") or {}
        levels: Container[str]
        if is_modern(ctx):
            levels = allowed_log_levels(ctx.protocol_version, meta)
        else:
            levels = self._sessions.session_of(ctx).log_levels
        channel = Channel(
            caller_of(ctx),
            progress=ctx.session.report_progress if "progressToken" in meta else None,
            log=partial(_send_log, ctx, levels) if levels else None,
            trace=meta if ctx.request is None or "traceparent" in meta else ctx.request.headers,
            span_attributes=partial(span_attributes, ctx),
            credentials=credentials_in(ctx),
        )
        bypass = bypass_of(ctx)
        arguments = bypass.take_arguments(arguments) or {}
        target: str | None = name
        if self._search and kind == "tool":
            call = partial(self._search.request, name, arguments)
            target = self._search.target(name, arguments)
        else:
            call = partial(self._gateway.request, kind, name, arguments)
        del arguments  # They may be large, and only `call` is to hold them.
        if STREAM_KEY in meta:
            channel = _streaming(ctx, channel, meta)
        if kind == "tool" and target and knows_tasks(ctx):
            spec = await self._spec_of(target, channel.caller)
            channel = channel._replace(detach=bool(spec and spec.task))
        try:
            if target and shows_forms(ctx):
                outcome = await self._call_with_forms(ctx, params, call, channel, kind, target)
            else:
                outcome = await call(channel)
        except Deferred as deferred:
            (result,) = deferred.args
            return dict(result)
        finally:
            del call  # It holds the arguments, which may be large.
        if isinstance(outcome, Parked):
            return input_required(outcome)
        return created_task(outcome.task) if outcome.task else await bypass.result(outcome, to_result)

    async def _call_with_forms(
        self,
        ctx: RequestContext,
        params: CallParams,
        call: Callable[[Channel], Awaitable[Reply]],
        channel: Channel,
        kind: Kind,
        name: str,
    ) -> Reply | Parked:
        """In the 2026 era a form ends the request, so a function that may ask must be able to outlive it."""
        state, responses = params.request_state or "", params.input_responses or {}
        if state.startswith(PARKED):
            results = {
                key: result for key, result in responses.items() if isinstance(result, types.ElicitResult)
            }
            answers = {key: fields_in(result) for key, result in results.items()}
            return await self._parking.resume(state.removeprefix(PARKED), answers, channel)
        channel = channel._replace(ask=asker(ctx, state, responses))
        if not is_modern(ctx):
            return await call(channel._replace(elicit=partial(elicit_by_request, ctx)))
        spec = self._gateway.ready_spec(kind, name, channel.caller)
        return await (call(channel) if spec and not spec.may_ask else self._parking.run(call, channel))

    async def _spec_of(self, tool: str, caller: Caller) -> Spec | None:
        if spec := self._gateway.ready_spec("tool", tool, caller):
            return spec
        with suppress(Failure):  # The call itself will report it.
            return await self._gateway.app.in_thread(self._gateway.spec, "tool", tool, caller)
        return None


def _streaming(ctx: RequestContext, channel: Channel, meta: Json) -> Channel:
    """MCP has no partial results, so the items take the place of the function's own progress.

    Raises:
        Failure: The request gives nothing to send them under.
    """
    if meta[STREAM_KEY] is not True or "progressToken" not in meta:
        raise Failure(f"{STREAM_KEY} must be true, and needs a progressToken.", "invalid_argument")
    count = 0

    async def send_items(reply: Reply) -> None:
        nonlocal count
        count += max(len(reply.value), 1)
        await ctx.session.report_progress(count, None, reply_json(reply))

    return channel._replace(progress=None, items=send_items)


def has_header_arguments(spec: Spec) -> bool:
    """Whether a tool may have arguments that a client repeats in `Mcp-Param` headers."""
    return X_MCP_HEADER_KEY in str(spec.input_schema)


async def _send_log(ctx: RequestContext, wanted: Container[str], level: Level, message: str) -> None:
    if level in wanted:
        params = types.LoggingMessageNotificationParams(level=level, data=message)
        await ctx.session.send_notification(types.LoggingMessageNotification(params=params), ctx.request_id)
