"""Ends a call with the status that stands for a `Failure`."""

from typing import Any, NoReturn
from urllib.parse import quote, unquote

import grpc
from google.rpc import error_details_pb2, status_pb2

from manydoor import Failure
from manydoor.access import InsufficientScope, RateLimited
from manydoor.doors import CutReply, status_of

_ERROR_DOMAIN = "manydoor"
# The trailers hold the message twice, once in base64. Clients drop trailers past 8 KB, and nginx past 4.
_LONGEST_MESSAGE_BYTES = 1400
# Even with every byte escaped, this much of a cut reply leaves room for how to read on.
_LONGEST_START_BYTES = 300
# What gRPC sends as it is. It spells every other byte of a message as `%XX`.
_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"%", b"")


async def abort(context: grpc.aio.ServicerContext[Any, bytes], failure: Failure) -> NoReturn:
    """Send the status, with the failure's own code in an `ErrorInfo`. Raises `grpc.aio.AbortError`."""
    code = grpc.StatusCode[status_of(failure).grpc]
    number, _ = code.value
    info = error_details_pb2.ErrorInfo(reason=failure.code.upper(), domain=_ERROR_DOMAIN)
    if isinstance(failure, CutReply):
        failure = failure.shortened(_LONGEST_START_BYTES)
        info.metadata.update(id=failure.id, size=str(failure.size), offset=str(failure.offset))
    if isinstance(failure, InsufficientScope):
        info.metadata.update(error="insufficient_scope", scope=" ".join(failure.scopes))
    status = status_pb2.Status(code=number, message=_shortened(failure.message))
    status.details.add().Pack(info)
    if isinstance(failure, RateLimited):
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"seconds": failure.retry_after}))
    await context.abort(code, status.message, (("grpc-status-details-bin", status.SerializeToString()),))


def _shortened(message: str) -> str:
    """Cut the message by its length on the wire."""
    message = message.replace("\0", "\\u0000")  # A NUL would end the message in gRPC's C core.
    escaped = quote(message, _UNESCAPED, errors="replace")
    if len(escaped) <= _LONGEST_MESSAGE_BYTES:
        return unquote(escaped)
    kept = escaped[:_LONGEST_MESSAGE_BYTES]
    ends_within_an_escape = "%" in kept[-2:]
    if ends_within_an_escape:
        kept = kept.rpartition("%")[0]
    return f"{unquote(kept, errors='ignore')}… (cut short)"
