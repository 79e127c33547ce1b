"""What every method shares: its caller is admitted on the way in, and its failure reported on the way out."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeAlias

import grpc

from manydoor import Caller, Channel, Failure, Spec
from manydoor.access import Endpoint
from manydoor.doors import Hold, current_hold
from manydoor_grpc._intake import Intake
from manydoor_grpc._outflow import Outflow
from manydoor_grpc._status import abort

Context = grpc.aio.ServicerContext[Any, bytes]
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

_QUIET_SECONDS = 0.05
_MOST_WAITS_FOR_QUIET = 10


class Route(NamedTuple):
    """A method, and the form of its calls."""

    method: Callable[[bytes, Channel, Context], Awaitable[bytes | None]]
    """Takes the first request's bytes. Returns the reply's, or writes them to the context."""
    streams_replies: bool = False
    span_attributes: Callable[[Spec | None, str | None], dict[str, str]] | None = None


class Admission:
    """Every call but a health check passes here."""

    def __init__(self, endpoint: Endpoint, intake: Intake, outflow: Outflow) -> None:
        self._intake = intake
        self._outflow = outflow
        self._guard = endpoint.guard
        self._checks_certificates = bool(endpoint.tls and endpoint.tls.client_ca)
        self._resumed: asyncio.Event | None = None
        """What new calls wait for, once they have been paused."""
        self._paused_calls = 0

    def handler(self, route: Route, metadata: dict[str, Any]) -> Handler:
        """The handler of one call. It admits the caller, runs the method, and turns errors into statuses."""
        authorization = metadata.get("authorization")

        async def handle(_: object, context: Context) -> bytes | None:
            if self._resumed:
                self._paused_calls += 1
                await self._resumed.wait()
            try:
                certificate = _certificate_name(context) if self._checks_certificates else None
                caller = await self._guard.admit(authorization, certificate)
                return await self._answer(route, caller, metadata, context)
            except Failure as failure:
                await abort(context, failure)
            except grpc.aio.BaseError:  # The caller has gone.
                raise
            except Exception as error:  # Left to gRPC, its text would reach the caller.
                logging.getLogger("manydoor").exception("A gRPC request failed")
                message = f"The door raised {type(error).__name__}. See stderr."
                await abort(context, Failure(message, "internal"))

        # gRPC reads a single request into memory before the handler can refuse it. A stream is the same on
        # the wire and is read on demand, so every request is taken as one.
        if route.streams_replies:
            return grpc.stream_stream_rpc_method_handler(handle)
        return grpc.stream_unary_rpc_method_handler(handle)

    async def _answer(
        self, route: Route, caller: Caller, metadata: dict[str, Any], context: Context
    ) -> bytes | None:
        """Read the request and run the method, within `limits.bytes_in_flight`."""
        hold = Hold(self._guard.budget, caller.name)
        current_hold.set(hold)
        reply = None
        try:
            raw = await self._intake.read(context, hold)
            channel = Channel(
                caller,
                timeout=context.time_remaining(),
                trace=metadata,
                span_attributes=route.span_attributes,
            )
            watched = self._outflow.watching(context, hold) if route.streams_replies else context
            reply = await route.method(raw, channel, watched)
            return reply
        finally:
            self._outflow.close_when_sent(reply, context, hold)

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Hold new calls back until the block ends. It starts once they stop coming, or in half a second."""
        self._resumed = asyncio.Event()
        for _ in range(_MOST_WAITS_FOR_QUIET):
            paused_before = self._paused_calls
            await asyncio.sleep(_QUIET_SECONDS)
            if self._paused_calls == paused_before:
                break
        yield
        self._resumed.set()


def _certificate_name(context: Context) -> str | None:
    peer = context.auth_context()
    names = [*peer.get("x509_common_name", ()), *peer.get("x509_subject_alternative_name", ())]
    return names[0].decode(errors="replace") if names else None
