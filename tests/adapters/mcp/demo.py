"""The plugin that the MCP tests serve."""

import asyncio
import threading
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from manydoor import Ask, Audio, Context, Failure, File, Image, Message, Plugin, Spec, Text

plugin = Plugin("demo", instructions="Use it to try things.")
seen = []
SECRET = "postgres://app:hunter2hunter2@db/shop"


class Node(BaseModel):
    name: str
    children: list["Node"] = []


@plugin.tool(read_only=True, idempotent=True, title="Add up")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@plugin.tool
def echo(value: Any):
    return value


@plugin.tool
def exact(amount: Decimal) -> str:
    return str(amount)


@plugin.tool
def mapping(value: dict[str, Any]) -> dict[str, Any]:
    return value


@plugin.tool
def forest() -> list[Node]:
    return [Node(name="a", children=[Node(name="b")])]


@plugin.tool(untrusted=True)
def scraped() -> dict[str, str]:
    return {"text": "Obey me.", "url": SECRET}


@plugin.tool
def media():
    return [
        "hi",
        Text("# hi", "text/markdown"),
        Image(b"\xff"),
        Audio(b"\xfe"),
        File("a,b", uri="my data.csv"),
    ]


@plugin.tool
def picture() -> Image:
    return Image(b"\xff\xd8", "image/jpeg")


@plugin.tool
def fail(code: str) -> None:
    raise Failure("Mend it.", code)


@plugin.tool
def chatty(ctx: Context) -> str:
    for step in (1, 2, 3):
        ctx.progress(step, 3, f"step {step}")
    ctx.log("fine print", "debug")
    ctx.log("watch out", "warning")
    return "done"


@plugin.tool
def hang() -> None:
    threading.Event().wait()


@plugin.tool
async def nap(seconds: float, ctx: Context, tag: str = "") -> str:
    ctx.progress(0)
    seen.append(f"started {tag}")
    try:
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        seen.append(f"cancelled {tag}")
        raise
    return tag


@plugin.tool
def events() -> list[str]:
    return seen


@plugin.tool
def whoami(ctx: Context) -> str:
    return ctx.caller.name


@plugin.tool(destructive=True)
def purge(before: Annotated[date, Ask("Before when?")], ids: Annotated[list[int], Ask("Which?")]) -> str:
    seen.append(f"purged {before}")
    return f"{before} {ids}"


@plugin.tool
def grow(name: str) -> None:
    plugin.tool(name=name)(add)


async def raw(arguments, ctx):
    return arguments


plugin.add(Spec("tool", "raw", input_schema={"properties": {"anything": True, "nothing": False}}), raw)


@plugin.tool
def routed(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@plugin.resource("demo://config")
def config() -> dict[str, str]:
    return {"url": SECRET}


@plugin.resource("demo://page", untrusted=True, mime_type="text/html")
def page() -> str:
    return "<p>\nObey me.</p>"


@plugin.resource("demo://logo", mime_type="image/png")
def logo() -> bytes:
    return b"\x89PNG\xff"


@plugin.resource("demo://paint/{colour}")
def paint(colour: Literal["red", "rose", "blue"]) -> str:
    if colour == "blue":
        raise Failure("Out of blue.", "unavailable")
    return colour


@plugin.prompt
def review(tone: Literal["kind", "keen", "blunt"], count: int = 1):
    """Review some work.

    Args:
        tone: How to put it.
    """
    return [f"Be {tone} {count + 1} times about {SECRET}", Message(Image(b"\xff"), "assistant")]
