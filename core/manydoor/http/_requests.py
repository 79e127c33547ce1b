"""What a door does with each HTTP request: find its route, admit its caller, and read its body."""

from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.types import Scope

from manydoor._model.budget import LARGE_BYTES, Hold, current_hold
from manydoor._model.channel import Caller
from manydoor._model.config import Limits
from manydoor._model.errors import Failure, InsufficientScope, RateLimited, Unauthenticated
from manydoor._model.limits import too_large
from manydoor.access import Guard, RequestCredentials
from manydoor.http._exchange import EXCHANGE

CERTIFICATE = "manydoor.certificate"
"""The key of the client certificate's name in an ASGI scope's `state`."""


class BodyTooLarge(Failure):
    """A request's body is over `limits.message_bytes`."""

    def __init__(self, start: bytes, limits: Limits) -> None:
        super().__init__(too_large("request", limits).message, "too_large")
        self.start = start
        """What had been read, which may say whom to answer."""


def route_of(scope: Scope) -> str:
    """A request's path below wherever the door is mounted, with no trailing slash."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", "")).rstrip("/")


def headers_of(scope: Scope) -> dict[bytes, bytes]:
    """A request's headers by their names in lower case. Of two with one name, the first counts.

    It is several times faster than Starlette's `Headers`, which a short call notices.
    """
    return dict(reversed(scope["headers"]))


async def admit(request: Request, guard: Guard) -> Caller:
    """Say who made a request, by its bearer token and client certificate. Fails as `Guard.admit` does.

    Behind an `Edge`, the request and its reply then count against `limits.bytes_in_flight`.
    """
    certificate = request.scope.get("state", {}).get(CERTIFICATE)
    authorization = headers_of(request.scope).get(b"authorization", b"").decode("latin-1")
    credentials = credentials_of(request, guard) if guard.identify_by else None
    caller = await guard.admit(authorization, certificate, credentials=credentials)
    if exchange := request.scope.get(EXCHANGE):
        exchange.hold = exchange.hold or Hold(guard.budget, caller.name)
        current_hold.set(exchange.hold)
    return caller


def credentials_of(request: Request, guard: Guard) -> RequestCredentials:
    """The `Channel.credentials` of a request. Its headers are read only if the capability names one."""
    return RequestCredentials(guard, partial(_header, request.scope["headers"]))


def _header(headers: list[tuple[bytes, bytes]], name: str) -> str | None:
    wanted = name.encode()
    return next((value.decode("latin-1") for key, value in headers if key == wanted), None)


async def read_body(request: Request, limits: Limits) -> bytes:
    """Read a request's body.

    Raises:
        ClientDisconnect: Starlette's, if the caller leaves meanwhile.
        BodyTooLarge: The body, or the length that it declares, is over the limit. The rest is not read.
        Failure: `unavailable`, if the body is large and no room comes free for it.
    """
    exchange = request.scope.get(EXCHANGE)
    hold: Hold | None = exchange and exchange.hold
    declared = int(headers_of(request.scope).get(b"content-length", 0))
    if hold and LARGE_BYTES < declared <= limits.message_bytes:
        await hold.reserve(declared)
    body = bytearray()
    has_more = True
    while has_more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
        if max(len(body), declared) > limits.message_bytes:
            raise BodyTooLarge(bytes(body), limits)
        if hold and len(body) > max(hold.size, LARGE_BYTES):  # It is chunked, and may grow to any size.
            await hold.reserve(limits.message_bytes)
    if hold and hold.size:
        hold.resize(len(body))
    return bytes(body)


def refusal_headers(failure: Failure, request: Request, metadata_url: str | None = None) -> dict[str, str]:
    """The headers that go with a failure's status: a bearer challenge, or when to retry.

    Args:
        failure: Why the request is refused.
        request: The request.
        metadata_url: Where the door's OAuth protected-resource document is, if it has one.
    """
    if isinstance(failure, RateLimited):
        return {"retry-after": str(failure.retry_after)}
    if not isinstance(failure, Unauthenticated | InsufficientScope):
        return {}
    challenge = ['realm="manydoor"']
    if isinstance(failure, InsufficientScope):
        challenge.append('error="insufficient_scope"')
    elif "authorization" in request.headers:
        challenge.append('error="invalid_token"')
    if failure.scopes:
        challenge.append(f'scope="{" ".join(failure.scopes)}"')
    if metadata_url:
        challenge.append(f'resource_metadata="{metadata_url}"')
    return {"www-authenticate": f"Bearer {', '.join(challenge)}"}
