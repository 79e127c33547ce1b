"""Binds the port, routes each call to its service, and shuts down without losing one."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache, partial

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from manydoor import Gateway
from manydoor.access import Endpoint, endpoint
from manydoor.doors import Launch
from manydoor_grpc._calls import Entrance, Handler, Route
from manydoor_grpc._generic import SERVICE, Generic
from manydoor_grpc._names import PACKAGE
from manydoor_grpc._reflection import Reflection
from manydoor_grpc._typed import Typed

# Room for a request's framing, so that one just past the limit gets the core's own refusal.
_FRAMING = 64 * 1024
_LARGEST_INT = 2**31 - 1
_LAME_DUCK_SECONDS = 1
_TYPED = re.compile(rf"/{re.escape(PACKAGE)}\.([a-z0-9_]+)\.Tools/(\w{{1,200}})", re.ASCII)


async def serve(gateway: Gateway, launch: Launch) -> None:
    where, limits = endpoint(launch, default="127.0.0.1:50051"), gateway.app.config.limits
    options = {
        "grpc.so_reuseport": int(where.shared),
        "grpc.max_receive_message_length": min(limits.message_bytes + _FRAMING, _LARGEST_INT),
        # Past 1,000 waiting calls gRPC cancels some at random. The core's queue refuses them in words.
        "grpc.server.max_pending_requests": _LARGEST_INT,
        "grpc.server.max_pending_requests_hard_limit": _LARGEST_INT,
    }
    entrance = Entrance(where)
    router = _Router(gateway, entrance)
    server = grpc.aio.server(handlers=[router], options=list(options.items()))
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    await status.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    port = _bind(server, where)
    await server.start()
    unsubscribe = gateway.app.on_change(router.forget)
    try:
        launch.ready(where.address(port))
        await launch.stopping.wait()
        await status.enter_graceful_shutdown()
        # A closing server answers no health check, so a busy one goes on serving for a moment first.
        with suppress(TimeoutError):
            await asyncio.wait_for(launch.drain(), _LAME_DUCK_SECONDS)
        # gRPC cancels a call that is on its way as the server closes. Clients that await a reply send none.
        async with entrance.lull():
            closing = asyncio.create_task(server.stop(_LARGEST_INT))
        # Once for the held calls to start, and once for the last replies to leave. A watch may never end.
        for _ in range(2):
            await launch.drain()
            await asyncio.wait([closing], timeout=limits.grace_seconds / 2)
    finally:
        unsubscribe()
        await server.stop(None)


def _bind(server: grpc.aio.Server, where: Endpoint) -> int:
    with where.binding():
        if not where.tls:
            return server.add_insecure_port(where.address())
        pair = where.tls.read(where.tls.key), where.tls.read(where.tls.cert)
        authority = where.tls.read(where.tls.client_ca) if where.tls.client_ca else None
        credentials = grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))
        return server.add_secure_port(where.address(), credentials)


class _Router(grpc.GenericRpcHandler):
    def __init__(self, gateway: Gateway, entrance: Entrance) -> None:
        self._entrance, self._typed, self._reflection = entrance, Typed(gateway), Reflection(gateway)
        self._typed_route = lru_cache(1024)(self._make_typed_route)
        self._routes = {f"/{SERVICE.full_name}/{name}": route for name, route in Generic(gateway).routes()}
        for version in ("v1", "v1alpha"):
            path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
            self._routes[path] = self._reflection.answer, True, True

    def forget(self) -> None:
        self._typed.forget()
        self._reflection.forget()

    def service(self, details: grpc.HandlerCallDetails) -> "Handler | None":
        route = self._routes.get(details.method) or self._typed_route(details.method)
        return route and self._entrance.handler(route, dict(details.invocation_metadata))

    def _make_typed_route(self, path: str) -> Route | None:
        """For any path of the right form: whether the tool exists is for an admitted caller to learn."""
        if not (found := _TYPED.fullmatch(path)):
            return None
        return partial(self._typed.call, found[1].replace("_", "-"), found[2]), False, False
