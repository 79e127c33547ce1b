"""Static bearer tokens: the shared one, and the named ones of `[access.tokens]`."""

import hashlib
import hmac
import logging
import os
import re
import secrets
import tempfile
from pathlib import Path

from manydoor._model.channel import LOCAL, Caller
from manydoor._model.config import Token
from manydoor._model.errors import Failure
from manydoor._model.host import Host

SHARED = Caller("token")
"""The caller who shows the shared token."""

_SHORTEST_TOKEN = 8  # A token is redacted wherever it turns up, so a shorter one would spoil results.
_TOKEN_NAME = re.compile(r"[\w.@-]+")
_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_SHA256_HEX = re.compile(r"[0-9a-fA-F]{64}")
_VISIBLE_ASCII = re.compile(r"[!-~]*")


def make_token() -> str:
    """A new random token."""
    return secrets.token_urlsafe(32)


class Tokens:
    """The tokens that a guard accepts.

    Args:
        app: Whose config names the tokens.
        default: The shared token, unless MANYDOOR_TOKEN is set. With neither, it is a random one.

    Raises:
        Failure: A token is wrongly declared, or two are the same.
    """

    def __init__(self, app: Host, default: str | None) -> None:
        self._app = app
        operators_token = _from_environment("MANYDOOR_TOKEN")
        self._shared = operators_token or default or make_token()
        self._operator_knows_token = bool(operators_token)
        self._callers = {_digest(self._shared): SHARED}
        named = app.config.access.tokens
        for name, token in named.items():
            self._add(name, token)
        # A digest in the config is no secret, so only values from the environment count.
        named_values = " ".join(sorted(_from_environment(token.env) for token in named.values() if token.env))
        material = os.environ.get("MANYDOOR_SECRET") or operators_token or named_values or self._shared
        self.secret = hmac.digest(os.fsencode(material), b"manydoor request state", "sha256")

    def caller(self, token: str) -> Caller | None:
        """Whose token this is, if anyone's. It takes the same time whichever matches, and however nearly."""
        digest = _digest(token)
        found = None
        for known, caller in self._callers.items():
            if hmac.compare_digest(known, digest):
                found = caller
        return found

    def publish(self) -> None:
        """Write the shared token to a private file, unless the operator has it already. Raises `OSError`."""
        if self._operator_knows_token:
            return
        descriptor, file = tempfile.mkstemp(prefix="manydoor-", suffix=".token")

        async def remove() -> None:
            Path(file).unlink(missing_ok=True)

        self._app.on_close(remove)
        with open(descriptor, "w") as stream:
            stream.write(self._shared)
        self._operator_knows_token = True
        logging.getLogger("manydoor").info("the token is in %s", file)

    def _add(self, name: str, token: Token) -> None:
        if not _TOKEN_NAME.fullmatch(name) or name in (SHARED.name, LOCAL.name):
            raise _wrong(name, "needs a name of letters, digits and `_.@-`, other than `token` and `local`")
        digest = _digest_of_named(name, token)
        if other := self._callers.get(digest):
            other_name = "MANYDOOR_TOKEN" if other is SHARED else other.name
            raise _wrong(name, f"has the same value as {other_name}. Give each its own")
        allow = None if token.allow is None else tuple(token.allow)
        self._callers[digest] = Caller(name, allow, tuple(token.scopes or ()))


def _digest_of_named(name: str, token: Token) -> bytes:
    if token.env and token.sha256 is None:
        return _digest(_value_of_named(name, token.env))
    if token.env is None and token.sha256 and _SHA256_HEX.fullmatch(token.sha256):
        return bytes.fromhex(token.sha256)
    raise _wrong(name, "needs either `env`, a variable's name, or `sha256`, 64 hex digits")


def _value_of_named(name: str, variable: str) -> str:
    # Checked first, since the other messages quote `variable`, and a token may have been pasted there.
    if not _VARIABLE_NAME.fullmatch(variable) and variable not in os.environ:
        raise _wrong(name, "needs the name of an environment variable in `env`, not the token itself")
    value = _from_environment(variable)
    if not value:
        raise _wrong(name, f"reads ${variable}, which is empty or not set")
    if len(value) < _SHORTEST_TOKEN:
        problem = f"needs {_SHORTEST_TOKEN} characters or more in ${variable}: `openssl rand -hex 32`"
        raise _wrong(name, problem)
    return value


def _from_environment(variable: str) -> str:
    value = os.environ.get(variable, "").strip()  # Secrets mounted from files often end in a newline.
    if not _VISIBLE_ASCII.fullmatch(value):
        message = f"${variable} cannot be sent in a header. Use printable ASCII with no spaces."
        raise Failure(message, "invalid_argument")
    return value


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _wrong(name: str, problem: str) -> Failure:
    return Failure(f"[access.tokens.{name}] {problem}.", "invalid_argument")
