"""Turns a request's credentials into a caller."""

import copy
import hmac
import math
import time
from typing import Any, Self

from manydoor._model.access_rules import key_headers, supported_scopes
from manydoor._model.channel import LOCAL, Caller
from manydoor._model.credentials import CredentialSource
from manydoor._model.errors import Failure, RateLimited, Unauthenticated
from manydoor._model.host import Host
from manydoor.access._rate import RateLimit
from manydoor.access._tokens import SHARED, Tokens

_KEY_HOLDERS = "key:"
"""Anybody can make up a key, so all who have no token share one rate limit, under this name."""


class Guard:
    """Checks tokens and the rate limit, as `[access]` sets them. Use it from one event loop.

    Args:
        app: Whose config applies.
        no_auth: Ask for no token.
        token: The shared token, where MANYDOOR_TOKEN is not set. By default a random one, which nobody
            knows until `publish_token`.
        counts: `Options.counts`, with which workers keep one rate limit.

    Raises:
        Failure: `[access]` is wrong.
    """

    def __init__(
        self, app: Host, *, no_auth: bool = False, token: str | None = None, counts: int | None = None
    ) -> None:
        access = app.config.access
        self.wants_token = not no_auth
        """Whether a request must carry a bearer token."""
        self.budget = app.budget
        """Where an admitted request gets room, if it or its reply is large."""
        self._tokens = Tokens(app, token)
        self.secret = self._tokens.secret
        """32 bytes to sign with. Workers agree on it, and so do replicas that have the same
        MANYDOOR_SECRET, MANYDOOR_TOKEN or named tokens in their environment."""
        if access.calls_per_minute is not None and access.calls_per_minute < 1:
            raise Failure("`calls_per_minute` in [access] must be above 0.", "invalid_argument")
        self._rate = RateLimit(access.calls_per_minute, counts) if access.calls_per_minute else None
        self.identify_by = key_headers(access)
        """The headers whose values tell apart the callers who have no name of their own."""
        self._allow_without_token = tuple(access.allow_without_token)
        self._scopes = supported_scopes(access) if access.jwt else []
        self._jwts = None
        if access.jwt:
            from manydoor.access._jwt import JwtVerifier

            self._jwts = JwtVerifier(app, access.jwt)

    async def admit(
        self,
        authorization: str | None,
        certificate_name: str | None = None,
        known: Caller | None = None,
        credentials: CredentialSource | None = None,
    ) -> Caller:
        """Count one request, and say who made it.

        The caller's name is a named token's own, a JWT's `sub:SUBJECT`, `cert:NAME`, `key:DIGEST`, `token`
        or `local`.

        Args:
            authorization: The header's whole value.
            certificate_name: From a client certificate that TLS has verified. It names a caller whom the
                token does not, but it never stands in for the token.
            known: What `recognise` has made of the same header, which saves doing that again.
            credentials: The request's, for `identify_by`.

        Raises:
            Unauthenticated: The token is missing or wrong.
            RateLimited: The caller is past `calls_per_minute`.
            Failure: `unavailable`, if the identity provider's keys cannot be fetched.
        """
        caller = known or self.recognise(authorization)
        keys = self._keys_in(credentials) if self.identify_by and credentials else {}
        if caller is None and keys and self._may_go_without_token(authorization):
            self._count(_KEY_HOLDERS)
            return Caller(self._name_of(keys), self._allow_without_token, unchecked_keys=tuple(keys))
        caller = caller or await self._from_jwt(_bearer(authorization))
        is_nameless = caller is SHARED or caller is LOCAL
        if is_nameless and certificate_name:
            caller, is_nameless = Caller(f"cert:{certificate_name}"), False
        if self._rate:
            self._count(caller.name)
        return Caller(self._name_of(keys)) if is_nameless and keys else caller

    @property
    def takes_keys_in_authorization(self) -> bool:
        """Whether the header `Authorization` may hold a caller's own key, and not only Manydoor's token."""
        return not self.wants_token or (
            bool(self._allow_without_token) and "authorization" in self.identify_by
        )

    def recognise(self, authorization: str | None) -> Caller | None:
        """Name the caller without waiting, or return None for a JWT or a wrong token. Never fails.

        This counts no request, so still call `admit`.
        """
        if not self.wants_token:
            return LOCAL
        token = _bearer(authorization)
        return self._tokens.caller(token) if token else None

    def is_own_token(self, value: str) -> bool:
        """Whether a header's value holds a token that is meant for this server, and so must go no further."""
        token = value.strip().rpartition(" ")[2]  # After `Bearer`, `Token` or any other scheme.
        return bool(self._tokens.caller(token) or (self._jwts and self._jwts.is_addressed_here(token)))

    def resource_metadata(self, url: str) -> dict[str, Any] | None:
        """The OAuth protected-resource document (RFC 9728) of the door at `url`, if it takes JWTs.

        An audience that is a URL replaces `url`, since clients ask for tokens by the resource's name.
        """
        if not (self._jwts and self.wants_token):
            return None
        jwt = self._jwts.config
        document = {
            "resource": jwt.audience if jwt.audience.startswith(("https://", "http://")) else url,
            "authorization_servers": [jwt.issuer],
            "bearer_methods_supported": ["header"],
        }
        return document | {"scopes_supported": self._scopes} if self._scopes else document

    def publish_token(self) -> None:
        """Unless MANYDOOR_TOKEN is set, keep the shared token in a 0600 file until the app closes.

        The file's path is logged. Raises `OSError` if no temporary file can be written.
        """
        self._tokens.publish()

    def requiring_tokens(self, required: bool) -> Self:
        """A guard for another door, which shares this one's tokens, keys and counts."""
        guard = copy.copy(self)
        guard.wants_token = required
        return guard

    def _count(self, name: str) -> None:
        """Count one request.

        Raises:
            RateLimited: `name` is past the limit.
        """
        if self._rate and (retry_after := math.ceil(self._rate.take(name, time.monotonic()))):
            limit = f"The rate limit is {self._rate.per_minute} calls a minute for each caller."
            raise RateLimited(f"{limit} Retry in {retry_after} s.", retry_after)

    def _keys_in(self, credentials: CredentialSource) -> dict[str, str]:
        """The headers of `identify_by` that were sent. A blank one is none, as it is for a function."""
        sent = {header: (credentials.get(header) or "").strip() for header in self.identify_by}
        return {header: value for header, value in sent.items() if value}

    def _may_go_without_token(self, authorization: str | None) -> bool:
        """Whoever shows a token that is meant for this server is judged by it, even if it is wrong."""
        if not authorization:
            return bool(self._allow_without_token)
        return self.takes_keys_in_authorization and not self.is_own_token(authorization)

    def _name_of(self, keys: dict[str, str]) -> str:
        """It is keyed with `secret`, so that a reader of the audit log cannot test guesses at it."""
        digest = hmac.digest(self.secret, b"caller\0" + ascii(keys).encode(), "sha256")
        return f"key:{digest[:12].hex()}"

    async def _from_jwt(self, token: str) -> Caller:
        if not token:
            needed = "the header `authorization: Bearer TOKEN`"
            if self._allow_without_token:
                needed += f", or your own key in {' or '.join(f'`{name}`' for name in self.identify_by)}"
            raise Unauthenticated(f"This door needs {needed}.", self._scopes)
        looks_like_jwt = token.count(".") == 2
        if not (self._jwts and looks_like_jwt):
            raise Unauthenticated("The bearer token is not valid.", self._scopes)
        try:
            return await self._jwts.caller(token)
        except ValueError as error:
            raise Unauthenticated(f"The bearer token is not valid: {error}.", self._scopes) from None


def _bearer(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
