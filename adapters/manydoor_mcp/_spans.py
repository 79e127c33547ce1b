"""The attributes that OpenTelemetry's conventions for MCP ask of a server's span."""

from manydoor import Failure, Spec
from manydoor.doors import STATUS
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._requests import RequestContext, is_modern

_LONGEST_ID = 200


def span_attributes(ctx: RequestContext, spec: Spec | None, outcome: str | None) -> dict[str, str]:
    """Describe a request, as `Channel.span_attributes` does."""
    attributes = {
        "mcp.method.name": ctx.method,
        "mcp.protocol.version": ctx.protocol_version,
        "jsonrpc.request.id": str(ctx.request_id)[:_LONGEST_ID],
        "network.transport": "pipe" if ctx.request is None else "tcp",
    }
    is_tool_call = ctx.method == "tools/call"
    if is_tool_call:
        attributes["gen_ai.operation.name"] = "execute_tool"
    if spec and spec.uri:
        attributes["mcp.resource.uri"] = (
            spec.uri
        )  # The template, since the URI that was read holds arguments.
    elif spec:
        attributes[f"gen_ai.{spec.kind}.name"] = spec.name

    # A request that the client has cancelled gets no response, and so no code.
    if outcome in STATUS and outcome != "cancelled":
        is_unknown = spec is None and outcome == "not_found"
        if is_tool_call and not is_unknown:
            attributes["error.type"] = "tool_error"
        else:
            uri = (ctx.params or {}).get("uri") if ctx.method == "resources/read" else None
            error = rpc_error(Failure("", outcome), uri, legacy=not is_modern(ctx))
            attributes["rpc.response.status_code"] = attributes["error.type"] = str(error.code)
    return attributes
