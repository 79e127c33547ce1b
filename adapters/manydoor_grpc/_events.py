"""The stream of `ToolEvent`s with which the generic service follows a call or a task."""

import asyncio
from typing import Any

from manydoor import Channel, Reply
from manydoor.doors import Level
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._calls import Context
from manydoor_grpc._messages import tool_response


def with_events(channel: Channel, context: Context, with_items: bool) -> Channel:
    """A channel that writes progress and log lines to `context`, and perhaps a generator's items."""
    writing = asyncio.Lock()  # gRPC allows one write at a time, and items do not wait for the other events.

    async def send(**event: Any) -> None:
        async with writing:
            await context.write(v1.ToolEvent(**event).SerializeToString())

    async def progress(done: float, total: float | None, message: str | None) -> None:
        await send(progress=v1.Progress(done=done, total=total, message=message))

    async def log(level: Level, message: str) -> None:
        await send(log=v1.Log(level=level, message=message))

    async def items(reply: Reply) -> None:
        await send(items=tool_response(reply))

    return channel._replace(progress=progress, log=log, items=items if with_items else None)


def last_event(reply: Reply) -> bytes:
    """The event that holds the result."""
    return v1.ToolEvent(result=tool_response(reply)).SerializeToString()
