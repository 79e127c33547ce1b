"""What both transports share: the streams that the SDK's client takes, and the limit on a message."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp.shared.message import SessionMessage

from manydoor.doors import Host, offload
from manydoor_mounts._repair import repair
from manydoor_mounts._stand_ins import hold_structure

# A result may come twice in one message, as data and as escaped text.
_TIMES_THE_LIMIT = 4

_log = logging.getLogger("manydoor")


@dataclass
class Status:
    """What a transport has learnt about its session."""

    lost: bool = False
    """Whether the process has ended, or the server has forgotten the session."""
    stateful: bool = False
    """Whether the server can keep anything for it. An HTTP server that gives no session id cannot."""


class Streams:
    """Both of a client's streams in one object. Each result is repaired before the SDK reads it."""

    def __init__(
        self, name: str, incoming: AsyncIterator[Any], send: Callable[[Any], Awaitable[None]]
    ) -> None:
        self._name = name
        self._incoming = incoming
        self.send = send

    async def __aiter__(self) -> AsyncIterator[Any]:
        async for item in self._incoming:
            if isinstance(item, SessionMessage):
                await self._prepare(getattr(item.message, "result", {}))
            yield item

    async def _prepare(self, result: dict[str, Any]) -> None:
        await offload(result, repair, self._name, result)
        hold_structure(result)

    async def __aenter__(self) -> None:
        """Do nothing: the SDK enters its streams, but the transport opens and closes them."""

    async def __aexit__(self, *raised: object) -> None:
        pass


def message_limit(app: Host) -> int:
    """The most bytes that a server may send in one message."""
    return _TIMES_THE_LIMIT * app.config.limits.message_bytes


def warn_too_long(name: str) -> None:
    """Log why a mount's call got no answer."""
    _log.warning("%s sent too long a message. Raise limits.message_bytes to allow it.", name)
