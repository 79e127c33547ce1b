"""Static bearer tokens: the shared one, and the named ones of `[access.tokens]`."""

import hashlib
import hmac
import logging
import os
import re
import secrets
import tempfile
from pathlib import Path

from manydoor._model.channel import Caller
from manydoor._model.config import Token
from manydoor._model.errors import Failure
from manydoor._model.host import Host

SHARED = Caller("token")
_SHORTEST = 8  # A token is redacted wherever it turns up, so a shorter one would spoil results.


class Tokens:
    def __init__(self, app: Host, made: str | None) -> None:
        self._app = app
        given = _from_environment("MANYDOOR_TOKEN")
        self._shared = given or made or secrets.token_urlsafe(32)
        self._known = bool(given)
        self._callers = {_digest(self._shared): SHARED}
        named = app.config.access.tokens
        for name, token in named.items():
            caller = Caller(name, None if token.allow is None else tuple(token.allow))
            if (other := self._callers.setdefault(_named_digest(name, token), caller)) is not caller:
                twin = "MANYDOOR_TOKEN" if other is SHARED else other.name
                raise _wrong(name, f"has the same value as {twin}. Give each its own")
        # A digest in the config is no secret, so only values from the environment count.
        private = sorted(_from_environment(token.env) for token in named.values() if token.env)
        material = os.environ.get("MANYDOOR_SECRET") or given or " ".join(private) or self._shared
        self.secret = hmac.digest(os.fsencode(material), b"manydoor request state", "sha256")

    def caller(self, token: str) -> Caller | None:
        """Takes the same time whichever token matches, and however nearly."""
        digest, found = _digest(token), None
        for known, caller in self._callers.items():
            if hmac.compare_digest(known, digest):
                found = caller
        return found

    def publish(self) -> None:
        async def remove() -> None:
            Path(file).unlink(missing_ok=True)

        if self._known:
            return
        descriptor, file = tempfile.mkstemp(prefix="manydoor-", suffix=".token")
        self._app.on_close(remove)
        with open(descriptor, "w") as stream:
            stream.write(self._shared)
        self._known = True
        logging.getLogger("manydoor").info("the token is in %s", file)


def _named_digest(name: str, token: Token) -> bytes:
    if not re.fullmatch(r"[\w.@-]+", name) or name in (SHARED.name, Caller().name):
        raise _wrong(name, "needs a name of letters, digits and `_.@-`, other than `token` and `local`")
    if token.env and token.sha256 is None:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", token.env) and token.env not in os.environ:
            raise _wrong(name, "needs the name of an environment variable in `env`, not the token itself")
        if not (value := _from_environment(token.env)):
            raise _wrong(name, f"reads ${token.env}, which is empty or not set")
        if len(value) < _SHORTEST:
            raise _wrong(
                name, f"needs {_SHORTEST} characters or more in ${token.env}: `openssl rand -hex 32`"
            )
        return _digest(value)
    if token.env is None and re.fullmatch(r"[0-9a-fA-F]{64}", token.sha256 or ""):
        return bytes.fromhex(token.sha256 or "")
    raise _wrong(name, "needs either `env`, a variable's name, or `sha256`, 64 hex digits")


def _from_environment(variable: str) -> str:
    value = os.environ.get(variable, "").strip()  # Secrets mounted from files often end in a newline.
    if not re.fullmatch(r"[!-~]*", value):
        mend = f"${variable} cannot be sent in a header. Use printable ASCII with no spaces."
        raise Failure(mend, "invalid_argument")
    return value


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _wrong(name: str, why: str) -> Failure:
    return Failure(f"[access.tokens.{name}] {why}.", "invalid_argument")
