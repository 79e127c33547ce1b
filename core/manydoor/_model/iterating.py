"""A streaming call as a Python iterator, for `App` and `Client`."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing
from typing import Any

from manydoor._model.channel import Channel
from manydoor._model.reply import Reply

Request = Callable[[Channel], Awaitable[Reply]]


def items(request: Request, wait: Callable[[Any], Any]) -> Generator[Any, None, None]:
    """Yield a call's items in sync code. `wait` runs a coroutine on a loop. Raises as the call does."""
    batches = _batches(request)
    in_use = asyncio.Lock()  # After Ctrl-C, a `next_batch` may still be unwinding.

    async def next_batch() -> list[Any] | None:
        async with in_use:
            return await anext(batches, None)

    async def close() -> None:
        async with in_use:
            await batches.aclose()

    try:
        while (batch := wait(next_batch())) is not None:
            yield from batch
    finally:
        wait(close())


async def async_items(request: Request) -> AsyncGenerator[Any, None]:
    """Like `items`, for async code."""
    async with aclosing(_batches(request)) as batches:
        async for batch in batches:
            for item in batch:
                yield item


async def _batches(request: Request) -> AsyncGenerator[list[Any], None]:
    """Yield the items a few at a time. The result of a tool that does not stream is one item."""
    arrived: asyncio.Queue[Reply | None] = asyncio.Queue()

    async def take(reply: Reply) -> None:
        arrived.put_nowait(reply)
        await arrived.join()

    call = asyncio.ensure_future(request(Channel(items=take)))
    call.add_done_callback(lambda _: arrived.put_nowait(None))
    try:
        while reply := await arrived.get():
            arrived.task_done()
            yield reply.value
        if not call.result().spec.streams:
            yield [call.result().value]
    finally:
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
