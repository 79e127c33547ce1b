"""Where a door may listen."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from manydoor._model.errors import Failure
from manydoor.access._address import Address, is_loopback, parse_address
from manydoor.access._guard import Guard
from manydoor.access._tls import Tls, load_tls, server_context
from manydoor.doors._launch import Launch

_BACKLOG = 4096


class Endpoint:
    """An address that the rules allow, with what protects it. Made by `endpoint`."""

    def __init__(self, launch: Launch, address: Address, tls: Tls | None, guard: Guard) -> None:
        self.host = address.host
        """An IP address with no brackets, or a name. Empty for a Unix socket."""
        self.port = address.port
        """0 asks for any free port."""
        self.path = address.path
        """Set for a Unix socket."""
        self.local = bool(self.path) or is_loopback(self.host)
        """Whether only this machine can connect."""
        self.shared = launch.options.worker is not None
        """Whether sibling workers listen on the same port, which needs SO_REUSEPORT."""
        self.tls = tls
        self.guard = guard
        self._options = launch.options
        self._app = launch.gateway.app

    @property
    def checked_host(self) -> str | None:
        """The door's own name, where an HTTP door must check the Host header against it.

        A web page can be tricked into calling loopback under a name of its own. On a Unix socket, a public
        address or behind a proxy, the door cannot know its names, and a page holds no token for it.
        """
        if self.path or not self.local:
            return None
        if self._options.behind_proxy and not self._options.no_auth:
            return None
        return self.address().rpartition(":")[0]

    def address(self, port: int | None = None) -> str:
        """`HOST:PORT`, `[IPV6]:PORT` or `unix:PATH`, with `port` as the real port if given."""
        return str(Address(self.host, port or self.port, self.path))

    def address_of(self, bound: socket.socket) -> str:
        return self.address(None if self.path else bound.getsockname()[1])

    def ssl_context(self) -> ssl.SSLContext | None:
        return server_context(self.tls) if self.tls else None

    def socket(self) -> socket.socket:
        """A listening, non-blocking socket, which the door must close."""
        with self.binding():
            if self.path:
                bound = socket.create_server(self.path, family=socket.AF_UNIX, backlog=_BACKLOG)
            else:
                bound = _listen(self.host, self.port, self.shared)
        bound.setblocking(False)
        return bound

    @contextmanager
    def binding(self) -> Iterator[None]:
        """Bind in this block, without awaiting. A failure to bind becomes a `Failure`.

        A Unix socket is 0600 from its first moment, replaces only a dead one, and is removed at exit.
        """
        try:
            if self.path:
                with self._private(Path(self.path)):
                    yield
            else:
                yield
        except (OSError, RuntimeError) as error:
            number = getattr(error, "errno", None) or 0
            if number == errno.EADDRINUSE:
                cause = "it is already in use. Stop what listens there, or choose another address"
            else:
                cause = os.strerror(number) if number > 0 else str(error).rstrip(".")
            raise Failure(f"Cannot listen on {self.address()}: {cause}.", "unavailable") from None

    @contextmanager
    def _private(self, path: Path) -> Iterator[None]:
        async def remove() -> None:
            if path.exists() and os.path.samestat(path.stat(), made):
                path.unlink()

        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
                    raise OSError(errno.EADDRINUSE, "")
            path.unlink()
        elif os.path.lexists(path):
            raise OSError("a file of that name exists. Choose another path")
        before = os.umask(0o177)
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.bind(str(path))  # A library that binds for itself may not say why it could not.
            path.unlink()
            yield
        finally:
            os.umask(before)
        path, made = path.absolute(), path.stat()
        self._app.on_close(remove)


def endpoint(launch: Launch, default: str) -> Endpoint:
    """Apply the rules to the launch's address, or to `default`. Raises `Failure` with the mend."""
    app, options = launch.gateway.app, launch.options
    address = parse_address(launch.address or default)
    tls = None if address.path else load_tls(app.config)
    if address.path and options.worker is not None:
        raise Failure(
            "Workers cannot share a Unix socket. Use a TCP port, or drop --workers.", "invalid_argument"
        )
    if not address.path and not is_loopback(address.host):
        if options.no_auth:
            mend = f"--no-auth is accepted on loopback only, and {address} is not loopback."
            raise Failure(f"{mend} Drop it, or listen on 127.0.0.1.", "invalid_argument")
        if not tls and not options.behind_proxy:
            raise Failure(
                f"{address} is not loopback, so tokens would cross the network in the clear. Set `tls_cert` "
                "and `tls_key` in [access] to use TLS, or pass --behind-proxy if a proxy provides it.",
                "invalid_argument",
            )
    if "guard" not in launch.shared:
        launch.shared["guard"] = Guard(app, no_auth=True, token=options.token)
    guard = launch.shared["guard"].requiring_tokens(not (address.path or options.no_auth))
    found = Endpoint(launch, address, tls, guard)
    if not address.path and not options.worker and (found.shared or address.port):
        # A bind that shares with nobody fails if anyone else listens, even another set of workers.
        with found.binding(), _listen(address.host, address.port, shared=False) as probe:
            found.port = probe.getsockname()[1]
    if guard.wants_token and not options.token:
        guard.publish_token()
    launch.address = found.address()
    launch.gateway.expose("loopback" if found.local and not options.behind_proxy else "public")
    return found


def _listen(host: str, port: int, shared: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    both = host == "::" and socket.has_dualstack_ipv6()
    bound = socket.create_server(
        (host, port), family=family, backlog=_BACKLOG, reuse_port=shared, dualstack_ipv6=both
    )
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted connections inherit it.
    return bound
