"""What every method shares: its caller is admitted on the way in, and its failure reported on the way out."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeAlias

import grpc

from manydoor import Channel, Failure, Spec
from manydoor.access import Endpoint
from manydoor_grpc._status import abort

Context = grpc.aio.ServicerContext[Any, bytes]
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

# By whether the requests, and whether the replies, are streams.
_HANDLERS: dict[tuple[bool, bool], Callable[[Any], Handler]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}
_QUIET_SECONDS = 0.05
_MOST_WAITS_FOR_QUIET = 10


class Route(NamedTuple):
    """A method, and the form of its calls."""

    method: Callable[[bytes, Channel, Context], Awaitable[bytes | None]]
    """Takes the first request's bytes. Returns the reply's, or writes them to the context."""
    streams_requests: bool = False
    streams_replies: bool = False
    span_attributes: Callable[[Spec | None, str | None], dict[str, str]] | None = None


class Admission:
    """Every call but a health check passes here."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._guard = endpoint.guard
        self._checks_certificates = bool(endpoint.tls and endpoint.tls.client_ca)
        self._resumed: asyncio.Event | None = None
        """What new calls wait for, once they have been paused."""
        self._paused_calls = 0

    def handler(self, route: Route, metadata: dict[str, Any]) -> Handler:
        """The handler of one call. It admits the caller, runs the method, and turns errors into statuses."""
        authorization = metadata.get("authorization")
        recognised = self._guard.recognise(authorization)

        async def handle(raw: Any, context: Context) -> bytes | None:
            if self._resumed:
                self._paused_calls += 1
                await self._resumed.wait()
            try:
                certificate = _certificate_name(context) if self._checks_certificates else None
                caller = await self._guard.admit(authorization, certificate, recognised)
                if not isinstance(raw, bytes):
                    raw = await _first_request(context)
                channel = Channel(
                    caller,
                    timeout=context.time_remaining(),
                    trace=metadata,
                    span_attributes=route.span_attributes,
                )
                return await route.method(raw, channel, context)
            except Failure as failure:
                await abort(context, failure)
            except grpc.aio.BaseError:  # The caller has gone.
                raise
            except Exception as error:  # Left to gRPC, its text would reach the caller.
                logging.getLogger("manydoor").exception("A gRPC request failed")
                message = f"The door raised {type(error).__name__}. See stderr."
                await abort(context, Failure(message, "internal"))

        # gRPC reads a single request into memory before the handler can refuse it. A stream is the same on
        # the wire and is read on demand, so a stranger's request is taken as one.
        as_stream = route.streams_requests or not recognised
        return _HANDLERS[as_stream, route.streams_replies](handle)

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


async def _first_request(context: Context) -> bytes:
    raw = await context.read()
    if not isinstance(raw, bytes):
        raise Failure("The call holds no request.", "invalid_argument")
    return raw


def _certificate_name(context: Context) -> str | None:
    peer = context.auth_context()
    names = [*peer.get("x509_common_name", ()), *peer.get("x509_subject_alternative_name", ())]
    return names[0].decode(errors="replace") if names else None
