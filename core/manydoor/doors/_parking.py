"""For a door that can ask only by ending its request: keeps a call running until the answer comes."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple

from manydoor._model.channel import Channel
from manydoor._model.errors import Failure, Unanswered
from manydoor._model.form import Form
from manydoor._model.reply import Reply

Fields = Mapping[str, Any] | None

PARKED_SECONDS = 600
"""How long a call waits for the request that brings its answer, before it is cancelled."""

_MOST_FOR_A_CALLER = 32  # A sync function holds a thread while it waits.


class Parked(NamedTuple):
    """A call that waits for answers."""

    ticket: str
    """Leads to the call, once, for its own caller."""
    forms: list[Form]
    """What it asks."""


class Parking:
    """The calls of one door that are between two requests. They live in this process alone.

    outcome = await parking.run(partial(gateway.request, "tool", name, arguments), channel)
    if isinstance(outcome, Parked):
        ...  # Send its forms and its ticket, and pass what comes back to `resume`.
    """

    def __init__(self) -> None:
        self._calls: dict[str, tuple[_Call, asyncio.TimerHandle]] = {}
        self._counts: Counter[str] = Counter()

    async def run(self, request: Callable[[Channel], Awaitable[Reply]], channel: Channel) -> Reply | Parked:
        """Make a call with `channel`, until it ends or asks. Raises what `request` does."""
        return await self._attend(_Call(request, channel, self._counts))

    async def resume(self, ticket: str, answers: Mapping[str, Fields], channel: Channel) -> Reply | Parked:
        """Give a call the fields of its forms, by their keys, and follow it on as `run` does.

        Raises:
            Failure: No such call waits here, or the call failed.
        """
        call, timer = self._calls.get(ticket, (None, None))
        if call is None or timer is None or call.channel.caller.name != channel.caller.name:
            raise Failure(
                "The call that asked is not waiting here, and was not run again. It waits for "
                f"{PARKED_SECONDS} s, and only in the worker or replica that began it.",
                "not_found",
            )
        if call.channel.items and not channel.items:
            raise Failure("The call is streaming, so its answers must ask for items too.", "invalid_argument")
        timer.cancel()
        self._unpark(ticket)
        call.attach(channel, answers)
        return await self._attend(call)

    async def _attend(self, call: "_Call") -> Reply | Parked:
        try:
            await call.needs_caller.wait()
            if not call.task.done():
                await call.detach()
        except BaseException:
            call.task.cancel()
            raise
        if call.task.done():
            return call.task.result()
        ticket = os.urandom(16).hex()
        timer = asyncio.get_running_loop().call_later(PARKED_SECONDS, self._expire, ticket)
        self._calls[ticket] = call, timer
        self._counts[call.channel.caller.name] += 1
        return Parked(ticket, [form for form, _ in call.forms.values()])

    def _expire(self, ticket: str) -> None:
        self._unpark(ticket).task.cancel()

    def _unpark(self, ticket: str) -> "_Call":
        call, _ = self._calls.pop(ticket)
        self._counts -= Counter([call.channel.caller.name])
        return call


class _Call:
    """A call in a task of its own, whose events go to whichever request attends it."""

    def __init__(
        self, request: Callable[[Channel], Awaitable[Reply]], channel: Channel, counts: Counter[str]
    ) -> None:
        self.channel = channel
        self.forms: dict[str, tuple[Form, asyncio.Future[Fields]]] = {}
        self.needs_caller = asyncio.Event()
        self._counts = counts
        self._gate = asyncio.Lock()  # Held while no request attends.
        names = [name for name in ("progress", "log", "items") if getattr(channel, name)]
        forwarders: dict[str, Any] = {name: partial(self._forward, name) for name in names}
        self.task = asyncio.ensure_future(request(channel._replace(elicit=self._elicit, **forwarders)))
        self.task.add_done_callback(self._end)

    async def detach(self) -> None:
        """Hold further events back, once the one that is on its way has left."""
        await self._gate.acquire()

    def attach(self, channel: Channel, answers: Mapping[str, Fields]) -> None:
        """Send the events to `channel` from here on. A form that has no answer is asked again."""
        self.channel = channel
        self._gate.release()
        for key in self.forms.keys() & answers.keys():
            _, answer = self.forms.pop(key)
            if not answer.done():
                answer.set_result(answers[key])
        if not (self.forms or self.task.done()):
            self.needs_caller.clear()

    async def _elicit(self, form: Form) -> Fields:
        """Wait for the request that brings a form's fields.

        Raises:
            Unanswered: The caller has left too many calls waiting.
        """
        if self._counts[self.channel.caller.name] >= _MOST_FOR_A_CALLER and not self.forms:
            raise Unanswered(f"{_MOST_FOR_A_CALLER} other calls of this caller wait for answers already.")
        answer: asyncio.Future[Fields] = asyncio.get_running_loop().create_future()
        self.forms[form.key] = form, answer
        self.needs_caller.set()
        try:
            return await answer
        finally:
            self.forms.pop(form.key, None)

    async def _forward(self, name: str, *values: Any) -> None:
        async with self._gate:
            if callback := getattr(self.channel, name):
                if isawaitable(sent := callback(*values)):
                    await sent
            elif name == "log":
                level, message = values
                logging.getLogger("manydoor").log(getattr(logging, level.upper()), "%s", message)

    def _end(self, task: "asyncio.Future[Reply]") -> None:
        self.needs_caller.set()
        if not task.cancelled():
            task.exception()  # Nobody may come for it, and the audit log has it.
