"""Reading a message, and answering one that is not JSON, too large or too deep."""

import json
import re
from typing import Any

from mcp.shared.dispatcher import as_request_id
from mcp_types import PARSE_ERROR

from manydoor import Failure, parse_json, too_large
from manydoor.doors import Limits, Overlong
from manydoor_mcp._results import Json, failed_call, rpc_error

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
    """Holds the answer, under the request's id where that can be had."""

    def __init__(self, failure: Failure, ends: Overlong) -> None:
        members = outer_members(ends)
        method, request_id = members.get("method"), as_request_id(members.get("id"))
        envelope = {"jsonrpc": "2.0", "id": request_id if method else None}
        error = rpc_error(failure).error.model_dump()
        large = failure.code == "too_large"
        self.failure = failure
        self.error = envelope | {"error": error if large else error | {"code": PARSE_ERROR}}
        self.reply: Json | None = self.error
        if request_id is None and str(method).startswith("notifications/"):
            self.reply = None
        elif large and method == "tools/call" and request_id is not None:
            self.reply = envelope | {"result": failed_call(failure)}


def read_message(raw: bytes | Overlong, limits: Limits) -> Any:
    if isinstance(raw, Overlong):
        raise Unreadable(too_large("request", limits), raw)
    try:
        return parse_json(raw, limits)
    except Failure as failure:
        edge = raw if failure.code == "too_large" or _nearly_json(raw) else b""
        raise Unreadable(failure, Overlong.of(edge)) from None


def _nearly_json(raw: bytes) -> bool:
    """A request whose only fault is NaN, or half a surrogate pair, has a sender that waits for its id."""
    try:
        return bool(json.loads(raw))
    except (ValueError, RecursionError):
        return False
