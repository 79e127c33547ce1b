"""Tells a client where to get a token: OAuth's protected-resource document (RFC 9728)."""

from typing import Any
from urllib.parse import quote

from starlette.requests import Request

from manydoor.access import Guard
from manydoor.http._requests import route_of

_WELL_KNOWN = "/.well-known/oauth-protected-resource"


class OAuthDiscovery:
    """The document of one door. There is one only where `[access.jwt]` names an identity provider.

    Args:
        guard: The door's guard.
        path: Where the door serves, such as `/mcp`.
        behind_proxy: Whether a proxy provides TLS, so that the door's URLs are `https` to its clients.
    """

    def __init__(self, guard: Guard, path: str, *, behind_proxy: bool = False) -> None:
        self._guard = guard
        self._path = path
        self._behind_proxy = behind_proxy

    def document_for(self, request: Request) -> dict[str, Any] | None:
        """The document, if there is one and `request` asks for it."""
        is_asked_for = route_of(request.scope) in (_WELL_KNOWN, _WELL_KNOWN + self._path)
        return self._document(request) if is_asked_for else None

    def url(self, request: Request) -> str | None:
        """Where the document is, for `refusal_headers`. None if there is none."""
        return self._url(request, _WELL_KNOWN + self._path) if self._document(request) else None

    def _document(self, request: Request) -> dict[str, Any] | None:
        return self._guard.resource_metadata(self._url(request, self._path))

    def _url(self, request: Request, path: str) -> str:
        scheme = "https" if self._behind_proxy else request.scope["scheme"]
        root = request.headers.get("host", "") + request.scope.get("root_path", "")
        return f"{scheme}://{quote(root, safe='/:[]')}{path}"
