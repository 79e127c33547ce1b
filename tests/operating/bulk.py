"""A plugin whose messages are as large as a test likes."""

import asyncio
import time

from manydoor import Context, Plugin

plugin = Plugin("bulk")


@plugin.tool(read_only=True)
def length(text: str, ctx: Context, until: str | None = None) -> int:
    """Note the call in `started`, and wait for the file `until`."""
    with (ctx.root / "started").open("a") as file:
        file.write(f"{ctx.caller.name}\n")
    while until and not (ctx.root / until).exists() and not ctx.cancelled:
        time.sleep(0.01)
    return len(text)


@plugin.tool(read_only=True)
def echo(text: str) -> str:
    return text


@plugin.tool(read_only=True)
def blob(size: int, seconds: float = 0) -> str:
    time.sleep(seconds)
    return "x" * size


@plugin.tool(read_only=True)
async def rows(size: int) -> list[dict[str, str]]:
    await asyncio.sleep(0)
    return [{"line": f"{number:<988}"} for number in range(size // 1000)]
