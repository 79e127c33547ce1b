"""The ASGI app that stands in front of an HTTP door's own."""

from collections.abc import Callable, Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from manydoor._model.config import Access
from manydoor.http._exchange import EXCHANGE, Exchange
from manydoor.http._origins import OriginCheck
from manydoor.http._requests import route_of

SURPLUS = "manydoor.surplus"
"""The key in an ASGI scope's `state` that is true if there are no descriptors to keep the connection."""

_REFUSAL_HEADERS = ("www-authenticate", "retry-after")


class Edge:
    """Answers `/healthz` and `/readyz`, checks Host and Origin, adds CORS headers, and passes the rest on.

    Args:
        routes: The door's own ASGI app. It gets only HTTP requests.
        access: The `[access]` table.
        own_host: A loopback door's own name, which turns the Host check on. See `Endpoint.checked_host`.
        expose_headers: The door's response headers that a web page may read.
        on_drain: Called when draining begins, to end the streams that only wait.
    """

    def __init__(
        self,
        routes: ASGIApp,
        access: Access,
        *,
        own_host: str | None = None,
        expose_headers: Sequence[str] = (),
        on_drain: Callable[[], None] | None = None,
    ) -> None:
        self.is_stalled: Callable[[], bool] = lambda: False
        """Asked for each `/readyz`, which fails while this is true. `serve_http` sets it."""
        self._routes = routes
        self._check = OriginCheck(access, own_host)
        self._on_drain = on_drain
        self._draining = False
        self._entry: ASGIApp = self._answer
        if access.origins:
            self._entry = _Cors(self._answer, self._check, [*expose_headers, *_REFUSAL_HEADERS])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one HTTP request. Lifespan and WebSocket events are ignored."""
        if scope["type"] != "http":
            return
        exchange = scope[EXCHANGE] = Exchange(send, lambda: self._draining or _is_surplus(scope))
        try:
            await self._entry(scope, receive, exchange.send)
        finally:
            exchange.close()

    def begin_draining(self) -> None:
        """Answer `/readyz` with 503 from this moment, and call `on_drain`.

        Requests are still served, but each response closes its connection.
        """
        self._draining = True
        if self._on_drain:
            self._on_drain()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = route_of(scope)
        respond: ASGIApp
        if route == "/readyz" and self._draining:
            respond = PlainTextResponse("draining\n", 503)
        elif route == "/readyz" and self.is_stalled():
            respond = PlainTextResponse("waiting for an import\n", 503)
        elif route in ("/healthz", "/readyz"):
            respond = PlainTextResponse("ok\n")
        elif _is_surplus(scope):
            respond = PlainTextResponse("Too many connections are open. Try again later.\n", 503)
        else:
            respond = self._check.refusal(scope) or self._routes
        await respond(scope, receive, send)


def _is_surplus(scope: Scope) -> bool:
    return bool(scope.get("state", {}).get(SURPLUS))


class _Cors(CORSMiddleware):
    """Starlette's CORS, with the origins matched as the Origin check matches them."""

    def __init__(self, app: ASGIApp, check: OriginCheck, expose_headers: Sequence[str]) -> None:
        super().__init__(app, allow_methods=["*"], allow_headers=["*"], expose_headers=expose_headers)
        self._check = check

    def is_allowed_origin(self, origin: str) -> bool:
        """Whether a page of this origin may read the responses."""
        return self._check.is_named(origin)
