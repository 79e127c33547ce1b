"""JWTs from the operator's identity provider."""

import hashlib
import time
from typing import Any, NamedTuple

import jwt

from manydoor._model.channel import Caller
from manydoor._model.config import Jwt
from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor.access._keys import ALGORITHMS, Keys

_LONGEST_TOKEN = 16_384
_LONGEST_SUBJECT = 255
_CLOCK_LEEWAY_SECONDS = 30
_REMEMBER_SECONDS = 30
_MOST_REMEMBERED = 10_000
# The library's own messages can quote the token.
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is for another audience",
    jwt.InvalidIssuerError: "it is from another issuer",
    jwt.MissingRequiredClaimError: "it needs the claims exp, iss, aud and sub",
}


class _Verified(NamedTuple):
    caller: Caller
    until: float


class JwtVerifier:
    """Checks JWTs against `[access.jwt]`, and remembers the good ones briefly, since signatures are slow.

    Raises:
        Failure: `[access.jwt]` is wrong.
    """

    def __init__(self, app: Host, config: Jwt) -> None:
        if not (config.issuer and config.audience):
            raise Failure("`issuer` and `audience` in [access.jwt] cannot be empty.", "invalid_argument")
        self.config = config
        self._keys = Keys(app, config.jwks)
        self._allow = None if config.allow is None else tuple(config.allow)
        self._verified: dict[bytes, _Verified] = {}

    async def caller(self, token: str) -> Caller:
        """Say whose token this is.

        Raises:
            ValueError: It is not valid. The message is the reason, and never quotes the token.
            Failure: There are no keys to check it with.
        """
        if len(token) > _LONGEST_TOKEN or not token.isascii():
            raise ValueError("it is malformed")
        digest = hashlib.sha256(token.encode()).digest()
        verified = self._verified.get(digest)
        if verified and time.time() < verified.until:
            return verified.caller
        try:
            claims = await self._verify(token)
        except (jwt.PyJWTError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(_REASONS.get(type(error), "it is malformed")) from None
        if len(self._verified) >= _MOST_REMEMBERED:
            self._verified.clear()
        name = f"sub:{claims['sub']}"  # No named token has a colon in its name.
        caller = Caller(name, self._allow, _scopes_in(claims), claims)
        self._verified[digest] = _Verified(caller, min(int(claims["exp"]), time.time() + _REMEMBER_SECONDS))
        return caller

    def is_addressed_here(self, token: str) -> bool:
        """Whether a text is a JWT that claims this issuer and audience, be it valid or not."""
        checks: Any = {"verify_signature": False, "verify_aud": True, "verify_iss": True}
        try:
            jwt.decode(token, audience=self.config.audience, issuer=[self.config.issuer], options=checks)
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError):
            return False
        return True

    async def _verify(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        algorithm = header.get("alg")
        if algorithm not in ALGORITHMS:
            raise ValueError("it must be signed with an asymmetric algorithm")
        for key in await self._keys.matching(header.get("kid"), algorithm):
            try:
                claims = jwt.decode(
                    token,
                    key,
                    algorithms=[algorithm],
                    audience=self.config.audience,
                    issuer=[self.config.issuer],
                    leeway=_CLOCK_LEEWAY_SECONDS,
                    options={"require": ["exp", "iss", "aud", "sub"]},
                )
            except jwt.InvalidSignatureError:
                continue
            subject = claims["sub"]
            if not (0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
                raise ValueError(f"its subject must be 1 to {_LONGEST_SUBJECT} printable characters")
            return claims
        raise ValueError("no key of the issuer signed it")


def _scopes_in(claims: dict[str, Any]) -> tuple[str, ...]:
    """RFC 9068 puts them into `scope` with spaces between. Entra calls that `scp`, and Okta's is a list."""
    scopes = []
    for claim in (claims.get("scope"), claims.get("scp")):
        if isinstance(claim, str):
            scopes += claim.split(" ")
        elif isinstance(claim, list):
            scopes += [scope for scope in claim if isinstance(scope, str)]
    return tuple(dict.fromkeys(filter(None, scopes)))
