"""Calls one plugin in process, through the same call path as any door."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from manydoor._app import App
from manydoor._model.channel import APPROVE, LOCAL, Caller, Channel, Question
from manydoor._model.config import Config
from manydoor._model.credentials import GivenCredentials
from manydoor._model.form import Form
from manydoor._model.plugin import Plugin
from manydoor.testing._clients import DoorClient, fields_of
from manydoor.testing._gateway_connection import GatewayConnection


class Harness(DoorClient):
    """A plugin alone, with no config file or installed hook. Use it in a `with` block.

    Args:
        plugin: The plugin under test.
        settings: What `[plugins.NAME]` would hold.
        answers: What the person answers: to an `Ask` parameter by its name, and to `ctx.ask` by the
            question's text. Any other question is declined.
        approve: Whether the person approves destructive tools.
        root: The project folder that `ctx.root` gives.
        credentials: What the caller sends for `Credential` parameters, by their headers' names.
        caller: What `ctx.caller` gives, such as `Caller("ada", scopes=("orders:write",))`.
    """

    def __init__(
        self,
        plugin: Plugin,
        *,
        settings: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        approve: bool = False,
        root: str | Path = ".",
        credentials: Mapping[str, str] | None = None,
        caller: Caller = LOCAL,
    ) -> None:
        config = Config(Path(root).resolve(), plugins={plugin.name: settings or {}})
        self.app = App(config, plugins=[plugin], installed=False)
        """The app that holds the plugin."""
        self.name = "python"
        self.progress: list[tuple[float, float | None, str | None]] = []
        """The (done, total, message) of each progress report so far."""
        self.logs: list[tuple[str, str]] = []
        """The (level, message) of each log line so far."""
        self._connection = GatewayConnection(self.app, self.app.gateway(), self._channel)
        self._answers = {**(answers or {}), APPROVE: approve}
        self._caller = caller
        self._credentials = GivenCredentials(credentials or {})

    def _channel(self) -> Channel:
        return Channel(
            self._caller,
            credentials=self._credentials,
            progress=lambda *report: self.progress.append(report),
            log=lambda *line: self.logs.append(line),
            ask=self._ask,
            elicit=self._elicit,
        )

    async def _elicit(self, form: Form) -> Mapping[str, Any] | None:
        return fields_of(form, self._answers.get(form.message))

    async def _ask(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        return self._answers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.app.close()
