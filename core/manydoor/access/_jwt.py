"""JWTs from the operator's identity provider."""

import hashlib
import time

import jwt

from manydoor._model.channel import Caller
from manydoor._model.config import Jwt
from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor.access._keys import ALGORITHMS, Keys

_LONGEST = 16_384
_LEEWAY = 30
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


class Jwts:
    def __init__(self, app: Host, config: Jwt) -> None:
        if not (config.issuer and config.audience):
            raise Failure("`issuer` and `audience` in [access.jwt] cannot be empty.", "invalid_argument")
        self.config = config
        self._keys = Keys(app, config.jwks)
        self._allow = None if config.allow is None else tuple(config.allow)
        self._verified: dict[bytes, tuple[Caller, float]] = {}

    async def caller(self, token: str) -> Caller:
        """Raises `ValueError` with the reason, or `Failure` if there are no keys to check with."""
        if len(token) > _LONGEST or not token.isascii():
            raise ValueError("it is malformed")
        digest = hashlib.sha256(token.encode()).digest()
        caller, until = self._verified.get(digest, (None, 0))
        if caller and time.time() < until:
            return caller
        try:
            subject, expires = await self._verify(token)
        except (jwt.PyJWTError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(_REASONS.get(type(error), "it is malformed")) from None
        if len(self._verified) >= _MOST_REMEMBERED:
            self._verified.clear()
        caller = Caller(f"sub:{subject}", self._allow)  # No named token has a colon in its name.
        self._verified[digest] = caller, min(expires, time.time() + _REMEMBER_SECONDS)
        return caller

    async def _verify(self, token: str) -> tuple[str, int]:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise ValueError("it must be signed with an asymmetric algorithm")
        for key in await self._keys.matching(header.get("kid"), algorithm):
            try:
                claims = jwt.decode(
                    token,
                    key,
                    algorithms=[algorithm],
                    audience=self.config.audience,
                    issuer=[self.config.issuer],
                    leeway=_LEEWAY,
                    options={"require": ["exp", "iss", "aud", "sub"]},
                )
            except jwt.InvalidSignatureError:
                continue
            if not (0 < len(claims["sub"]) <= 255 and claims["sub"].isprintable()):
                raise ValueError("its subject must be 1 to 255 printable characters")
            return claims["sub"], int(claims["exp"])
        raise ValueError("no key of the issuer signed it")
