"""The identity provider's public keys (its JWKS), kept fresh."""

import asyncio
import contextlib
import json
import logging
import math
import urllib.request
from http.client import HTTPException
from time import monotonic
from typing import NamedTuple
from urllib.parse import urlsplit

import jwt

from manydoor._model.errors import Failure
from manydoor._model.host import Host
from manydoor.access._address import is_loopback

ALGORITHMS = (*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA")

_FETCH_SECONDS = 5
_FETCH_GAP = 10  # Anyone can send an unknown key id, and must not make us flood the provider.
_FRESH_SECONDS = 300
_STALE_SECONDS = 3600
_LARGEST = 1024 * 1024


class _Key(NamedTuple):
    id: object
    algorithm: str
    key: jwt.PyJWK


class Keys:
    def __init__(self, app: Host, source: str) -> None:
        self._app = app
        self._keys: list[_Key] = []
        self._fetched = self._tried = -math.inf
        self._fetch: asyncio.Task[None] | None = None
        self._source = source
        try:
            if "://" not in source:
                self._keys, self._fetched = self._read(), monotonic()
            elif (url := urlsplit(source)).scheme != "https" and not (
                url.scheme == "http" and is_loopback(url.hostname or "")
            ):
                raise ValueError("use an https URL, an http URL on loopback, or a file's path")
        except (OSError, ValueError) as error:
            raise Failure(f"`jwks` in [access.jwt] cannot be used: {error}.", "invalid_argument") from None

    async def matching(self, key_id: object, algorithm: str) -> list[jwt.PyJWK]:
        """The keys that may have made a signature. Only a token that none fits waits for a fetch."""
        usable = self._usable(key_id, algorithm)
        if (not usable or monotonic() > self._fetched + _FRESH_SECONDS) and (
            monotonic() > self._tried + _FETCH_GAP
        ):
            self._tried = monotonic()
            self._fetch = asyncio.create_task(self._refresh())
        if not usable and self._fetch and not self._fetch.done():
            await asyncio.shield(self._fetch)
            usable = self._usable(key_id, algorithm)
        if monotonic() > self._fetched + _STALE_SECONDS:
            raise Failure("The identity provider's keys cannot be fetched. Retry later.", "unavailable")
        return usable

    def _usable(self, key_id: object, algorithm: str) -> list[jwt.PyJWK]:
        if monotonic() > self._fetched + _STALE_SECONDS:
            return []
        return [one.key for one in self._keys if one.algorithm == algorithm and key_id in (None, one.id)]

    async def _refresh(self) -> None:
        try:
            self._keys = await asyncio.wait_for(self._app.in_thread(self._read), _FETCH_SECONDS)
            self._fetched = monotonic()
        except (OSError, ValueError, HTTPException, Failure) as error:
            logging.getLogger("manydoor").warning("cannot fetch the keys at %s: %r", self._source, error)

    def _read(self) -> list[_Key]:
        document = json.loads(self._download() if "://" in self._source else self._file())
        if not isinstance(document, dict) or not isinstance(document.get("keys"), list):
            raise ValueError('it is not a JSON object with a list of "keys"')
        keys = []
        for entry in document["keys"]:
            # Sets often hold encryption keys, and kinds that we do not know, beside those that sign.
            with contextlib.suppress(jwt.PyJWTError, AttributeError, LookupError, TypeError, ValueError):
                if entry.get("use", "sig") == "sig" and "d" not in entry:
                    any_rsa = entry["kty"] == "RSA" and "alg" not in entry
                    names = ALGORITHMS[:6] if any_rsa else [jwt.PyJWK(entry).algorithm_name]
                    keys += [_Key(entry.get("kid"), n, jwt.PyJWK(entry, n)) for n in names if n in ALGORITHMS]
        if not keys:
            raise ValueError("it holds no public key for signatures")
        return keys

    def _file(self) -> bytes:
        return (self._app.config.root / self._source).read_bytes()

    def _download(self) -> bytes:
        # No redirects, which could leave TLS; and no proxy for loopback.
        opener = urllib.request.OpenerDirector()
        if not is_loopback(urlsplit(self._source).hostname or ""):
            opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        opener.addheaders = [("User-Agent", "manydoor"), ("Accept", "application/json")]
        with opener.open(self._source, timeout=_FETCH_SECONDS) as response:
            if response.status != 200:
                raise ValueError(f"the answer was HTTP {response.status}")
            return bytes(response.read(_LARGEST))
