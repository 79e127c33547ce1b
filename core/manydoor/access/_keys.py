"""The identity provider's public keys (its JWKS), kept fresh."""

import asyncio
import contextlib
import json
import logging
import math
import urllib.request
from http.client import HTTPException
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import jwt

from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor.access._address import is_loopback

_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
ALGORITHMS = (*_RSA_ALGORITHMS, "ES256", "ES384", "ES512", "EdDSA")
"""The asymmetric algorithms, with which a public key cannot be used to sign."""

_FETCH_SECONDS = 5
# Anyone can send an unknown key id, and must not make us flood the provider.
_SECONDS_BETWEEN_FETCHES = 10
_REFRESH_AFTER_SECONDS = 300
_EXPIRE_AFTER_SECONDS = 3600
_MOST_DOCUMENT_BYTES = 1024 * 1024


class _Key(NamedTuple):
    id: object
    algorithm: str
    jwk: jwt.PyJWK


class Keys:
    """The keys in a file, which is read at once, or at a URL, which is fetched on first use.

    Raises:
        Failure: The file holds no keys, or the URL is neither https nor on loopback.
    """

    def __init__(self, app: Host, source: str) -> None:
        self._app = app
        self._source = source
        self._is_url = "://" in source
        self._keys: list[_Key] = []
        self._fetched_at = -math.inf
        self._tried_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None
        try:
            if self._is_url:
                _check_url(source)
            else:
                self._keys = self._read()
                self._fetched_at = monotonic()
        except (OSError, ValueError) as error:
            raise Failure(f"`jwks` in [access.jwt] cannot be used: {error}.", "invalid_argument") from None

    async def matching(self, key_id: object, algorithm: str) -> list[jwt.PyJWK]:
        """The keys that may have made a signature. Only a token that none fits waits for a fetch.

        Raises:
            Failure: `unavailable`, if no fetch has succeeded in the last hour.
        """
        usable = self._usable(key_id, algorithm)
        wants_fetch = not usable or self._age() > _REFRESH_AFTER_SECONDS
        may_fetch = monotonic() > self._tried_at + _SECONDS_BETWEEN_FETCHES
        if wants_fetch and may_fetch:
            self._tried_at = monotonic()
            self._fetch = asyncio.create_task(self._refresh())
        if not usable and self._fetch and not self._fetch.done():
            await asyncio.shield(self._fetch)
            usable = self._usable(key_id, algorithm)
        if self._age() > _EXPIRE_AFTER_SECONDS:
            raise Failure("The identity provider's keys cannot be fetched. Retry later.", "unavailable")
        return usable

    def _age(self) -> float:
        return monotonic() - self._fetched_at

    def _usable(self, key_id: object, algorithm: str) -> list[jwt.PyJWK]:
        if self._age() > _EXPIRE_AFTER_SECONDS:
            return []
        return [key.jwk for key in self._keys if key.algorithm == algorithm and key_id in (None, key.id)]

    async def _refresh(self) -> None:
        try:
            self._keys = await asyncio.wait_for(self._app.in_thread(self._read), _FETCH_SECONDS)
            self._fetched_at = monotonic()
        except (OSError, ValueError, HTTPException, Failure) as error:
            logging.getLogger("manydoor").warning("cannot fetch the keys at %s: %r", self._source, error)

    def _read(self) -> list[_Key]:
        if self._is_url:
            return _parse_key_set(_download(self._source))
        return _parse_key_set((self._app.config.root / self._source).read_bytes())


def _check_url(url: str) -> None:
    scheme = urlsplit(url).scheme
    if scheme != "https" and not (scheme == "http" and _is_on_loopback(url)):
        raise ValueError("use an https URL, an http URL on loopback, or a file's path")


def _is_on_loopback(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def _download(url: str) -> bytes:
    # Built by hand so that it follows no redirect, which could leave TLS.
    opener = urllib.request.OpenerDirector()
    if not _is_on_loopback(url):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    opener.addheaders = [("User-Agent", "manydoor"), ("Accept", "application/json")]
    with opener.open(url, timeout=_FETCH_SECONDS) as response:
        if response.status != 200:
            raise ValueError(f"the answer was HTTP {response.status}")
        return bytes(response.read(_MOST_DOCUMENT_BYTES))


def _parse_key_set(text: bytes) -> list[_Key]:
    document = json.loads(text)
    if not isinstance(document, dict) or not isinstance(document.get("keys"), list):
        raise ValueError('it is not a JSON object with a list of "keys"')
    keys = []
    for entry in document["keys"]:
        # A set often holds kinds of key that we do not know, beside those that we do.
        with contextlib.suppress(jwt.PyJWTError, AttributeError, LookupError, TypeError, ValueError):
            keys += _signing_keys(entry)
    if not keys:
        raise ValueError("it holds no public key for signatures")
    return keys


def _signing_keys(entry: dict[str, Any]) -> list[_Key]:
    """One key for each algorithm that an entry of the set may be used with."""
    is_private = "d" in entry
    if is_private or entry.get("use", "sig") != "sig":
        return []
    fits_any_rsa = entry["kty"] == "RSA" and "alg" not in entry
    algorithms = _RSA_ALGORITHMS if fits_any_rsa else [jwt.PyJWK(entry).algorithm_name]
    return [_Key(entry.get("kid"), name, jwt.PyJWK(entry, name)) for name in algorithms if name in ALGORITHMS]
