"""`--connect`: the server that stands in for the project."""

import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import manydoor
from manydoor import Failure, hosting
from manydoor.doors import EnvironmentCredentials, credential_variable

if TYPE_CHECKING:
    from asyncio import Event
    from ssl import SSLContext

    from manydoor.http import RemoteGateway

T = TypeVar("T")

_OFFERED = "X_"


class _OfferedVariables(EnvironmentCredentials):
    """The server names its credentials, so it could otherwise ask for any variable, such as GITHUB_TOKEN."""

    def get(self, header: str) -> str | None:
        """The header's variable, if its name starts with `X_`."""
        return super().get(header) if credential_variable(header).startswith(_OFFERED) else None


class Server:
    """The client of one command, and its gateway.

    Raises:
        Failure: The URL, the token or the client certificate cannot be used.
    """

    def __init__(self, url: str, *, allow_http: bool) -> None:
        listed = os.environ.get("MANYDOOR_CREDENTIALS", "").replace(",", " ").split()
        credentials = {header: EnvironmentCredentials().get(header) or "" for header in listed}
        self.client = manydoor.connect(url, allow_http=allow_http, tls=_client_tls(), credentials=credentials)
        has_any = any(name.startswith(_OFFERED) for name in os.environ)
        self.credentials = _OfferedVariables() if has_any else None
        """What the server may have without being listed. With none, a call need not ask what it takes."""
        self._gateways = {yes: self.client.gateway(approve_all=yes) for yes in (False, True)}

    def gateway(self, *, approve_all: bool) -> "RemoteGateway":
        """The same one each time for the same `approve_all`, so that a time limit set on it holds."""
        return self._gateways[approve_all]

    def run(self, main: Callable[["Event"], Awaitable[T]]) -> T:
        """Run `main`, and raise what it raises. Ctrl-C disconnects, which cancels the call on the server."""
        import asyncio

        async def run_main() -> T:
            return await main(asyncio.Event())

        hosting.configure_logging()  # For the log lines of the server's tools.
        return asyncio.run(run_main())


def _client_tls() -> "SSLContext | None":
    """A context that shows the certificate in the file MANYDOOR_CLIENT_CERT, if that is set.

    Raises:
        Failure: The file does not hold a certificate and its key.
    """
    file = os.environ.get("MANYDOOR_CLIENT_CERT")
    if not file:
        return None
    import ssl

    context = ssl.create_default_context()
    try:
        context.load_cert_chain(file)
    except OSError as error:
        message = (
            f"MANYDOOR_CLIENT_CERT must name a PEM file with a certificate and its key: {error.strerror}."
        )
        raise Failure(message, "invalid_argument") from None
    return context
