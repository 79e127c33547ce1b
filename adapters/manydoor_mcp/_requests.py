"""What a handler can learn of the request that it serves, on either door."""

from typing import Any

from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from manydoor import Caller
from manydoor.doors import CredentialSource, EnvironmentCredentials
from manydoor_mcp import _apps
from manydoor_mcp._bypass import BYPASS, Bypass, stdio_bypass

RequestContext = ServerRequestContext[Any]

CALLER = "manydoor.caller"
"""The key of the admitted `Caller` in an ASGI scope."""
CREDENTIALS = "manydoor.credentials"
"""The key of the request's `CredentialSource` in an ASGI scope."""

_LOCAL = Caller()
_ENVIRONMENT = EnvironmentCredentials()


def caller_of(ctx: RequestContext) -> Caller:
    """Whoever was admitted over HTTP, or the local user on stdio."""
    return _LOCAL if ctx.request is None else ctx.request.scope[CALLER]


def credentials_in(ctx: RequestContext) -> CredentialSource:
    """This very request's headers over HTTP, or on stdio the variables that the client started us with."""
    return _ENVIRONMENT if ctx.request is None else ctx.request.scope[CREDENTIALS]


def bypass_of(ctx: RequestContext) -> Bypass:
    """The parts of the request that the SDK does not see."""
    return stdio_bypass.get() if ctx.request is None else ctx.request.scope[BYPASS]


def is_modern(ctx: RequestContext) -> bool:
    """Whether the request is of the 2026 era, in which there is no handshake and no session."""
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


def shows_views(ctx: RequestContext) -> bool | None:
    """Whether the client declares MCP Apps. None for one of the handshake era that has no session."""
    capabilities = ctx.session.client_capabilities
    return None if capabilities is None else _apps.EXTENSION in (capabilities.extensions or ())
