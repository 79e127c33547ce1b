"""Where a door may listen."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from manydoor._model.errors import Failure
from manydoor.access._address import Address, is_loopback, parse_address
from manydoor.access._descriptors import Descriptors
from manydoor.access._guard import Guard
from manydoor.access._sockets import listen, private_unix_socket
from manydoor.access._tls import Tls, load_tls, server_context
from manydoor.doors._launch import Launch, Options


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
        """The certificate files, if the door must use TLS."""
        self.guard = guard
        """Admits each request."""
        self.descriptors: Descriptors = launch.shared.setdefault("descriptors", Descriptors())
        """Tells when connections are too many."""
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
        host, _, _port = self.address().rpartition(":")  # An IPv6 address keeps its brackets.
        return host

    def address(self, port: int | None = None) -> str:
        """`HOST:PORT`, `[IPV6]:PORT` or `unix:PATH`, with `port` as the real port if given."""
        return str(Address(self.host, port or self.port, self.path))

    def address_of(self, bound: socket.socket) -> str:
        """The real address of a socket that `socket` returned, for `launch.ready`."""
        return self.address(None if self.path else _port_of(bound))

    def ssl_context(self) -> ssl.SSLContext | None:
        """The server's TLS context, or None without TLS. Raises `Failure` if its files cannot be loaded."""
        return server_context(self.tls) if self.tls else None

    def socket(self) -> socket.socket:
        """A listening, non-blocking socket, which the door must close. Fails as `binding` does."""
        with self.binding():
            bound = listen(Address(self.host, self.port, self.path), shared=self.shared)
        bound.setblocking(False)
        return bound

    @contextmanager
    def binding(self) -> Iterator[None]:
        """A block in which a library binds this address for itself. Do not await in it.

        A Unix socket has mode 0600 from its first moment, replaces only a dead one, and is removed at exit.

        Raises:
            Failure: `unavailable`, with the cause, if the address cannot be bound.
        """
        try:
            with private_unix_socket(Path(self.path), self._app) if self.path else nullcontext():
                yield
        except (OSError, RuntimeError) as error:  # grpcio raises RuntimeError.
            raise Failure(f"Cannot listen on {self.address()}: {_cause_of(error)}.", "unavailable") from None


def endpoint(launch: Launch, default: str) -> Endpoint:
    """Apply the rules on loopback, TLS and tokens to the address that a door was launched with.

    It also writes the token file if one is needed, and tells the gateway who can reach the door.

    Args:
        launch: The door's launch.
        default: The address to use if the operator gave none.

    Raises:
        Failure: The address is malformed, not allowed or in use, or `[access]` is wrong.
    """
    options = launch.options
    address = parse_address(launch.address or default)
    tls = None if address.path else load_tls(launch.gateway.app.config)
    _check_allowed(address, options, tls)
    guard = _shared_guard(launch).requiring_tokens(not (address.path or options.no_auth))
    where = Endpoint(launch, address, tls, guard)

    joins_first_worker = bool(options.worker)
    if not address.path and not joins_first_worker and (where.shared or address.port):
        # A bind that shares with nobody fails if anyone else listens, even another set of workers.
        with where.binding(), listen(address, shared=False) as probe:
            where.port = _port_of(probe)
    if guard.wants_token and not options.token:  # A supervisor publishes its workers' token itself.
        guard.publish_token()
    launch.address = where.address()
    launch.gateway.expose("loopback" if where.local and not options.behind_proxy else "public")
    return where


def _check_allowed(address: Address, options: Options, tls: Tls | None) -> None:
    if address.path and options.worker is not None:
        message = "Workers cannot share a Unix socket. Use a TCP port, or drop --workers."
        raise Failure(message, "invalid_argument")
    if address.path or is_loopback(address.host):
        return
    if options.no_auth:
        raise Failure(
            f"--no-auth is accepted on loopback only, and {address} is not loopback. "
            "Drop it, or listen on 127.0.0.1. For callers who bring keys of their own, set "
            "`allow_without_token` in [access].",
            "invalid_argument",
        )
    if not tls and not options.behind_proxy:
        raise Failure(
            f"{address} is not loopback, so tokens would cross the network in the clear. Set `tls_cert` "
            "and `tls_key` in [access] to use TLS, or pass --behind-proxy if a proxy provides it.",
            "invalid_argument",
        )


def _shared_guard(launch: Launch) -> Guard:
    """The one guard of all the doors of a `serve`, so that they have one token and one rate limit."""
    if "guard" not in launch.shared:
        options = launch.options
        launch.shared["guard"] = Guard(
            launch.gateway.app, no_auth=True, token=options.token, counts=options.counts
        )
    guard: Guard = launch.shared["guard"]
    return guard


def _port_of(bound: socket.socket) -> int:
    _host, port, *_ = bound.getsockname()
    return int(port)


def _cause_of(error: OSError | RuntimeError) -> str:
    number = getattr(error, "errno", None) or 0
    if number == errno.EADDRINUSE:
        return "it is already in use. Stop what listens there, or choose another address"
    if number > 0:  # A failed name look-up has a negative number, which `strerror` does not know.
        return os.strerror(number)
    return str(error).rstrip(".")
