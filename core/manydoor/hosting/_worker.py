"""The worker process of an isolated plugin. Policy, hooks and redaction stay with its parent.

`_runtime/isolation.py` is the parent's side, and lists the messages.
"""

import asyncio
import contextlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from manydoor._app import App
from manydoor._calls.credentials import check_credentials, take_credentials
from manydoor._calls.failures import as_failure
from manydoor._calls.questions import Questions
from manydoor._calls.secret_arguments import validate_hiding_secrets
from manydoor._catalog.capability import Capability
from manydoor._model.channel import Channel, Level
from manydoor._model.context import Context
from manydoor._model.errors import Unanswered, Unknown
from manydoor._model.events import Events
from manydoor._model.form import Form
from manydoor._model.spec import Kind
from manydoor._model.weight import has_neighbours
from manydoor._redaction.running import call_redactor
from manydoor._runtime.background import keep_running
from manydoor._runtime.children import end_children
from manydoor._runtime.closing import Unclosed
from manydoor._runtime.isolation import HEADER_BYTES, frame
from manydoor._runtime.streams import ItemBuffer
from manydoor.doors._stdio import claim_stdio, redact_stderr
from manydoor.hosting._exiting import WORKER_MARGIN_SECONDS, Watchdog, exit_within
from manydoor.hosting._logging import configure_logging


class Worker:
    """Answers the calls that arrive on standard input, one at a time."""

    def __init__(self) -> None:
        self._stdio = claim_stdio()
        config, files, import_path = self._receive()
        sys.path[:] = import_path
        self._app = App(config._replace(audit=None), load=files, owns_process=True)
        self._sending = threading.Lock()
        self._send_items: Callable[[], None] = lambda: None
        self._answers: dict[str, asyncio.Future[tuple[Any, str | None]]] = {}
        redact_stderr(self._app.redactor)
        configure_logging()

    async def serve(self) -> None:
        """Serve until the input ends, then close the plugin's state."""
        has_neighbours.set(False)
        calls: asyncio.Queue[Any] = asyncio.Queue()
        answering = asyncio.create_task(self._answer_all(calls))
        loop = asyncio.get_running_loop()
        grace_seconds = self._app.config.limits.grace_seconds
        watchdog = Watchdog(self._app, loop)

        def listen() -> None:
            while message := self._receive():
                kind, *details = message
                loop.call_soon_threadsafe(calls.put_nowait if kind == "call" else self._take_answer, details)
            loop.call_soon_threadsafe(answering.cancel)
            # The parent may be gone, and unable to kill us.
            watchdog.start(grace_seconds + WORKER_MARGIN_SECONDS)

        threading.Thread(target=listen, daemon=True).start()
        await asyncio.wait([answering])
        await self._close()
        end_children(os.getpid())
        watchdog.stop()
        exit_within(grace_seconds, status=1)

    async def _close(self) -> None:
        losses = []
        self._send("closing", self._app.runtime.runner.states.count())
        try:
            await self._app.aclose()
        except Unclosed as error:
            losses = error.losses
        self._send("closed", losses)

    async def _answer_all(self, calls: "asyncio.Queue[Any]") -> None:
        while True:
            kind, name, arguments, channel, streaming = await calls.get()
            try:
                result, untrusted = await self._answer(kind, name, arguments, channel, streaming)
                self._send("result", result, untrusted)
            except Exception as error:
                failure = as_failure(error, name, call_redactor.get() or self._app.redactor)
                self._send("failure", failure.message, failure.code)
            finally:
                call_redactor.set(None)

    async def _answer(
        self, kind: Kind, name: str, arguments: dict[str, Any], channel: Channel, streaming: bool
    ) -> tuple[Any, bool]:
        """Return the encoded result, and whether the function marked it as untrusted.

        Raises:
            Unknown: The plugin has been edited since the parent imported it, and lacks the function.
            asyncio.CancelledError: The input has ended. A sync function learns of it from its context.
        """
        app = self._app
        capability = app.catalog.ready(kind, name) or await app.in_thread(app.catalog.capability, kind, name)
        if capability is None:
            raise Unknown(f"{name} is gone from its plugin. Restart the server.")
        channel = channel._replace(progress=partial(self._send, "progress"), log=self._send_log)
        loop = asyncio.get_running_loop()
        events = Events(channel, loop)
        context = Context(app.config.root, app.redactions.redactor_for(capability.spec), events)
        questions = Questions(capability.call_spec, context, loop, app.config.limits, self._put, False)
        context.asker = questions
        try:
            if capability.call_spec.credentials:
                take_credentials(capability, channel.credentials, context)
                check_credentials(capability, context)
            if capability.takes_secrets:
                values = validate_hiding_secrets(capability, arguments, True, context)
            else:
                values = capability.validate(arguments, True)
            await app.runtime.runner.supply(capability, context)
            self._send("started", app.runtime.runner.states.count())
            if streaming:
                return await self._stream(capability, values, context), context.untrusted
            result = await app.runtime.runner.run(capability, values, context, encode=True)
            return capability.encode(result), context.untrusted
        except asyncio.CancelledError:
            context.cancelled = True
            raise
        finally:
            events.close()
            context.asker = None
            questions.close()

    async def _stream(self, capability: Capability, values: dict[str, Any], context: Context) -> list[Any]:
        """Run a generator. Sending blocks while the parent does not read, and so holds the generator back."""
        buffer = ItemBuffer(capability)

        def send_items() -> None:
            if items := buffer.take():
                # Without its table of objects, pickle fails on a message that has many frozen sets.
                self._send("items", [(*item[:-1], list(item.binary)) for item in items], context.untrusted)

        async def keep_sending() -> None:
            while await buffer.has_news.wait():
                send_items()

        self._send_items = send_items
        try:
            async with asyncio.TaskGroup() as group:
                sending = group.create_task(keep_sending())
                rest = await self._app.runtime.runner.stream(capability, values, context, buffer)
                sending.cancel()
            return rest
        finally:
            buffer.close()
            send_items()

    async def _put(self, form: Form) -> Any:
        """Have the parent put a form, after the items that came before it.

        Raises:
            Unanswered: The parent got no answer.
        """
        self._send_items()
        answer = self._answers[form.key] = asyncio.get_running_loop().create_future()
        self._send("ask", form)
        try:
            fields, problem = await answer
        finally:
            del self._answers[form.key]
        if problem:
            raise Unanswered(problem)
        return fields

    def _take_answer(self, details: list[Any]) -> None:
        key, fields, problem = details
        if key in self._answers and not self._answers[key].done():
            self._answers[key].set_result((fields, problem))

    def _receive(self) -> Any:
        """Block until the next message, and return it. None means that the input has ended."""
        size = int.from_bytes(self._stdio.input.read(HEADER_BYTES))
        return pickle.loads(self._stdio.input.read(size)) if size else None

    def _send_log(self, level: Level, message: str) -> None:
        self._send("log", message, level)

    def _send(self, *message: Any) -> None:
        data = frame(*message)
        # State must close even if the parent is gone.
        with self._sending, contextlib.suppress(BrokenPipeError):
            self._stdio.output.write(data)
            self._stdio.output.flush()


if __name__ == "__main__":
    keep_running(asyncio.new_event_loop().create_task(Worker().serve()))
