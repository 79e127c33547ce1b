"""The one table from each failure to each protocol's status."""

from typing import NamedTuple

from manydoor._model.errors import Code, Failure, RateLimited, Unauthenticated


class Status(NamedTuple):
    """How each protocol reports one kind of failure."""

    exit: int
    """The command line's exit status."""
    http: int
    """The HTTP status."""
    json_rpc: int
    """The JSON-RPC error code. Where the standard has none, it is the exit status, which is not reserved."""
    grpc: str
    """The name of a `grpc.StatusCode`."""


STATUS: dict[Code, Status] = {
    "failed": Status(1, 422, 1, "FAILED_PRECONDITION"),
    "invalid_argument": Status(2, 400, -32602, "INVALID_ARGUMENT"),
    "not_found": Status(3, 404, -32602, "NOT_FOUND"),
    "permission_denied": Status(4, 403, 4, "PERMISSION_DENIED"),
    "too_large": Status(5, 413, 5, "RESOURCE_EXHAUSTED"),
    "timeout": Status(6, 504, 6, "DEADLINE_EXCEEDED"),
    "unavailable": Status(7, 503, 7, "UNAVAILABLE"),
    "internal": Status(70, 500, -32603, "INTERNAL"),
    "cancelled": Status(130, 499, 130, "CANCELLED"),
}
"""The status of each error code."""

_REFUSED_AT_THE_DOOR: dict[type[Failure], Status] = {
    Unauthenticated: Status(4, 401, 4, "UNAUTHENTICATED"),
    RateLimited: Status(7, 429, 7, "RESOURCE_EXHAUSTED"),
}


def status_of(failure: Failure) -> Status:
    """How to report `failure`. A wrong token and the rate limit have statuses finer than their codes."""
    return _REFUSED_AT_THE_DOOR.get(type(failure)) or STATUS[failure.code]
