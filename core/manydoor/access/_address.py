"""Addresses as operators type them."""

import ipaddress
import re
from typing import NamedTuple

from manydoor._model.errors import Failure

_TCP = re.compile(r"(?:(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[A-Za-z0-9_.-]*)):)?(?P<port>[0-9]{1,5})")


class Address(NamedTuple):
    host: str = ""
    port: int = 0
    path: str | None = None

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """With no host, or `localhost`, the host is 127.0.0.1. No name is looked up."""
    if text[:5].lower() == "unix:" and (path := text[5:].removeprefix("//")) and "\0" not in path:
        return Address(path=path)
    found = _TCP.fullmatch(text)
    if not found or int(found["port"]) > 65535 or (found["ipv6"] and not _is_ipv6(found["ipv6"])):
        raise Failure(
            f"{text!r} is not an address. Write HOST:PORT, [IPV6]:PORT, PORT or unix:PATH, "
            "with a port from 0 to 65535.",
            "invalid_argument",
        )
    host = (found["ipv6"] or found["host"] or "localhost").lower()
    return Address("127.0.0.1" if host == "localhost" else host, int(found["port"]))


def is_loopback(host: str) -> bool:
    """Any other name counts as remote: what it resolves to can change."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_ipv6(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).version == 6
    except ValueError:
        return False
