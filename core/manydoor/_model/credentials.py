"""A caller's own secrets: how a function asks for one, and where a door finds it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn, Protocol

from manydoor._model.errors import Failure

_LONGEST_VALUE = 16_384
# A shorter part of a credential, such as the `en` of a cookie, is too likely to be an ordinary word.
_SHORTEST_PART = 8
_TOOL_AUTHORIZATION = "X-Tool-Authorization"
# gRPC allows fewer characters in a key than HTTP does.
_HEADER_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,127}"
_RESERVED_VARIABLE = (
    r"(MANYDOOR|MCP|GRPC|CONTENT)_.*|.*_BIN|HOST|ACCEPT|CONNECTION|TE|TRANSFER_ENCODING"
    r"|TRACEPARENT|TRACESTATE|BAGGAGE|X_TOOL_AUTHORIZATION"
)


class Credential:
    """Marks a parameter that holds a secret of the caller's own, such as their key to another service.

        def issues(key: Annotated[SecretStr, Credential("X-Tracker-Key")]) -> list[Issue]: ...

    It is in no schema, so a model never sees it. It comes from that HTTP header or gRPC metadata key, and on
    the command line and stdio from the variable `X_TRACKER_KEY`. The redactor knows it for that call.

    If the caller sends none, the parameter gets its default, or None if its type allows that. Otherwise the
    call fails with `permission_denied`, and says how to send one.

    Args:
        header: The header's name, in any case.
        secret: False for a value that goes with a secret and may be shown, such as a site or an account's id.
    """

    def __init__(self, header: str, *, secret: bool = True) -> None:
        self.header = header
        """The header's name, in any case."""
        self.secret = secret
        """Whether the value is redacted."""

    def __get_pydantic_json_schema__(self, *_: Any) -> NoReturn:
        """Keep a credential that is inside a model from becoming an ordinary argument.

        Raises:
            TypeError: Always.
        """
        raise TypeError(f"make Credential({self.header!r}) a parameter of the function, not part of a type")


class CredentialSource(Protocol):
    """Where one caller's credentials are. A door puts one into `Channel.credentials`."""

    def get(self, header: str) -> str | None:
        """What the caller sent for a header's name, in any case. None if nothing."""

    def how_to_send(self, header: str) -> str:
        """A sentence that tells the caller how to send it on this door."""


class GivenCredentials:
    """A `CredentialSource` of values that are at hand, by their headers' names."""

    def __init__(self, values: Mapping[str, str], advice: Mapping[str, str] | None = None) -> None:
        self.values = dict(values)
        """The value of each header."""
        self.advice = dict(advice or {})
        """What `how_to_send` says of each header, if they came through a door."""

    def get(self, header: str) -> str | None:
        """The value that was given for a header's name, in any case."""
        wanted = header.lower()
        return next((value for name, value in self.values.items() if name.lower() == wanted), None)

    def how_to_send(self, header: str) -> str:
        """How to give it."""
        return self.advice.get(header) or f'From Python, pass `credentials={{"{header}": …}}`.'


class EnvironmentCredentials:
    """A `CredentialSource` of this process's variables. Only for a caller who started the process."""

    def get(self, header: str) -> str | None:
        """The value of the header's variable."""
        return os.environ.get(credential_variable(header))

    def how_to_send(self, header: str) -> str:
        """Which variable to set."""
        return f"Set the variable {credential_variable(header)} in the environment that starts manydoor."


def credential_variable(header: str) -> str:
    """The environment variable that stands for a header: `X_TRACKER_KEY` for `X-Tracker-Key`."""
    return re.sub(r"[^A-Z0-9]", "_", header.upper())


def credential_header(header: str) -> str:
    """The header that carries a credential beside a bearer token. It differs only for `Authorization`."""
    return _TOOL_AUTHORIZATION if header.lower() == "authorization" else header


def fault_in_header(header: object) -> str | None:
    """Why a credential cannot have this name, as a clause. None if it can."""
    if not (isinstance(header, str) and re.fullmatch(_HEADER_NAME, header)):
        return f"name the credential {header!r} like a header, such as X-Api-Key"
    if re.fullmatch(_RESERVED_VARIABLE, credential_variable(header)):
        return f"the header {header} has another job, so rename the credential"
    return None


def checked_credential(header: str, value: str | None) -> str:
    """A value without the space round it, which is empty if none was sent.

    Raises:
        Failure: No header could hold it. The message never quotes it.
    """
    value = (value or "").strip()  # Secrets from files often end in a newline.
    if len(value) > _LONGEST_VALUE or not (value.isascii() and value.isprintable()):
        raise Failure(
            f"The credential {header} must be one line of ASCII, of at most {_LONGEST_VALUE} characters.",
            "invalid_argument",
        )
    return value


def secrets_in_credentials(values: Iterable[str]) -> set[str]:
    """What a redactor must know to hide these values: each whole, in parts, and as a URL spells those."""
    from urllib.parse import quote

    secrets = {secret for value in values for secret in _secrets_in(value)}
    # An HTTP client's error quotes the URL, with any key in its query.
    return secrets | {quote(secret, safe) for secret in secrets for safe in ("", "/")}


def _secrets_in(value: str) -> Iterator[str]:
    """A header's value, and the parts that a function or another service may quote alone."""
    from base64 import b64decode

    yield value
    scheme, _, token = value.partition(" ")
    if token and scheme.isalpha():
        yield token
    parts = [token, *(cookie.partition("=")[2].strip('" ') for cookie in value.split(";"))]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = b64decode(token).decode()
            user, _, password = login.partition(":")
            parts.append(login)
            yield password or user  # Some services take a key as the user, with no password.
    yield from (part for part in parts if len(part) >= _SHORTEST_PART)
