"""What the REST tests need beside the fixture project of the doors."""

import asyncio
from typing import Annotated

from manydoor import Ask, Context, Image, Plugin, WithContent

plugin = Plugin("desk", instructions="Use to try the REST door.")


@plugin.tool(destructive=True)
def move(source: str, target: Annotated[str, Ask("Where to?")], ctx: Context) -> str:
    with (ctx.root / "moved").open("a") as file:
        print(source, target, file=file)
    return f"{source} to {target}"


@plugin.tool
async def wait(marker: str, ctx: Context) -> None:
    """Run until cancelled, and leave a file at the start and at the end."""
    (ctx.root / f"{marker}.started").touch()
    ctx.progress(1)
    try:
        await asyncio.Event().wait()
    finally:
        (ctx.root / f"{marker}.ended").touch()


@plugin.tool(read_only=True)
def who(ctx: Context) -> str:
    return ctx.caller.name


@plugin.tool(read_only=True)
def blob() -> bytes:
    return b"\xff\x00"


@plugin.tool(read_only=True)
def chart() -> float:
    return WithContent(1e16, [Image(b"\xff\x00")])


@plugin.tool(read_only=True)
def shout(ctx: Context) -> str:
    ctx.log("\x1b[2Jlogged", "warning")
    return "\x1b[2Jreturned"


@plugin.tool(read_only=True)
def dial(connect: str) -> str:
    return connect
