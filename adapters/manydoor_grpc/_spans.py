"""The attributes that OpenTelemetry's conventions for gRPC ask of a server's span."""

from manydoor import Spec
from manydoor.doors import STATUS

_GRPC_STATUS: dict[str, str] = {code: status.grpc for code, status in STATUS.items()}
_UNKNOWN_METHOD = "_OTHER"


def span_attributes(path: str, spec: Spec | None, outcome: str | None) -> dict[str, str]:
    """Describe a call of the method at `path`, as `Channel.span_attributes` does."""
    attributes = {"rpc.system.name": "grpc", "rpc.method": path.removeprefix("/")}
    if outcome in _GRPC_STATUS:
        attributes["rpc.status_code"] = attributes["error.type"] = _GRPC_STATUS[outcome]
    elif outcome:
        attributes["rpc.status_code"] = "OK"
    return attributes


def typed_span_attributes(path: str, spec: Spec | None, outcome: str | None) -> dict[str, str]:
    """Like `span_attributes`, for a path that a caller may have made up."""
    may_be_made_up = spec is None and outcome in ("not_found", "permission_denied")
    attributes = span_attributes(path, spec, outcome)
    if may_be_made_up:
        attributes["rpc.method_original"] = attributes["rpc.method"]
        attributes["rpc.method"] = _UNKNOWN_METHOD
    return attributes
