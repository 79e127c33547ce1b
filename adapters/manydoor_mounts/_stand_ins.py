"""Carries large values round the SDK's client, which would parse, copy and encode them on the event loop."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import mcp_types as mcp
from pydantic_core import from_json

from manydoor.doors import Workload, dump_json, offload, parse_in_pieces

_held: dict[bytes, bytes] = {}
"""The JSON text of each argument that is on its way, by the text of its stand-in."""


@asynccontextmanager
async def with_stand_ins(arguments: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
    """Yield `arguments` with a random text in place of each large list or object."""
    large = {
        name: value
        for name, value in arguments.items()
        if isinstance(value, (list, dict)) and Workload.is_large(value)
    }
    stand_ins = {name: os.urandom(16).hex() for name in large}
    try:
        for name, value in large.items():
            _held[dump_json(stand_ins[name])] = await offload(value, dump_json, value)
        yield arguments | stand_ins
    finally:
        for stand_in in stand_ins.values():
            _held.pop(dump_json(stand_in), None)


def without_stand_ins(message: bytes) -> bytes:
    """Put the true arguments into a message that the SDK has encoded."""
    found = [(stand_in, text) for stand_in, text in _held.copy().items() if stand_in in message]
    for stand_in, text in found:
        message = message.replace(stand_in, text)
    return message


class HeldResults:
    """Parses a server's large answers, and keeps each result while the SDK's transport reads the rest."""

    def __init__(self) -> None:
        self._key = os.urandom(16).hex()
        self._results: dict[int, dict[str, Any]] = {}

    async def hold(self, text: bytes) -> bytes:
        """Return a large answer with a stand-in for its result, and any other text as it is."""
        message: Any = await offload(text, _parsed, text) if Workload.is_large(text) else None
        match message:
            case {"jsonrpc": "2.0", "id": int(), "result": dict(result)}:
                self._results[id(result)] = result
                return dump_json(message | {"result": {self._key: id(result)}})
        return text

    async def restore(self, items: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """Yield what the transport has read, with each true result in the place of its stand-in."""
        async for item in items:
            message: Any = getattr(item, "message", None)
            if self._key in getattr(message, "result", ()):
                message.result = self._results.pop(message.result[self._key])
            yield item


def _parsed(text: bytes) -> Any:
    try:
        return parse_in_pieces(text, partial(from_json, cache_strings="keys"))
    except ValueError:
        return None  # The SDK reports it.


class _HeldStructure(dict[str, Any]):
    """An empty object to the SDK, which dumps a whole result only to check its outer fields."""

    value: Any


def hold_structure(result: dict[str, Any]) -> None:
    """Put a stand-in in place of a raw result's structured content, if that is a large object."""
    structure = result.get("structuredContent")
    if isinstance(structure, dict) and Workload.is_large(structure):
        held = result["structuredContent"] = _HeldStructure()
        held.value = structure


def restore_structure(result: mcp.CallToolResult) -> None:
    """Undo `hold_structure`, once the SDK has read the result."""
    held = result.structured_content
    if isinstance(held, _HeldStructure):
        result.structured_content = vars(held).pop("value")
