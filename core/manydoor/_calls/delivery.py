"""`Delivery`: takes a generator's items out of their buffer, redacts them, and hands them to the door."""

import asyncio
from contextlib import suppress

from manydoor._calls.window import Window
from manydoor._catalog.capability import Capability
from manydoor._model.channel import Channel
from manydoor._model.config import Limits
from manydoor._model.context import Context
from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.weight import has_neighbours
from manydoor._runtime.deadline import Deadline
from manydoor._runtime.streams import ItemBuffer
from manydoor._runtime.workload import run_by_weight
from manydoor._schema.results import Encoded

_BYTES_PER_SILENCE = 1024 * 1024
# An item of a few bytes costs as much to redact as this many bytes of one long text.
_WEIGHT_OF_AN_ITEM = 16


class Delivery:
    """The way out for one call's items. It starts at once, in a task of its own.

    Args:
        capability: The tool.
        context: Says what is secret and what is untrusted, which the function may change as it goes.
        channel: Its `items` takes them.
        limits: In a server, `silence_seconds` bounds the wait for a caller that has stopped reading.
        handles: The names of the plugin's parameters, whose values a caller may have to send back.
        deadline: Is made to end the call if an item cannot be delivered.
    """

    def __init__(
        self,
        capability: Capability,
        context: Context,
        channel: Channel,
        limits: Limits,
        handles: frozenset[str],
        deadline: Deadline,
    ) -> None:
        assert channel.items
        self.buffer = ItemBuffer(capability)
        """Where the items are to be put."""
        self._spec = capability.call_spec
        self._context = context
        self._send = channel.items
        self._silence_seconds = limits.silence_seconds if has_neighbours.get() else None
        self._handles = handles
        self._deadline = deadline
        self._window = Window(self._spec, capability.encode.choices)
        self._turn = asyncio.Lock()
        self._redacted = 0
        self._error: Exception | None = None
        self._task = asyncio.create_task(self._keep_delivering())

    async def flush(self) -> None:
        """Deliver all that has been yielded, and hold nothing back. Raises what stops that."""
        await asyncio.shield(self._deliver(is_last=True))

    async def finish(self) -> Reply:
        """Deliver the rest, and return the call's own reply. Raises what stopped the delivery."""
        self.buffer.close()
        await asyncio.wait([self._task])
        if self._error:
            raise self._error
        return self._marked(Reply(self._spec, [], "[]", False, self._redacted))

    async def finish_before_failure(self) -> None:
        """Deliver the items that came before a failure, if that can be done."""
        with suppress(Exception):  # The first failure is the one to report.
            await self.finish()

    def abandon(self) -> None:
        """Stop the generator, and drop what has not left."""
        self.buffer.close()
        self._task.cancel()

    async def _keep_delivering(self) -> None:
        try:
            while not self.buffer.is_closed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._window.hold_seconds):
                        await self.buffer.has_news.wait()
                await self._deliver(is_last=False)
            await self._deliver(is_last=True)
        except Exception as error:
            self._error = error
            self._deadline.fail(error)

    async def _deliver(self, is_last: bool) -> None:
        async with self._turn:
            items = self.buffer.take()
            weight = sum(len(item.json or "") + _WEIGHT_OF_AN_ITEM for item in items)
            for reply in await run_by_weight(weight, self._release, items, is_last):
                self._redacted += reply.redacted
                await self._send_in_time(self._marked(reply))

    def _release(self, items: list[Encoded], is_last: bool) -> list[Reply]:
        redactor = self._context.redactor
        sparing = redactor.with_handles(self._handles)
        return self._window.release(items, redactor, None if sparing is redactor else sparing, is_last)

    async def _send_in_time(self, reply: Reply) -> None:
        """Hand items to the door.

        Raises:
            Failure: The caller has stopped reading, and would otherwise keep a thread from the others.
        """
        seconds = self._silence_seconds and self._silence_seconds * (1 + len(reply.json) / _BYTES_PER_SILENCE)
        try:
            async with asyncio.timeout(seconds):
                await self._send(reply)
        except TimeoutError:
            message = (
                f"The items of {self._spec.name} were not read. Read on, or raise limits.silence_seconds."
            )
            raise Failure(message, "timeout") from None

    def _marked(self, reply: Reply) -> Reply:
        return reply._replace(spec=reply.spec._replace(untrusted=True)) if self._context.untrusted else reply
