"""The Host and Origin checks, which keep a web page from calling a door through its visitor's browser."""

import logging
import re
from collections.abc import Iterable
from http import HTTPStatus

from starlette.responses import PlainTextResponse, Response
from starlette.types import Scope

from manydoor._model.config import Access

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_PORT = re.compile(r":[0-9]+\Z")
_WEB_SCHEMES = ("http", "https")
_LONGEST_LOGGED = 256


class OriginCheck:
    """Accepts loopback, and what `hosts` and `origins` in `[access]` name.

    Args:
        access: The `[access]` table.
        own_host: A loopback door's own name. The Host header is checked only with this or with `hosts`.
    """

    def __init__(self, access: Access, own_host: str | None) -> None:
        own = [*_LOOPBACK, own_host] if own_host else list(_LOOPBACK)
        self._named_origins = {origin.rstrip("/").lower() for origin in access.origins}
        self._checks_host = bool(own_host or access.hosts)
        self._hosts = _on_any_port([*own, *access.hosts])
        self._last_hosts: list[str] | None = None  # The last that were accepted. Most requests have the same.
        self._own_origins = _on_any_port(f"{scheme}://{host}" for host in own for scheme in _WEB_SCHEMES)

    def refusal(self, scope: Scope) -> Response | None:
        """The response that turns a request away, or None if it may pass."""
        hosts, origins = [], []
        for name, value in scope["headers"]:
            if name == b"host":
                hosts.append(value.decode("latin-1"))
            elif name == b"origin":
                origins.append(value.decode("latin-1"))
        if self._checks_host and not self._accepts_hosts(hosts):
            return _refuse("Host", hosts, HTTPStatus.MISDIRECTED_REQUEST)
        if origins and not self._accepts_origins(origins):  # Clients that are not browsers send none.
            return _refuse("Origin", origins, HTTPStatus.FORBIDDEN)
        return None

    def _accepts_hosts(self, hosts: list[str]) -> bool:
        if hosts == self._last_hosts:
            return True
        is_accepted = len(hosts) == 1 and _is_listed(hosts[0], self._hosts)
        if is_accepted:
            self._last_hosts = hosts
        return is_accepted

    def _accepts_origins(self, origins: list[str]) -> bool:
        origin, *others = origins
        if others:
            return False
        if not origin:  # A browser never sends an empty one.
            return True
        return _is_listed(origin, self._own_origins) or self.is_named(origin)

    def is_named(self, origin: str) -> bool:
        """Whether `origins` in `[access]` names this origin. Only such a one gets CORS headers."""
        # A browser extension's origin is random, so `moz-extension://*` accepts a whole scheme.
        scheme, separator, _ = origin.lower().partition("://")
        if separator and scheme not in _WEB_SCHEMES and f"{scheme}://*" in self._named_origins:
            return True
        return _is_listed(origin, self._named_origins)


def _on_any_port(names: Iterable[str]) -> set[str]:
    """Each name in lower case, both bare and with `:*`, which `_is_listed` takes for any port."""
    return {name.lower() + port for name in names for port in ("", ":*")}


def _is_listed(value: str, listed: set[str]) -> bool:
    return value.lower() in listed or _PORT.sub(":*", value.lower()) in listed


def _refuse(header: str, values: list[str], status: HTTPStatus) -> Response:
    logging.getLogger("manydoor").warning(
        "Invalid %s header: %r", header, ", ".join(values)[:_LONGEST_LOGGED]
    )
    message = f"Invalid {header} header. To accept it, add it to `hosts` or `origins` in [access].\n"
    return PlainTextResponse(message, status.value)
