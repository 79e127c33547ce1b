"""What a handler can learn of the request that it serves, on either door."""

from typing import Any

from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from manydoor import Caller

RequestContext = ServerRequestContext[Any]

CALLER = "manydoor.caller"
"""The key of the admitted `Caller` in an ASGI scope."""

ARGUMENTS = "manydoor.arguments"
"""The key of a tool call's arguments in an ASGI scope, as `parse_json` read them."""

_LOCAL = Caller()


def caller_of(ctx: RequestContext) -> Caller:
    """Whoever was admitted over HTTP, or the local user on stdio."""
    return _LOCAL if ctx.request is None else ctx.request.scope[CALLER]


def is_modern(ctx: RequestContext) -> bool:
    """Whether the request is of the 2026 era, in which there is no handshake and no session."""
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
