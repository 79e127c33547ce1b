"""Decides where each operation is sent. A credential goes only to a host that the config names."""

import os
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from manydoor import Failure
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import Mount
from manydoor_mounts._openapi.model import Unusable

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    """The part of a URL that says who gets a request."""

    scheme: str
    host: str
    port: int


def origin_of(url: str) -> Origin | None:
    """The origin of an HTTP URL, or None for any other text."""
    # Parsers disagree on where the host is in a URL that has one of these.
    is_plain = url.isprintable() and not set(url.partition("?")[0]) & set("\\{} ")
    with suppress(ValueError):
        parts = urlsplit(url)
        if is_plain and parts.scheme in _DEFAULT_PORTS and parts.hostname:
            return Origin(parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme])
    return None


class Addresses:
    """The addresses in a mount's table.

    Raises:
        Failure: One is no HTTP URL, or needs a variable that is not set.
    """

    def __init__(self, name: str, mount: Mount) -> None:
        self._name = name
        self.document: str = os.path.expanduser(expand_variables(mount.openapi or ""))
        """The path or URL of the document."""
        self.url: str | None = expand_variables(mount.url)
        servers: dict[str, str] = expand_variables(mount.servers)
        self._servers = {key.rstrip("/"): url for key, url in servers.items()}
        self._has_credentials = bool(mount.headers or mount.security or mount.credentials)
        given = {"url": self.url} | {f"servers.{key!r}": url for key, url in self._servers.items()}
        if "://" in self.document:
            given["openapi"] = self.document
        for key, url in given.items():
            if url is not None and origin_of(url) is None:
                raise Failure(f"mounts.{name}.{key} must be a valid http:// or https:// URL.")
        # A document's host is often a stranger to the API, so it counts only where no other is named.
        named = [self.url or self.document, *self._servers.values()]
        self._named = {origin for url in named if (origin := origin_of(url))}

    def main(self, server: str) -> str:
        """The API's address, given the document's main server.

        Raises:
            Failure: There is none, or only the document names it and it would get credentials.
        """
        if self.url:
            return self.url
        address = _joined(self.document, server) if origin_of(self.document) else server
        if origin_of(address) is None:
            raise Failure(f"The document gives no address for the API. Set mounts.{self._name}.url.")
        if self._has_credentials and origin_of(address) not in self._named:
            raise Failure(
                f"Only the document names {address}, so no credential is sent there. "
                f"If that is the API, set mounts.{self._name}.url to it."
            )
        return address

    def other(self, server: str, main: str) -> str:
        """The address of an operation that has a server of its own.

        Raises:
            Unusable: The config does not allow that host.
        """
        if server in self._servers:
            return self._servers[server]
        address = _joined(main, server)
        origin = origin_of(address)
        follows_document = not (self.url or self._has_credentials)
        if origin is None or not (follows_document or origin in self._named):
            raise Unusable(
                f'it has its own server. Give "{server}" an address in mounts.{self._name}.servers'
            )
        return address


def _joined(base: str, server: str) -> str:
    with suppress(ValueError):
        return urljoin(base, server)
    return ""
