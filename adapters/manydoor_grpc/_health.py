"""The service `grpc.health.v1.Health`, which needs no token."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2

from manydoor import Caller, Failure, Gateway
from manydoor_grpc._generic import SERVICE
from manydoor_grpc._intake import Context, Intake
from manydoor_grpc._messages import parse
from manydoor_grpc._names import PACKAGE, package_of
from manydoor_grpc._proto_file import SERVICE_NAME, STREAMS_NAME
from manydoor_grpc._status import abort

_Response = health_pb2.HealthCheckResponse


class Health:
    """Knows the server, the generic service and each typed service. Make it on the event loop.

    The typed services are listed only once somebody asks for one, since that imports every plugin.
    """

    def __init__(self, gateway: Gateway) -> None:
        self.intake = Intake(gateway.app.budget)
        """Its own, so that a health check never waits behind a call."""
        self._gateway = gateway
        self._loop = asyncio.get_running_loop()
        self._servicer = health.aio.HealthServicer()
        self._typed: set[str] = set()
        self._listing: asyncio.Task[None] | None = None
        """The latest listing of the typed services."""

    async def handler(self) -> grpc.GenericRpcHandler:
        """The service's methods, for the server."""
        await self._servicer.set(SERVICE.full_name, _Response.SERVING)
        # As streams, which are the same on the wire, so that gRPC does not read a huge request unasked.
        serialize = _Response.SerializeToString
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Check": grpc.stream_unary_rpc_method_handler(self._check, response_serializer=serialize),
            "Watch": grpc.stream_stream_rpc_method_handler(self._watch, response_serializer=serialize),
        }
        return grpc.method_handlers_generic_handler(health.SERVICE_NAME, methods)

    def refresh(self) -> None:
        """List the typed services again, since the tools have changed. Safe on any thread."""
        if self._listing:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._start_listing)

    async def begin_draining(self) -> None:
        """Report every service as not serving, from this moment."""
        await self._servicer.enter_graceful_shutdown()

    async def _check(self, _: AsyncIterator[bytes], context: Context) -> Any:
        request = await self._read(context)
        if _is_typed(request.service) and request.service not in self._typed:
            await context.abort(grpc.StatusCode.NOT_FOUND)
        return await self._servicer.Check(request, context)

    async def _watch(self, _: AsyncIterator[bytes], context: Context) -> None:
        await self._servicer.Watch(await self._read(context), context)

    async def _read(self, context: Context) -> health_pb2.HealthCheckRequest:
        """Return the request, once the status that it asks for is known."""
        try:
            request = parse(health_pb2.HealthCheckRequest, await self.intake.read(context, None))
            if _is_typed(request.service):
                await asyncio.shield(self._listing or self._start_listing())
        except Failure as failure:
            await abort(context, failure)
        return request

    def _start_listing(self) -> "asyncio.Task[None]":
        self._listing = self._loop.create_task(self._list(after=self._listing))
        return self._listing

    async def _list(self, after: "asyncio.Task[None] | None") -> None:
        if after:
            await asyncio.wait([after])
        try:
            specs = await self._gateway.app.in_thread(self._gateway.served, Caller())
        except Failure:
            self._listing = None  # The next check tries again.
            raise
        packages = {package_of(spec.plugin) for spec in specs if spec.kind == "tool"}
        served = {f"{package}.{name}" for package in packages for name in (SERVICE_NAME, STREAMS_NAME)}
        for service in served | self._typed:
            status = _Response.SERVING if service in served else _Response.SERVICE_UNKNOWN
            await self._servicer.set(service, status)
        self._typed = served


def _is_typed(service: str) -> bool:
    return service.startswith(f"{PACKAGE}.")
