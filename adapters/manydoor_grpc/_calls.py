"""What every method shares: its caller is admitted on the way in, and its failure reported on the way out."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import grpc

from manydoor import Channel, Failure, Spec
from manydoor.access import Endpoint, RequestCredentials
from manydoor.doors import Hold, current_hold
from manydoor_grpc._intake import Intake
from manydoor_grpc._outflow import Outflow
from manydoor_grpc._status import abort

Context = grpc.aio.ServicerContext[Any, bytes]
Metadata = dict[str, Any]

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

    async def answer(self, route: Route, metadata: Metadata, _: object, context: Context) -> bytes | None:
        """Admit the caller, run the method within `limits.bytes_in_flight`, and turn errors into statuses.

        Raises:
            grpc.aio.BaseError: The call has been ended with a status, or its caller has gone.
        """
        if self._resumed:
            self._paused_calls += 1
            await self._resumed.wait()
        try:
            certificate = _certificate_name(context) if self._checks_certificates else None
            credentials = RequestCredentials(self._guard, metadata.get, "metadata key")
            caller = await self._guard.admit(metadata.get("authorization"), certificate, None, credentials)
            hold = Hold(self._guard.budget, caller.name)
            current_hold.set(hold)
            reply = None
            try:
                raw = await self._intake.read(context, hold)
                timeout, attributes = context.time_remaining(), route.span_attributes
                channel = Channel(
                    caller,
                    timeout=timeout,
                    trace=metadata,
                    span_attributes=attributes,
                    credentials=credentials,
                )
                watched = self._outflow.watching(context, hold) if route.streams_replies else context
                reply = await route.method(raw, channel, watched)
                return reply
            finally:
                self._outflow.close_when_sent(reply, context, hold)
        except Failure as failure:
            await abort(context, failure)
        except grpc.aio.BaseError:  # The caller has gone.
            raise
        except Exception as error:  # Left to gRPC, its text would reach the caller.
            logging.getLogger("manydoor").exception("A gRPC request failed")
            message = f"The door raised {type(error).__name__}. See stderr."
            await abort(context, Failure(message, "internal"))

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


class Handler:
    """The `grpc.RpcMethodHandler` of one call. gRPC's own takes several times as long to make.

    gRPC reads a single request into memory before the handler can refuse it. A stream is the same on the
    wire and is read on demand, so every request is taken as one.
    """

    request_streaming = True
    request_deserializer = response_serializer = unary_unary = unary_stream = None

    def __init__(self, admission: Admission, route: Route, metadata: Metadata) -> None:
        self.response_streaming = route.streams_replies
        self.stream_unary = self.stream_stream = partial(Admission.answer, admission, route, metadata)


def _certificate_name(context: Context) -> str | None:
    peer = context.auth_context()
    names = [*peer.get("x509_common_name", ()), *peer.get("x509_subject_alternative_name", ())]
    return names[0].decode(errors="replace") if names else None
