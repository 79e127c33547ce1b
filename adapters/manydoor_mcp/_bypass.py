"""Carries large arguments and results round the SDK, which would parse and copy them on the event loop.

The SDK still applies all of the protocol's rules, but to a message in which they are left out.
"""

import hashlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from mcp_types import CLIENT_CAPABILITIES_META_KEY
from pydantic_core import to_json

from manydoor import Failure, Reply
from manydoor.doors import Limits, Overlong, Workload, count_members, dump_json
from manydoor_mcp._encoding import encode_json
from manydoor_mcp._results import Json
from manydoor_mcp._sdk import X_MCP_HEADER_KEY
from manydoor_mcp._unreadable import Unreadable, read_message

BYPASS = "manydoor.bypass"
"""The key of the request's `Bypass` in an ASGI scope."""

stdio_bypass: ContextVar["Bypass"] = ContextVar("bypass")
"""The `Bypass` of the request that a task answers on stdio."""

_METHODS_WITH_ARGUMENTS = ("tools/call", "prompts/get")
_LISTS_OF_RESULTS = ("content", "contents", "messages")
_MOST_OTHER_MEMBERS = 100_000
_MANY_BLOCKS = 10_000


class Bypass(Workload):
    """The workload of one request, with the parts of it that the SDK does not see."""

    arguments: Any = None
    """The true arguments, until the call takes them."""
    _fields: dict[str, list[bytes]] | None = None

    @property
    def holds_result(self) -> bool:
        """Whether the SDK's response must pass through `complete`."""
        return self._fields is not None

    async def read_large(self, raw: bytes, limits: Limits) -> Any:
        """Parse a large message. Large arguments are moved to `arguments`, and a stand-in takes their place.

        Raises:
            Unreadable: It is not JSON, is over a limit, or found no room.
        """
        try:
            message, self.arguments = await self.read(raw, _split_message, limits)
        except Failure as failure:
            raise Unreadable(failure, Overlong.of(raw)) from None
        return message

    def show_header_arguments(self, params: Json, schema: Json | None) -> None:
        """Put into the stand-in the arguments that the SDK compares with `Mcp-Param` headers."""
        if schema and self.arguments is not None:
            params["arguments"] |= _header_arguments(self.arguments, schema)

    def take_arguments(self, seen_by_sdk: Json | None) -> Json | None:
        """Return the true arguments, and let go of them."""
        arguments, self.arguments = self.arguments, None
        return seen_by_sdk if arguments is None else arguments

    async def result(self, reply: Reply, to_result: Callable[[Reply], Json]) -> Json:
        """Return `to_result(reply)` for the SDK. The large fields of a large one are held for `complete`."""
        if not self.is_large(reply):
            return to_result(reply)
        result, self._fields = await self.write(reply, _split_result, to_result)
        return result

    async def nested_result(self, name: str, reply: Reply, to_result: Callable[[Reply], Json]) -> Json:
        """Like `result`, for one that is the field `name` of another. Returns it, unless it is held."""
        if not self.is_large(reply):
            return {name: to_result(reply)}
        self._fields = {name: [await self.write(reply, lambda reply: dump_json(to_result(reply)))]}
        return {}

    def encode(self, response: Json) -> bytes:
        """The text of a response, with the fields that were held if it has a result."""
        if self.holds_result and "result" in response:
            return b"".join(self.complete(response))
        return encode_json(response)

    def complete(self, response: Json) -> list[bytes]:
        """The pieces of the text of a response that has a result, with the fields that were held."""
        fields, self._fields = self._fields or {}, None
        envelope = {name: [to_json(value)] for name, value in response.items() if name != "result"}
        result = {name: [to_json(value)] for name, value in response["result"].items()} | fields
        return _object(envelope | {"result": _object(result)})


def _split_message(raw: bytes, limits: Limits) -> tuple[Any, Json | None]:
    message = read_message(raw, limits)
    arguments = None
    match message:
        case {"method": method, "params": {"arguments": dict(given)} as params}:
            if method in _METHODS_WITH_ARGUMENTS and Workload.is_large(given):
                arguments = given
                params["arguments"] = _stand_in(given, params)
    if count_members(message, _MOST_OTHER_MEMBERS) > _MOST_OTHER_MEMBERS:
        problem = f"The request holds over {_MOST_OTHER_MEMBERS} values outside an object of arguments."
        raise Failure(problem, "too_large")
    return message, arguments


def _stand_in(arguments: Json, params: Json) -> Json:
    """The SDK ties a person's answers to the arguments, so where there may be any, it is given a digest."""
    meta = params.get("_meta")
    capabilities = meta.get(CLIENT_CAPABILITIES_META_KEY) if isinstance(meta, dict) else None
    can_be_asked = isinstance(capabilities, dict) and "elicitation" in capabilities
    if can_be_asked or "requestState" in params:
        return {"manydoor/digest": hashlib.sha256(dump_json(arguments)).hexdigest()}
    return {}


def _header_arguments(arguments: Json, schema: Json) -> Json:
    shown: Json = {}
    for name, member in schema.get("properties", {}).items():
        if name not in arguments or not isinstance(member, dict):
            continue
        value = arguments[name]
        if isinstance(value, dict):
            shown[name] = _header_arguments(value, member)
        elif X_MCP_HEADER_KEY in member:
            shown[name] = [] if isinstance(value, list) else value
    return shown


def _split_result(reply: Reply, to_result: Callable[[Reply], Json]) -> tuple[Json, dict[str, list[bytes]]]:
    result = to_result(reply)
    fields = {}
    for name in _LISTS_OF_RESULTS:
        if name in result:
            # A few blocks are mostly text, which `encode_json` writes fastest.
            encode = encode_json if len(result[name]) < _MANY_BLOCKS else dump_json
            fields[name] = [encode(result[name])]
            result[name] = []
    if "structuredContent" in result:
        fields["structuredContent"] = _structured_json(result.pop("structuredContent"), reply)
    return result, fields


def _structured_json(structured: Json, reply: Reply) -> list[bytes]:
    """The reply has its value as text already, so only what was put round that is encoded."""
    if structured is reply.value:
        return [reply.json.encode()]
    if structured.get("result") is reply.value:
        beside = {name: [to_json(value)] for name, value in structured.items() if name != "result"}
        return _object(beside | {"result": [reply.json.encode()]})
    return [dump_json(structured)]


def _object(members: dict[str, list[bytes]]) -> list[bytes]:
    """The pieces of a JSON object's text, from those of its members. There must be at least one."""
    pieces = []
    for name, value in members.items():
        pieces += [b",", to_json(name), b":", *value]
    return [b"{", *pieces[1:], b"}"]
