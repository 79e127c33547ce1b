"""Carries large arguments round the SDK's client, which would copy and encode them on the event loop."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from manydoor.doors import Workload, dump_json, offload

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
