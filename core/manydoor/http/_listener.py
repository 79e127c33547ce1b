"""Accepts an HTTP door's connections, and closes those that are silent or too many."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from manydoor.access import Endpoint
from manydoor.http._connection import CHECKS_PER_SILENCE, Connection
from manydoor.http._edge import SURPLUS

_MOST_ACCEPTED_AT_ONCE = 256
_SECONDS_AFTER_ERROR = 0.05
# With less than this unsent, the kernel asks for more. Its default of megabytes hides a slow reader.
_UNSENT_BYTES = 256 * 1024


class _Client(NamedTuple):
    """An accepted socket, with its protocol. That has no transport until any TLS handshake has ended."""

    link: socket.socket
    connection: Connection

    @property
    def is_idle(self) -> bool:
        return self.connection.transport is None or self.connection.is_idle

    def close(self) -> None:
        if self.connection.transport is not None:
            self.connection.transport.abort()
            return
        with contextlib.suppress(OSError):
            self.link.shutdown(socket.SHUT_RDWR)


class Listener:
    """Stands in for asyncio's server, which can neither make room for a connection nor end a handshake.

    Near the descriptor limit, each new connection displaces the oldest one that is not being answered. If all
    are, the new one is surplus: it gets health checks answered, and nothing else.

    Args:
        where: The door's endpoint.
        make_connection: Makes a connection's protocol, given the `state` for its ASGI scopes.
        silence_seconds: How long a client may stall.

    Raises:
        Failure: The TLS files cannot be loaded.
    """

    def __init__(
        self, where: Endpoint, make_connection: Callable[[dict[str, Any]], Connection], silence_seconds: float
    ) -> None:
        self._descriptors = where.descriptors
        self._budget = where.guard.budget
        self._most_surplus = self._descriptors.limit // 16
        self._make_connection = make_connection
        self._silence_seconds = silence_seconds
        self._loop = asyncio.get_running_loop()
        self._connect: Any = self._loop.connect_accepted_socket
        if tls := where.ssl_context():
            self._connect = partial(self._connect, ssl=tls, ssl_handshake_timeout=silence_seconds)
        # Each is an ordered set, with the oldest first.
        self._clients: dict[_Client, None] = {}
        self._surplus: dict[_Client, None] = {}
        self._connecting: set[asyncio.Task[None]] = set()

    @property
    def has_clients(self) -> bool:
        """Whether any connection is open."""
        return bool(self._clients)

    async def accept(self, bound: socket.socket) -> None:
        """Accept connections until cancelled."""
        while True:
            try:
                link, _ = await self._loop.sock_accept(bound)
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE):
                    self._descriptors.are_scarce(self._descriptors.limit)
                    self._close_oldest_idle()
                await asyncio.sleep(_SECONDS_AFTER_ERROR)
                continue
            if self._take(link):
                self.accept_waiting(bound)
            await asyncio.sleep(0)  # A displaced connection needs a turn of the loop to close.

    def accept_waiting(self, bound: socket.socket) -> None:
        """Accept the connections that have arrived already, while there are descriptors to spare."""
        with contextlib.suppress(OSError):
            for _ in range(_MOST_ACCEPTED_AT_ONCE):
                link, _address = bound.accept()
                if not self._take(link):
                    return

    async def close_silent(self) -> None:
        """Close each connection whose client stalls, until cancelled."""
        while True:
            await asyncio.sleep(self._silence_seconds / CHECKS_PER_SILENCE)
            for client in [*self._clients, *self._surplus]:
                if client.connection.transport is not None:
                    client.connection.check(others_wait=self._budget.is_contended)

    def _take(self, link: socket.socket) -> bool:
        """Start to serve a connection. Returns whether there are descriptors for more."""
        is_crowded = self._descriptors.are_scarce(link.fileno())
        is_surplus = is_crowded and not self._close_oldest_idle()
        if is_surplus and len(self._surplus) >= self._most_surplus:
            oldest = next(iter(self._surplus))
            self._forget(oldest)
            oldest.close()
        client = _Client(link, self._make_connection({SURPLUS: is_surplus}))
        client.connection.on_lost = partial(self._forget, client)
        (self._surplus if is_surplus else self._clients)[client] = None
        task = self._loop.create_task(self._start(client))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)
        return not is_crowded

    async def _start(self, client: _Client) -> None:
        with contextlib.suppress(AttributeError, OSError):  # Unix sockets and Windows lack the option.
            client.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
        try:
            await self._connect(lambda: client.connection, client.link)
        except OSError:  # The handshake failed, or took too long.
            self._forget(client)

    def _close_oldest_idle(self) -> bool:
        """Returns False if every connection is being answered."""
        oldest = next((client for client in self._clients if client.is_idle), None)
        if oldest is None:
            return False
        self._forget(oldest)
        oldest.close()
        return True

    def _forget(self, client: _Client) -> None:
        self._clients.pop(client, None)
        self._surplus.pop(client, None)
        client.connection.on_lost = None
