"""`ToolSearch`: what a gateway offers a door that lists a search in place of every tool."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from manydoor._model.channel import LOCAL, SILENT, Caller, Channel
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec


class ToolSearch(Protocol):
    """`tools_search`, and the tools that call what it finds. They are for a door whose list a model reads.

    They are no part of the catalog, so no rule matches their names and a plugin may have the same ones.
    """

    def listed(self, tools: Sequence[Spec]) -> list[Spec]:
        """What to list for a caller who may use `tools`."""

    def instructions(self, caller: Caller = LOCAL) -> str:
        """Like `Gateway.instructions`, but bounded in size. It may block."""

    def target(self, name: str, arguments: object) -> str | None:
        """The name of the catalog's tool that `request` would run, if any. Never blocks or fails."""

    async def request(self, name: str, arguments: Mapping[str, Any], channel: Channel = SILENT) -> Reply:
        """Call a tool, whether or not it is listed. Fails as `Gateway.request` does."""
