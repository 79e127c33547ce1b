"""Tools that take and give large values."""

import threading
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainSerializer

from manydoor import Context, Plugin

plugin = Plugin("bulk")
_arrived, _released = threading.Semaphore(0), threading.Semaphore(0)


def _held(number: int) -> int:
    """Hold the step that meets a negative number until `release` is called."""
    if number < 0:
        _arrived.release()
        assert _released.acquire(timeout=30)
    return number


@plugin.tool(read_only=True)
def release() -> bool:
    has_arrived = _arrived.acquire(timeout=30)
    _released.release()
    return has_arrived


@plugin.tool(read_only=True)
async def hold(
    numbers: list[Annotated[int, AfterValidator(_held)]],
) -> list[Annotated[int, PlainSerializer(_held)]]:
    return numbers


@plugin.tool(read_only=True)
def echo(rows: list[dict[str, Any]], ctx: Context) -> list[dict[str, Any]]:
    ctx.log("This makes the response a stream.")
    return rows


@plugin.tool(read_only=True, untrusted=True)
def index(names: list[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


@plugin.tool(read_only=True)
def power(nested: bool) -> Any:
    return {"numbers": [1, 10**5000]} if nested else 10**5000


@plugin.tool(destructive=True)
def drop(
    numbers: list[int], region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]
) -> int:
    return len(numbers)


@plugin.prompt
def quote(text: str) -> str:
    return text


@plugin.resource("bulk://text")
def text() -> str:
    return "é\n" * 100_000
