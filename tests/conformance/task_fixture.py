"""The tools of the suite's `tasks-*` scenarios. Each plugin is named for how a tool's name must begin."""

import asyncio

from manydoor import Context, Failure, Plugin

slow, failing, protocol, confirm, multi = map(Plugin, ("slow", "failing", "protocol", "confirm", "multi"))


@slow.tool(task=True)
async def compute(seconds: float, label: str = "") -> str:
    """Take some time."""
    await asyncio.sleep(seconds)
    return f"Computed {label}."


@failing.tool(task="required")
def job() -> None:
    """Fail."""
    raise Failure("This job always fails.")


@protocol.tool(task=True)
def error_job() -> None:
    """Crash."""
    raise RuntimeError


@confirm.tool(task=True)
async def delete(ctx: Context, filename: str = "") -> str:
    """Ask once."""
    form = {"type": "object", "properties": {"confirm": {"type": "boolean"}}}
    return f"Deleted: {await ctx.ask(f'Delete {filename}?', form)}"


@multi.tool(task=True)
async def input(ctx: Context) -> str:
    """Ask twice at once."""
    form = {"type": "object", "properties": {"name": {"type": "string"}, "confirm": {"type": "boolean"}}}
    return str(await asyncio.gather(ctx.ask("Your name?", form), ctx.ask("Go on?", form)))
