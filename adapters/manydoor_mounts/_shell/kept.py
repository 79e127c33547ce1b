"""A command's side of a keeper."""

import asyncio
import logging
import sys
from contextlib import closing
from typing import Any

from manydoor import Context, Failure, Unanswered
from manydoor.hosting import ShellApp, WarmProcess
from manydoor_mounts._oauth.file import LoginFile
from manydoor_mounts._shell.link import Link

_ATTEMPTS = 3
_SECONDS_TO_BE_READY = 30

_log = logging.getLogger("manydoor")


class Unreachable(Failure):
    """No keeper can be had, so nothing was sent."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"The warm process of the mount {name} did not start: {reason}.", "unavailable")


class Kept:
    """Makes requests of a mount's keeper, and starts one if there is none of this version."""

    def __init__(self, name: str, app: ShellApp, process: WarmProcess, version: str) -> None:
        self._name = name
        self._app = app
        self._process = process
        self._version = version
        self._login = LoginFile(app.config.root, name)

    async def request(self, *request: Any, context: Context | None = None) -> Any:
        """Send a request once, and return its result.

        Raises:
            Unreachable: It was not sent.
            Failure: It failed, or the keeper was lost.
        """
        with closing(await self._connect()) as link:
            link.send(*request)
            while message := await link.receive():
                self._app.redactor.learn(self._login.secrets())  # The keeper may have refreshed them.
                match message:
                    case "result", result:
                        return result
                    case "error", text, code:
                        raise Failure(text, code)
                    case "record", level, text:
                        _log.log(level, "%s", text)
                    case "progress", *report if context:
                        context.progress(*report)
                    case "log", *line if context:
                        context.log(*line)
                    case "ask", key, question, schema if context:
                        try:
                            link.send("answer", key, await context.ask(question, schema), None)
                        except Unanswered as failure:
                            link.send("answer", key, None, failure.message)
        self._process.mark_state(False)  # This message tells of the loss.
        raise Failure(
            f"The mount {self._name} was lost during the call, which may have run and was not repeated. "
            "Anything kept in its session is gone. The next call connects again.",
            "unavailable",
        )

    async def _connect(self) -> Link:
        """A link to a keeper that is ready. One that was just ending is replaced.

        Raises:
            Unreachable: There is none.
        """
        for _ in range(_ATTEMPTS):
            connection = self._process.reach(self._version)
            if connection is None:
                await self._app.in_thread(self._start)
                connection = self._process.reach(self._version)
            if connection and (link := await self._when_ready(await Link.over(connection))):
                return link
        raise Unreachable(self._name, "it ended before it answered")

    async def _when_ready(self, link: Link) -> Link | None:
        is_ready = False
        try:
            async with asyncio.timeout(_SECONDS_TO_BE_READY):
                is_ready = bool(await link.receive())
        except TimeoutError:
            raise Unreachable(self._name, f"it gave no answer in {_SECONDS_TO_BE_READY} s") from None
        finally:
            if not is_ready:
                link.close()
        return link if is_ready else None

    def _start(self) -> None:
        program = [sys.executable, "-Pm", "manydoor_mounts._shell.keeper"]
        command = [*program, str(self._app.config.root), self._name, self._process.name]
        try:
            has_lost_state = self._process.start(command, self._version)
        except OSError as error:
            raise Unreachable(self._name, str(error)) from None
        if has_lost_state:
            _log.warning(
                "The mount %s starts a new session, and anything kept in the last one is gone. That one "
                "ended, or was started with other settings, variables or code.",
                self._name,
            )
