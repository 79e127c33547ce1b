"""The SDK's OAuth client, set up for one mount. Importing it is slow, so do that only once signed in."""

import re
import shlex
from collections.abc import Awaitable, Callable

import anyio.to_thread
import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from manydoor import Failure, Redactor
from manydoor.doors import Host, fence
from manydoor.toolkit import expand_variables
from manydoor_mounts._config import OAuth, read_mount
from manydoor_mounts._headers import is_loopback
from manydoor_mounts._oauth.file import LoginFile, secrets_in_value

Send = Callable[[httpx2.Request], Awaitable[httpx2.Response]]

FIXED_REDIRECT_URI = "http://127.0.0.1:8765/callback"
"""For a pre-registered client whose config names none."""

_PLAIN_SCOPE = re.compile(r"\w[\w.:/-]{0,199}", re.ASCII)
_MOST_SUGGESTED_SCOPES = 10


class _Store:
    """The SDK's `OAuthStore`. The redactor learns each token that passes, whichever process got it."""

    def __init__(self, file: LoginFile, redactor: Redactor) -> None:
        self._file = file
        self._redactor = redactor

    async def get(self, key: StoreKey, /) -> str | None:
        """As `LoginFile.get`."""
        value = self._file.get(str(key))
        self._redactor.learn(secrets_in_value(value))
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        """As `LoginFile.compare_and_set`."""
        self._redactor.learn(secrets_in_value(value))
        return await anyio.to_thread.run_sync(self._file.compare_and_set, str(key), expected, value, ttl)


def auth_for(name: str, app: Host) -> UserAuth:
    """The sign-in of the mount `name`, at its present URL. It has no way to open a browser.

    Raises:
        Failure: Its file cannot be used, its `oauth` table or URL is wrong, or a variable is not set.
    """
    mount = read_mount(app.config, name)
    url = expand_variables(mount.url)
    file = LoginFile(app.config.root, name)
    file.read()  # The SDK would hide the reason.
    try:
        oauth = OAuthApp(
            "Manydoor",
            store=_Store(file, app.redactor),
            server_settings={url: _settings(mount.oauth)},
            http_client_factory=lambda: httpx2.AsyncClient(trust_env=not is_loopback(url)),
        )
        return oauth.auth(url, user_id="project")
    except (ValueError, OAuthError) as error:
        raise Failure(f"Check mounts.{name}.url and .oauth: {error}.", "invalid_argument") from None


async def send_signed(
    name: str, auth: UserAuth, request: httpx2.Request, send: Send
) -> httpx2.Response | None:
    """Send a request with the access token. If the server rejects that, refresh it and send once more.

    Returns None, with nothing sent, if nobody has signed in at this URL.

    Raises:
        Failure: No token that the server takes can be had. The message says what to run.
    """
    token, challenge = None, None
    try:
        for _ in range(2):
            token = await auth.get_access_token(rejected_token=token, challenge=challenge)
            request.headers["authorization"] = f"Bearer {token}"
            response = await send(request)
            challenge = Challenge.from_response(response, auth.server_url)
            if challenge is None:
                return response
            await response.aclose()
    except AuthorizationRequiredError:
        if token is None and await auth.get_tokens() is None:
            return None
    except OAuthError as error:
        advice = "Try again later." if isinstance(error, OAuthUnavailableError) else _login_advice(name, None)
        message = f"The sign-in to the mount {name} cannot be refreshed. {advice} {explain(error)}"
        raise Failure(message, "unavailable") from None
    raise Failure(f"The mount {name} needs a new sign-in. {_login_advice(name, challenge)}", "unavailable")


def explain(error: OAuthError) -> str:
    """The SDK's reason, fenced, since it quotes the identity provider."""
    return fence(": ".join(filter(None, (str(error), error.description))))


def _login_advice(name: str, challenge: Challenge | None) -> str:
    wanted = challenge.scopes if challenge and challenge.insufficient_scope else ()
    # They are the server's words, in a command that an agent may run.
    scopes = [scope for scope in wanted[:_MOST_SUGGESTED_SCOPES] if _PLAIN_SCOPE.fullmatch(scope)]
    options = [word for scope in scopes for word in ("--scope", scope)]
    return f"Run `{shlex.join(['manydoor', 'mounts', 'login', name, *options])}`."


def _settings(table: OAuth) -> ServerSettings:
    oauth = OAuth._make(expand_variables(list(table)))
    client = None
    if oauth.client_id and oauth.issuer:
        secret = oauth.client_secret or None
        client = RegisteredClient(issuer=oauth.issuer, client_id=oauth.client_id, client_secret=secret)
    return ServerSettings(
        client=client,
        issuer=oauth.issuer,
        scopes=oauth.scopes,
        redirect_uri=oauth.redirect_uri or (FIXED_REDIRECT_URI if client else None),
        # Otherwise the URI's path must tell which provider a code is from.
        allow_fixed_redirect_uri=bool(oauth.issuer),
        authorization_params=oauth.parameters,
        assume_pkce_support=oauth.assume_pkce,
    )
