"""Addresses as operators type them."""

import ipaddress
import re
from typing import NamedTuple

from manydoor._model.errors import Failure

_TCP_ADDRESS = re.compile(
    r"""
    (?:
        (?: \[ (?P<ipv6>[^\]]+) \] | (?P<host>[A-Za-z0-9_.-]*) )
        :
    )?
    (?P<port>[0-9]{1,5})
    """,
    re.VERBOSE,
)
_HIGHEST_PORT = 65535


class Address(NamedTuple):
    """A host and a port, or else the path of a Unix socket."""

    host: str = ""
    port: int = 0
    path: str | None = None

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """Read an address. With no host, or `localhost`, the host is 127.0.0.1. No name is looked up.

    Raises:
        Failure: It is none of `HOST:PORT`, `[IPV6]:PORT`, `PORT` and `unix:PATH`.
    """
    address = _unix_address(text) or _tcp_address(text)
    if address is None:
        raise Failure(
            f"{text!r} is not an address. Write HOST:PORT, [IPV6]:PORT, PORT or unix:PATH, "
            f"with a port from 0 to {_HIGHEST_PORT}.",
            "invalid_argument",
        )
    return address


def is_loopback(host: str) -> bool:
    """Whether `host` is `localhost` or a loopback IP address. What another name resolves to can change."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _unix_address(text: str) -> Address | None:
    scheme, _, rest = text.partition(":")
    path = rest.removeprefix("//")
    if scheme.lower() != "unix" or not path or "\0" in path:
        return None
    return Address(path=path)


def _tcp_address(text: str) -> Address | None:
    found = _TCP_ADDRESS.fullmatch(text)
    if not found or int(found["port"]) > _HIGHEST_PORT:
        return None
    if found["ipv6"] and not _is_ipv6(found["ipv6"]):
        return None
    host = (found["ipv6"] or found["host"] or "localhost").lower()
    return Address("127.0.0.1" if host == "localhost" else host, int(found["port"]))


def _is_ipv6(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).version == 6
    except ValueError:
        return False
