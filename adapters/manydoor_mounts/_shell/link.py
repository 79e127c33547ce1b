"""The connection between a command and a keeper, which are the same user's and run the same code.

It carries one request. The keeper says `ready`, gets the request, and sends any number of `progress`, `log`
and `record` messages, and then a `result` or an `error`. A command that hangs up cancels its request.
It may also `ask`, and the command then sends an `answer`.
"""

import asyncio
import pickle
import socket
from typing import Any, Self

_LENGTH_BYTES = 8


class Link:
    """Sends and receives messages, each a tuple that starts with its kind."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def over(cls, connection: socket.socket) -> Self:
        """Take over a connected socket."""
        return cls(*await asyncio.open_unix_connection(sock=connection))

    def send(self, *message: Any) -> None:
        """Send a message, unless the other side has gone."""
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def receive(self) -> Any:
        """The next message, or None if the other side has gone."""
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (EOFError, ConnectionError):
            return None

    def close(self) -> None:
        """Hang up."""
        self._writer.close()
