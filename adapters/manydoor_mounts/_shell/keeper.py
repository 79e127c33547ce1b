"""The warm process of one mount: `python -m manydoor_mounts._shell.keeper ROOT MOUNT PROCESS DESCRIPTOR`."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from manydoor import Caller, Failure, Plugin, Redactor, Unanswered, hosting, load_config
from manydoor.doors import Kind, secrets_in_credentials
from manydoor_mounts._plugin import Mounted
from manydoor_mounts._shell.description import Description, Memory, describe, noting_warnings, version_of
from manydoor_mounts._shell.link import Link

_POLL_SECONDS = 0.2
_LAST_WORDS_SECONDS = 3


class Keeper(logging.Handler):
    """Answers the requests of commands, side by side. What it logs meanwhile goes to those commands."""

    def __init__(
        self, app: hosting.ShellApp, name: str, process_name: str, listener: hosting.WarmListener
    ) -> None:
        super().__init__()
        self._app = app
        self._name = name
        self._listener = listener
        self._process = hosting.WarmProcess(listener.folder, process_name)
        self._memory = Memory(version_of(app.config, name))
        self._loop: asyncio.AbstractEventLoop
        self._links: set[Link] = set()
        self._answers: dict[str, asyncio.Future[list[Any]]] = {}
        self._starting: asyncio.Task[Mounted] | None = None
        self._warnings: list[str] = []
        self._remembered: Description | None = None
        self._has_failed = False

    async def serve(self, stopping: asyncio.Event) -> None:
        """Answer until a signal comes, or until there is no work and no reason to stay."""
        self._loop = asyncio.get_running_loop()
        listener = self._listener
        answering: set[asyncio.Task[None]] = set()
        while not (stopping.is_set() or self._has_failed) and (answering or not listener.should_end()):
            if connection := await self._app.in_thread(listener.accept, _POLL_SECONDS):
                task = asyncio.create_task(self._answer(connection))
                answering.add(task)
                task.add_done_callback(answering.discard)
            if answering or connection:
                listener.note_use()
        listener.close()
        if self._has_failed and answering:
            await asyncio.wait(answering, timeout=_LAST_WORDS_SECONDS)

    def emit(self, record: logging.LogRecord) -> None:
        """Pass a record on. Any thread may call it."""
        if record.getMessage() in self._warnings and not self._remembered:
            return  # It is in the description.
        for link in list(self._links):
            self._loop.call_soon_threadsafe(link.send, "record", record.levelno, record.getMessage())

    async def _answer(self, connection: socket.socket) -> None:
        link = await Link.over(connection)
        link.send("ready")
        if request := await link.receive():
            self._links.add(link)
            work = asyncio.create_task(self._work(link, *request))
            while message := await link.receive():  # The command hangs up when it is done, or interrupted.
                _, key, *answer = message
                if (awaited := self._answers.pop(key, None)) and not awaited.done():
                    awaited.set_result(answer)
            work.cancel()
            self._links.discard(link)
        link.close()

    async def _work(self, link: Link, verb: str, *arguments: Any) -> None:
        try:
            self._starting = self._starting or asyncio.create_task(self._start())
            plugin = await asyncio.shield(self._starting)
            if verb == "call":
                result = await self._call(plugin, link, *arguments)
            elif verb == "skills":
                result = await self._app.in_thread(_ask_skills(plugin, *arguments))
            else:
                result = self._describe(plugin)
            link.send("result", result)
        except Failure as failure:
            link.send("error", failure.message, failure.code)
        except Exception as error:
            logging.getLogger("manydoor").error("%s: %r", self._name, error)
            link.send("error", f"The mount {self._name} raised {type(error).__name__}.", "internal")

    async def _start(self) -> Mounted:
        try:
            plugin = Mounted(self._name, self._app, set())
            with noting_warnings(self._name) as self._warnings:
                await self._app.in_thread(plugin.started)
        except Failure:
            for warning in self._warnings:
                for link in self._links:
                    link.send("record", logging.WARNING, warning)
            await self._app.aclose()  # The server's last words are logged as it is stopped.
            self._has_failed = True
            self._listener.close()  # The next command tries afresh.
            raise
        return plugin

    def _describe(self, plugin: Plugin) -> Description:
        description = describe(plugin, self._warnings)
        if description != self._remembered:
            self._remembered = description
            self._memory.write(description)
        return description

    async def _call(
        self,
        plugin: Mounted,
        link: Link,
        kind: Kind,
        name: str,
        arguments: Any,
        is_known_only: bool,
        credentials: dict[str, str],
    ) -> Any:
        declaration = plugin.declarations.get((kind, name))
        if declaration is None:
            raise Failure(f"The mount {self._name} has withdrawn the {kind} {name}.", "not_found")
        redactor = self._app.redactor.known_only if is_known_only else self._app.redactor
        if plugin.is_stateful:
            self._process.mark_state(True)
        context = _FarContext(link, redactor, credentials, partial(self._ask, link))
        return await declaration.function(arguments, context)

    async def _ask(self, link: Link, question: str, schema: Any) -> Any:
        """Have the command put a server's question.

        Raises:
            Unanswered: It got no answer.
        """
        key = os.urandom(8).hex()
        answer = self._answers[key] = self._loop.create_future()
        link.send("ask", key, question, schema)
        try:
            fields, problem = await answer
        finally:
            self._answers.pop(key, None)
        if problem:
            raise Unanswered(problem)
        return fields


class _FarContext:
    """As much of a call's `Context` as a mount uses, while the real one is in the command's process."""

    def __init__(
        self,
        link: Link,
        redactor: Redactor,
        credentials: dict[str, str],
        ask: Callable[[str, Any], Coroutine[Any, Any, Any]],
    ) -> None:
        self.caller = Caller("local")
        self.credentials = credentials
        self.credential = credentials.__getitem__  # The command has seen that none is missing.
        self.redactor = redactor.with_values(secrets_in_credentials(credentials.values()))
        loop = asyncio.get_running_loop()
        self.progress = partial(loop.call_soon_threadsafe, link.send, "progress")
        self.log = partial(loop.call_soon_threadsafe, link.send, "log")
        self.ask = lambda *form: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(*form), loop))


def _ask_skills(plugin: Plugin, method: str, arguments: Any, options: Any) -> Callable[[], Any]:
    return partial(getattr(plugin.skills, method), *arguments, **options)


def main() -> None:
    """Keep the mount that the arguments name."""
    root, name, process_name, descriptor = sys.argv[1:]
    listener = hosting.WarmListener(int(descriptor), Path(root))
    os.chdir(root)
    app = hosting.ShellApp(load_config(root)._replace(audit=None, load=()))
    hosting.redact_stderr(app.redactor)
    keeper = Keeper(app, name, process_name, listener)
    log = logging.getLogger("manydoor")
    log.setLevel(logging.INFO)
    log.addHandler(keeper)
    hosting.run(app, keeper.serve, server=True)


if __name__ == "__main__":
    main()
