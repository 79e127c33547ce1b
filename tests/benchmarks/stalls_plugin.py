"""The tools that `stalls.py` calls. Each `echo_*` takes a large value of one shape, and gives it back."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from manydoor import Plugin

plugin = Plugin("load")
tool = plugin.tool(read_only=True)
_ticker = {}


class Row(BaseModel):
    id: int
    name: str
    price: float
    tags: list[str]


class Wide(BaseModel):
    a: int
    b: int
    c: int
    d: int
    e: int
    f: int
    g: int
    h: int
    i: int
    j: int


@tool
def add(a: int, b: int) -> int:
    return a + b


@tool
async def longest_tick() -> float:
    """The most CPU time that the process spent between two turns of its loop, since the last call."""

    async def tick():
        while True:
            before = time.process_time()
            await asyncio.sleep(0.005)
            _ticker["longest"] = max(_ticker.get("longest", 0), time.process_time() - before)

    if "task" not in _ticker:
        _ticker["task"] = asyncio.create_task(tick())
    return _ticker.pop("longest", 0)


@tool
def echo_integers(value: list[int]) -> list[int]:
    return value


@tool
async def echo_lists(value: list[list[int]]) -> list[list[int]]:
    return value


@tool
def echo_any(value: Any) -> Any:
    return value


@tool
def echo_rows(value: list[Row]) -> list[Row]:
    return value


@tool
def echo_dict(value: dict[str, int]) -> dict[str, int]:
    return value


@plugin.tool(destructive=False)
def echo_text(value: str) -> str:
    return value


@tool
def echo_bytes(value: bytes) -> bytes:
    return value


@tool
def count_wide(value: list[Wide]) -> int:
    return len(value)


@tool
def lines(value: int) -> Iterator[str]:
    for number in range(value):
        yield f"{number:01000}"
