"""What `manydoor mounts login`, `logout` and `status` do. The CLI finds it by its entry point."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import Any

from mcp.client.oauth import (
    Challenge,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from manydoor import Failure
from manydoor.doors import Host, Unknown
from manydoor.toolkit import suggest
from manydoor_mounts._config import read_mount
from manydoor_mounts._headers import takes_sign_in
from manydoor_mounts._oauth.client import FIXED_REDIRECT_URI, auth_for, explain
from manydoor_mounts._oauth.file import Damaged, LoginFile

# Nothing listens there. The person copies the address that their browser fails to open.
_PASTED_REDIRECT_URI = "http://127.0.0.1:8765/{issuer_hash}/callback"
_STATES = {"authorized": "signed in", "expired": "expired", "not_authorized": "signed out"}


class Login:
    """The sign-in of one mount.

    Raises:
        Failure: The project has no such mount.
    """

    def __init__(self, name: str, app: Host) -> None:
        if name not in app.config.mounts:
            raise Unknown(f"There is no mount called {name}.{suggest(name, app.config.mounts)}")
        self._name = name
        self._app = app
        self._mount = read_mount(app.config, name)
        self._file = LoginFile(app.config.root, name)

    def log_in(self, scopes: Sequence[str], ask: Callable[[str], str] | None) -> None:
        """Have a person sign in, and store the tokens. An earlier sign-in stays if this one fails.

        Args:
            scopes: Asked for beside the usual ones.
            ask: Shows the person an address, and returns the one that their browser ended at. Without it,
                this machine's browser is opened.

        Raises:
            Failure: The mount takes no sign-in, or the server, the provider or the person refused.
        """
        if not takes_sign_in(self._mount):
            raise Failure(
                f"Only an MCP server at a `url` can be signed in to, and only if mounts.{self._name} gives "
                "it no Authorization header or password.",
                "invalid_argument",
            )
        auth = auth_for(self._name, self._app)
        # The SDK adds a challenge's scopes to those that it would ask for anyway.
        wanted = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        challenge = Challenge(server_url=auth.server_url, params=wanted) if scopes else None
        try:
            self._require_issuer(auth)
            if ask:
                _authorize_by_pasting(auth, challenge, ask)
            else:
                asyncio.run(authorize_in_browser(auth, challenge))
        except PreRegistrationRequiredError as error:
            redirect_uri = self._mount.oauth.redirect_uri or FIXED_REDIRECT_URI
            raise Failure(
                f"Its identity provider does not let clients register themselves. Register one with the "
                f"redirect URI {redirect_uri}. Then set `client_id`, any `client_secret`, and issuer = "
                f"{error.issuer!r} in [mounts.{self._name}.oauth]."
            ) from None
        except OAuthError as error:
            message = f"The sign-in to {self._name} failed. {explain(error)}"
            raise Failure(
                message, "unavailable" if isinstance(error, OAuthUnavailableError) else "failed"
            ) from None
        self._file.note_login()

    def log_out(self) -> bool | None:
        """Delete the tokens. Says whether their provider has revoked them too, or None if there were none.

        Raises:
            Failure: A later release wrote the file, which is left alone.
        """
        if not self._file.exists():
            return None
        try:
            self._file.read()
        except Damaged:
            self._file.delete()
            return False
        try:
            return asyncio.run(auth_for(self._name, self._app).delete_tokens())
        except (Failure, OAuthError):
            return False  # The config no longer leads to their provider.
        finally:
            self._file.delete()

    def status(self) -> dict[str, Any]:
        """What is stored, under `state`, `scopes` and `problem`. No server is asked."""
        if not takes_sign_in(self._mount):
            return {"state": "takes no sign-in"}
        if not self._file.exists():
            return {"state": _STATES["not_authorized"]}
        try:
            status = asyncio.run(auth_for(self._name, self._app).status())
        except (Failure, OAuthError) as error:
            return {"state": "unknown", "problem": str(error)}
        problem = {"problem": status.failure.message} if status.failure else {}
        return {"state": _STATES[status.state], "scopes": list(status.scopes), **problem}

    def _require_issuer(self, auth: UserAuth) -> None:
        """A client's secret and codes must not go to whichever provider the server names.

        Raises:
            Failure: The config has a client but no issuer. The message gives the server's.
        """
        if self._mount.oauth.client_id and not self._mount.oauth.issuer:
            issuer = asyncio.run(auth.discover()).authorization_server.issuer
            raise Failure(
                f"The server names the identity provider {issuer!r}. If your client is registered there, set "
                f"that as `issuer` in [mounts.{self._name}.oauth].",
                "invalid_argument",
            )


def _authorize_by_pasting(auth: UserAuth, challenge: Challenge | None, ask: Callable[[str], str]) -> None:
    """The person is asked while no event loop runs, since one would swallow their Ctrl-C."""
    session_id = os.urandom(16).hex()
    redirect_uri = asyncio.run(auth.get_settings()).redirect_uri or _PASTED_REDIRECT_URI
    request = asyncio.run(
        auth.start_authorization(challenge, session_id=session_id, redirect_uri=redirect_uri)
    )
    address = ask(request.url)
    asyncio.run(auth.finish_authorization(address, session_id=session_id))
