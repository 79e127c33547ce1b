"""Reading a message, and answering one that is not JSON, too large or too deep."""

import json
import re
from typing import Any

from mcp_types import PARSE_ERROR

from manydoor import Failure, parse_json, too_large
from manydoor.doors import Limits, Overlong, Workload
from manydoor_mcp._errors import rpc_error
from manydoor_mcp._results import Json, failed_call
from manydoor_mcp._sdk import as_request_id

# A member whose value is a number or a string, and runs of those at the start and the end of an object.
_MEMBER = re.compile(rb'\s*"(\w+)"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")\s*')
_LEADING = re.compile(rb"\s*\{(?:%b,)*" % _MEMBER.pattern)
_TRAILING = re.compile(rb"(?:,%b)+\}\s*\Z" % _MEMBER.pattern)


def outer_members(ends: Overlong) -> Json:
    """The members at the two ends of a message, where all but `params` are."""
    found = (_LEADING.match(ends.head), _TRAILING.search(ends.tail))
    text = b"".join(match[0] for match in found if match)
    try:
        return {key.decode(): json.loads(value) for key, value in _MEMBER.findall(text)}
    except ValueError:
        return {}


class Unreadable(Exception):
    """A message that cannot be read. It holds the answer, under the request's id if `ends` show that."""

    def __init__(self, failure: Failure, ends: Overlong) -> None:
        members = outer_members(ends)
        method = members.get("method")
        request_id = as_request_id(members.get("id"))
        envelope = {"jsonrpc": "2.0", "id": request_id if method else None}
        is_too_large = failure.code == "too_large"
        error = rpc_error(failure).error.model_dump()
        if failure.code == "invalid_argument":
            error["code"] = PARSE_ERROR

        self.failure = failure
        self.error = envelope | {"error": error}
        """The answer on HTTP, where every message gets one."""
        self.reply: Json | None = self.error
        """The answer on stdio: none for a notification, and a failed call for a tool's large arguments."""
        if request_id is None and str(method).startswith("notifications/"):
            self.reply = None
        elif is_too_large and method == "tools/call" and request_id is not None:
            self.reply = envelope | {"result": failed_call(failure)}


def read_message(raw: bytes | Overlong, limits: Limits) -> Any:
    """Parse one message.

    Raises:
        Unreadable: It is not JSON, or is over a limit.
    """
    if isinstance(raw, Overlong):
        raise Unreadable(too_large("request", limits), raw)
    try:
        return parse_json(raw, limits)
    except Failure as failure:
        can_trust_id = failure.code == "too_large" or _nearly_json(raw)
        raise Unreadable(failure, Overlong.of(raw if can_trust_id else b"")) from None


def _nearly_json(raw: bytes) -> bool:
    """A request whose only fault is NaN, a long integer or half a surrogate pair has a sender that waits."""
    if Workload.is_large(raw):  # It is not worth parsing again, and its two ends are unlikely to mislead.
        return True
    try:
        return bool(json.loads(raw, parse_int=len))
    except (ValueError, RecursionError):
        return False
