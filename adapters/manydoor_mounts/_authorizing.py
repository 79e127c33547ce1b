"""Authorises the requests of one HTTP session, and says what to do when the server refuses them."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

import httpx2

from manydoor import Failure
from manydoor.doors import Host, credential_variable
from manydoor_mounts._config import Mount
from manydoor_mounts._credentials import credential_names
from manydoor_mounts._headers import takes_sign_in
from manydoor_mounts._oauth.file import LoginFile

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]

_UNAUTHORIZED = 401
_FORBIDDEN = 403

_log = logging.getLogger("manydoor")


class Refused(httpx2.RequestError):
    """A request did not run, for want of authority.

    As a `RequestError` it fails that one request, and is the cause of the error that the SDK raises for it.
    """

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def refusal_in(error: BaseException) -> Failure | None:
    """The failure to report, if the SDK raised `error` because of a `Refused`."""
    cause = error.__cause__
    return Failure(cause.failure.message, cause.failure.code) if isinstance(cause, Refused) else None


class Authorizer:
    """Adds the mount's sign-in to each request, unless the session acts as its caller.

    Args:
        name: The mount's name.
        mount: Its table.
        app: Whose project holds the sign-in.
        filled: The headers that carry a caller's credentials in this session.
    """

    def __init__(self, name: str, mount: Mount, app: Host, filled: Mapping[str, str]) -> None:
        self._name = name
        self._mount = mount
        self._app = app
        self._is_for_caller = bool(filled)
        self._takes_sign_in = takes_sign_in(mount) and not filled
        self._file = LoginFile(app.config.root, name)
        self._auth: UserAuth | None = None

    async def send(self, request: httpx2.Request, send: Send) -> httpx2.Response:
        """Send a request with `send`.

        Raises:
            Refused: Somebody must sign in, or the server does not take a credential.
        """
        if self._takes_sign_in and self._file.exists():
            signed = await self._send_signed(request, send)
            if signed is not None:
                return signed
        response = await send(request)
        status = response.status_code
        if status == _UNAUTHORIZED and (failure := self._why_unauthorized()):
            await response.aclose()
            raise Refused(failure)
        if status in (_UNAUTHORIZED, _FORBIDDEN) and not self._is_for_caller:
            _log.warning("%s answered HTTP %d. Check mounts.%s.headers.", self._name, status, self._name)
        return response

    async def _send_signed(self, request: httpx2.Request, send: Send) -> httpx2.Response | None:
        from manydoor_mounts._oauth.client import auth_for, send_signed

        try:
            self._auth = self._auth or auth_for(self._name, self._app)
            return await send_signed(self._name, self._auth, request, send)
        except Failure as failure:
            raise Refused(failure) from None

    def _why_unauthorized(self) -> Failure | None:
        """What an HTTP 401 means, or None if it can only be about the mount's own `headers`."""
        name, credentials = self._name, credential_names(self._mount.credentials)
        login = f"`manydoor mounts login {name}`"
        if self._is_for_caller:
            message = f"The mount {name} answered HTTP 401 to the credential {' and '.join(credentials)}."
            return Failure(message, "permission_denied")
        if credentials:
            return Failure(
                f"The mount {name} wants a credential even to list what it has, and no caller's is used for "
                f"that. Start Manydoor with {' and '.join(map(credential_variable, credentials))} set, give "
                f"mounts.{name}.headers one, or run {login}.",
                "unavailable",
            )
        if not self._takes_sign_in:
            return None
        message = f"The mount {name} answered HTTP 401. Run {login}, or check mounts.{name}.headers."
        return Failure(message, "unavailable")
