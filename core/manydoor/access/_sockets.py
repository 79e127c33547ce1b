"""Listening sockets: TCP ports that workers may share, and Unix sockets that only their owner can use."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manydoor._model.host import Host
from manydoor.access._address import Address

BACKLOG = 4096
"""How many connections may wait to be accepted."""

_OWNER_ONLY_UMASK = 0o177


def listen(address: Address, *, shared: bool) -> socket.socket:
    """Return a listening socket. With `shared`, others may listen on its port too. Raises `OSError`."""
    if address.path:
        return socket.create_server(address.path, family=socket.AF_UNIX, backlog=BACKLOG)
    bound = socket.create_server(
        (address.host, address.port),
        family=socket.AF_INET6 if ":" in address.host else socket.AF_INET,
        backlog=BACKLOG,
        reuse_port=shared,
        dualstack_ipv6=address.host == "::" and socket.has_dualstack_ipv6(),
    )
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit it.
    return bound


@contextmanager
def private_unix_socket(path: Path, app: Host) -> Iterator[None]:
    """A block in which to bind `path`. The socket has mode 0600, and is removed when `app` closes.

    Raises:
        OSError: Something listens there, another kind of file is there, or the path cannot be bound.
    """
    _remove_dead_socket(path)
    previous_umask = os.umask(_OWNER_ONLY_UMASK)
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.bind(str(path))  # A library that binds for itself may not say why it could not.
        path.unlink()
        yield
    finally:
        os.umask(previous_umask)

    absolute = path.absolute()
    ours = path.stat()

    async def remove_unless_replaced() -> None:
        if absolute.exists() and os.path.samestat(absolute.stat(), ours):
            absolute.unlink()

    app.on_close(remove_unless_replaced)


def _remove_dead_socket(path: Path) -> None:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
                raise OSError(errno.EADDRINUSE, "")
        path.unlink()
    elif os.path.lexists(path):
        raise OSError("a file of that name exists. Choose another path")
