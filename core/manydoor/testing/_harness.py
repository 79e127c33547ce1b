"""Calls one plugin in process, through the same call path as any door."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from manydoor._app import App
from manydoor._model.channel import APPROVE, Channel, Question
from manydoor._model.config import Config
from manydoor._model.plugin import Plugin
from manydoor._model.spec import Kind
from manydoor.testing._clients import Answer, DoorClient


class Harness(DoorClient):
    """A plugin alone, with no config file or installed hook. Use it in a `with` block.

    Args:
        plugin: The plugin under test.
        settings: What `[plugins.NAME]` would hold.
        answers: What the person answers to `Ask` parameters, by name.
        approve: Whether the person approves destructive tools.
        root: The project folder that `ctx.root` gives.
    """

    def __init__(
        self,
        plugin: Plugin,
        *,
        settings: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        approve: bool = False,
        root: str | Path = ".",
    ) -> None:
        config = Config(Path(root).resolve(), plugins={plugin.name: settings or {}})
        self.app = App(config, plugins=[plugin], installed=False)
        """The app that holds the plugin."""
        self.name = "python"
        self.progress: list[tuple[float, float | None, str | None]] = []
        """The (done, total, message) of each progress report so far."""
        self.logs: list[tuple[str, str]] = []
        """The (level, message) of each log line so far."""
        self._answers = {**(answers or {}), APPROVE: approve}

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """List the plugin's tools, resources or prompts. A broken plugin has none."""
        return [spec.to_json() for spec in self.app.gateway().specs(kind)]

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Make a call, and add its events to `progress` and `logs`. Raises `Failure`."""
        channel = Channel(
            progress=lambda *report: self.progress.append(report),
            log=lambda *line: self.logs.append(line),
            ask=self._ask,
        )
        reply = self.app.wait(self.app.gateway().request(kind, name, arguments, channel))
        return Answer(reply.value, reply.untrusted, reply.redacted, reply.content)

    async def _ask(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        return self._answers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.app.close()
