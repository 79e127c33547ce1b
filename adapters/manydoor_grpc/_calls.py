"""What every method shares: a call's metadata on the way in, and a failure's status on the way out."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NoReturn, TypeAlias
from urllib.parse import quote, unquote

import grpc
from google.rpc import error_details_pb2, status_pb2

from manydoor import Channel, Failure
from manydoor.access import Endpoint, RateLimited
from manydoor.doors import status_of

DOMAIN = "manydoor"

Context = grpc.aio.ServicerContext[Any, bytes]
Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"
Method = Callable[[bytes, Channel, Context], Awaitable[bytes | None]]
"""Takes the first request's bytes. Returns the reply's, or writes them to the context."""
Route = tuple[Method, bool, bool]
"""A method, and whether its requests and its replies are streams."""

_HANDLERS: dict[tuple[bool, bool], Callable[[Any], Handler]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}
# The trailers hold the message twice, once in base64. Clients drop trailers past 8 KB, and nginx past 4.
_MESSAGE_BYTES = 1400
_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"%", b"")


class Entrance:
    """Every call but a health check passes here."""

    def __init__(self, where: Endpoint) -> None:
        self._guard = where.guard
        self._mutual = where.tls and where.tls.client_ca
        self._hold: asyncio.Event | None = None
        self._held = 0

    def handler(self, route: Route, metadata: dict[str, Any]) -> Handler:
        """Admits the caller before the method runs, and turns a `Failure` into a status."""
        method, requests, replies = route
        authorization = metadata.get("authorization")
        known = self._guard.recognise(authorization)

        async def handle(raw: Any, context: Context) -> bytes | None:
            if self._hold:
                self._held += 1
                await self._hold.wait()
            try:
                certificate = _certificate_name(context) if self._mutual else None
                caller = await self._guard.admit(authorization, certificate, known)
                raw = raw if isinstance(raw, bytes) else await context.read()
                if not isinstance(raw, bytes):
                    raise Failure("The call holds no request.", "invalid_argument")
                return await method(
                    raw, Channel(caller, timeout=context.time_remaining(), trace=metadata), context
                )
            except Failure as failure:
                await _abort(context, failure)
            except grpc.aio.BaseError:  # The caller has gone.
                raise
            except Exception as error:  # Left to gRPC, its text would reach the caller.
                logging.getLogger("manydoor").exception("A gRPC request failed")
                await _abort(
                    context, Failure(f"The door raised {type(error).__name__}. See stderr.", "internal")
                )

        # gRPC reads a single request into memory before we can refuse it. A stream is alike on the wire.
        return _HANDLERS[requests or not known, replies](handle)

    @asynccontextmanager
    async def lull(self) -> AsyncIterator[None]:
        """Hold new calls back until they stop coming, or for half a second, and to the end of the block."""
        self._hold = asyncio.Event()
        for _ in range(10):
            held = self._held
            await asyncio.sleep(0.05)
            if held == self._held:
                break
        yield
        self._hold.set()


def _certificate_name(context: Context) -> str | None:
    peer = context.auth_context()
    names = (
        name for key in ("x509_common_name", "x509_subject_alternative_name") for name in peer.get(key, ())
    )
    return next((name.decode(errors="replace") for name in names), None)


async def _abort(context: Context, failure: Failure) -> NoReturn:
    code = grpc.StatusCode[status_of(failure).grpc]
    status = status_pb2.Status(message=_shortened(failure.message))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=failure.code.upper(), domain=DOMAIN))
    if isinstance(failure, RateLimited):
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"seconds": failure.retry_after}))
    status.code = code.value[0]
    await context.abort(code, status.message, (("grpc-status-details-bin", status.SerializeToString()),))


def _shortened(message: str) -> str:
    # A NUL would end the message in gRPC's C core.
    escaped = quote(message.replace("\0", "\\u0000"), _UNESCAPED, errors="replace")
    if len(escaped) <= _MESSAGE_BYTES:
        return unquote(escaped)
    end = escaped.find("%", _MESSAGE_BYTES - 2, _MESSAGE_BYTES)
    return f"{unquote(escaped[: end if end > 0 else _MESSAGE_BYTES], errors='ignore')}… (cut short)"
