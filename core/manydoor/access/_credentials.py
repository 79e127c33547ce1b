"""The credentials in a network request, which never include a token of Manydoor's own."""

from collections.abc import Callable

from manydoor._model.credentials import credential_header
from manydoor.access._guard import Guard


class RequestCredentials:
    """The `CredentialSource` of one request.

    Args:
        guard: The guard that admitted it.
        header: Gives the value of a header or metadata key by its name in lower case, or None.
        carrier: What this protocol calls a header.
    """

    __slots__ = ("_carrier", "_guard", "_header")

    def __init__(self, guard: Guard, header: Callable[[str], str | None], carrier: str = "header") -> None:
        self._guard = guard
        self._header = header
        self._carrier = carrier

    def get(self, header: str) -> str | None:
        """What the caller sent, unless it is a token that opens one of this server's doors."""
        value = self._sent(header)
        return None if value and self._guard.is_own_token(value) else value

    def how_to_send(self, header: str) -> str:
        """Which header to send."""
        is_own_token = bool(self._sent(header))  # Else `get` would have given it.
        name = (
            header
            if self._guard.takes_keys_in_authorization and not is_own_token
            else credential_header(header)
        )
        advice = f"Send it in the {self._carrier} `{name.lower()}`"
        if name != header or is_own_token:
            return f"{advice}, since Manydoor never passes on its own bearer token."
        return f"{advice}."

    def _sent(self, header: str) -> str | None:
        value = self._header(credential_header(header).lower())
        if value or not self._guard.takes_keys_in_authorization:
            return value
        return self._header(header.lower())
