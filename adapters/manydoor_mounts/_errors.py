"""A server's errors as failures. What the server said is redacted and fenced."""

from typing import Any

import mcp_types as mcp
from mcp import MCPError
from mcp_types import INVALID_PARAMS

from manydoor import Code, Failure, Redactor
from manydoor.doors import STATUS, Kind
from manydoor_mounts._copies import without_copies
from manydoor_mounts._quoting import quote_error
from manydoor_mounts._results import content

_LEGACY_NO_RESOURCE = -32002


def tool_failure(mount: str, result: mcp.CallToolResult, redactor: Redactor) -> Failure:
    """The failure for a result that is marked as an error."""
    code = _own_code((result.meta or {}).get("manydoor/error")) or "failed"
    return Failure(f"The mount {mount} reports an error. {_quote_result(mount, result, redactor)}", code)


def missing_structure(mount: str, result: mcp.CallToolResult, redactor: Redactor) -> Failure:
    """The failure for a result that lacks the data which its tool's schema promises."""
    return Failure(
        f"The call ran, but the mount {mount} sent no structured content, though the tool has an output "
        f"schema. {_quote_result(mount, result, redactor)}"
    )


def request_failure(mount: str, error: MCPError, kind: Kind, redactor: Redactor) -> Failure:
    """The failure for a JSON-RPC error."""
    own_code = _own_code(error.data)
    # Another Manydoor's data says no more than its code and its message do.
    says_no_more = own_code and error.data.keys() <= {"code", "uri"}
    quote = quote_error(error.message, None if says_no_more else error.data, redactor)
    return Failure(f"The mount {mount} reports an error. {quote}", own_code or _code_of(error.code, kind))


def _quote_result(mount: str, result: mcp.CallToolResult, redactor: Redactor) -> str:
    structure = result.structured_content
    blocks = result.content if structure is None else without_copies(result.content, structure)
    parts = [content(mount, block) for block in blocks]
    text = "\n".join(part.data for part in parts if isinstance(part.data, str))
    quote = quote_error(text, structure, redactor)
    if binary_count := sum(isinstance(part.data, bytes) for part in parts):
        quote += f"\nAn error carries only text, so binary blocks are left out: {binary_count}."
    return quote


def _own_code(detail: Any) -> Code | None:
    """The error code that another Manydoor gives."""
    named = detail.get("code") if isinstance(detail, dict) else None
    return next((code for code in STATUS if code == named), None)


def _code_of(number: int, kind: Kind) -> Code:
    if kind == "resource" and number in (INVALID_PARAMS, _LEGACY_NO_RESOURCE):
        return "not_found"
    return "invalid_argument" if number == INVALID_PARAMS else "failed"
