"""A failure as a JSON-RPC error."""

from mcp.shared.exceptions import MCPError

from manydoor import Failure
from manydoor.doors import CutReply, status_of
from manydoor_mcp._results import Json

_LEGACY_NO_RESOURCE = -32002


def rpc_error(failure: Failure, uri: str | None = None, legacy: bool = False) -> MCPError:
    """A failure as a JSON-RPC error. `uri` is the resource that was asked for, if one was.

    `legacy` is for a read in the handshake era, which has its own number for a missing resource.
    """
    code = status_of(failure).json_rpc
    if uri and legacy and failure.code == "not_found":
        code = _LEGACY_NO_RESOURCE
    data: Json = {"code": failure.code}
    if uri:
        data["uri"] = uri
    if isinstance(failure, CutReply):
        data |= failure.marks
    return MCPError(code, failure.message, data)
