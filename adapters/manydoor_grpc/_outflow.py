"""Keeps a large reply's room until the client has read it, and closes the connection of one who does not."""

import asyncio
import contextlib
import socket
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address
from typing import Any
from urllib.parse import unquote

from manydoor import Failure
from manydoor.doors import LARGE_BYTES, Hold, Host
from manydoor_grpc._intake import Context
from manydoor_grpc._silence import is_overdue


@dataclass(slots=True)
class _Write:
    """A message that is leaving."""

    peer: str
    ticks: int = 0


class Outflow:
    """Watches the replies that hold room. Call `tick` every `TICK_SECONDS`."""

    def __init__(self, app: Host) -> None:
        self._app = app
        self._writes: dict[Hold, _Write] = {}

    def close_when_sent(self, reply: bytes | None, context: Context, hold: Hold) -> None:
        """Close `hold` once gRPC has sent what the handler in this task is about to return."""
        if reply is None or len(reply) <= LARGE_BYTES or not (task := asyncio.current_task()):
            hold.close()
            return

        def close(_: object) -> None:
            self._writes.pop(hold, None)
            hold.close()

        hold.resize(len(reply))
        self._writes[hold] = _Write(context.peer())
        task.add_done_callback(close)

    def watching(self, context: Context, hold: Hold) -> Any:
        """A context like `context`, for a method that writes its replies itself."""
        return _WatchedContext(context, hold, self._writes)

    async def tick(self, port: int) -> None:
        """Close each connection to `port` on which a reply has kept its room for too long."""
        budget = self._app.budget
        overdue = set()
        for hold, write in self._writes.items():
            if hold.size:
                write.ticks += 1
                if is_overdue(write.ticks, hold.size, budget.limits, others_wait=budget.is_contended):
                    write.ticks = 0
                    overdue.add(unquote(write.peer))
        if overdue:
            with contextlib.suppress(Failure):  # No thread came free. The replies will be overdue again.
                await self._app.in_thread(_close_connections, overdue, port)


class _WatchedContext:
    def __init__(self, context: Context, hold: Hold, writes: dict[Hold, _Write]) -> None:
        self._context = context
        self._hold = hold
        self._writes = writes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    async def write(self, message: bytes) -> None:
        self._writes[self._hold] = _Write(self._context.peer())
        try:
            await self._context.write(message)
        finally:
            self._writes.pop(self._hold, None)


def _close_connections(peers: Collection[str], port: int) -> None:
    """Shut the sockets down under gRPC. Nothing else makes it drop a message that it has begun to send."""
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        for found in psutil.Process().net_connections("tcp"):
            if found.raddr and found.laddr and found.laddr.port == port and _peer_of(*found.raddr) in peers:
                with contextlib.suppress(OSError), socket.fromfd(found.fd, found.family, found.type) as link:
                    if link.getpeername()[:2] == found.raddr:  # The descriptor may have been reused since.
                        link.shutdown(socket.SHUT_RDWR)


def _peer_of(host: str, port: int) -> str:
    """An address as gRPC spells it."""
    address = ip_address(host)
    if not isinstance(address, IPv6Address):
        return f"ipv4:{address}:{port}"
    if address.ipv4_mapped:
        return f"ipv4:{address.ipv4_mapped}:{port}"
    return f"ipv6:[{address}]:{port}"
