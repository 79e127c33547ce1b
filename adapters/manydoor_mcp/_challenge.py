"""MCP's scope challenge. It is an HTTP status, so it must be known before the SDK starts a response."""

from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from manydoor import Caller, Channel, Failure, Gateway
from manydoor.access import InsufficientScope
from manydoor.doors import Kind

_LONGEST_NAME = 64  # No scope can make a longer name exist.


async def scope_challenge(
    gateway: Gateway, kind: Kind, name: str, caller: Caller, version: str | None
) -> InsufficientScope | None:
    """Refuse and record a call that more scopes would allow. Any other refusal is left to the call itself.

    Args:
        gateway: What the door serves.
        kind: What the request would run.
        name: Its name or URI.
        caller: Who made the request.
        version: The client's version of the protocol.
    """
    if kind != "resource" and (len(name) > _LONGEST_NAME or gateway.ready_spec(kind, name, caller)):
        return None
    try:
        await gateway.app.in_thread(gateway.spec, kind, name, caller)
    except InsufficientScope as failure:
        gateway.record_refusal(kind, failure.name, failure, Channel(caller))
        if version not in MODERN_PROTOCOL_VERSIONS:
            failure.scopes += failure.held  # An older client asks for only what the challenge names.
        return failure
    except Failure:
        pass
    return None
