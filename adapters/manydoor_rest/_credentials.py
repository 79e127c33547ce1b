"""The credentials of a request, with advice that suits whoever sent it."""

from manydoor.doors import CredentialSource, credential_variable


class OwnClientsCredentials:
    """Those of a request from `--connect` or `manydoor.connect`, whose user sets no headers."""

    def __init__(self, sent: CredentialSource) -> None:
        self.get = sent.get

    def how_to_send(self, header: str) -> str:
        """How to give it to either client."""
        variable = credential_variable(header)
        listing = "" if variable.startswith("X_") else f", and list {header} in MANYDOOR_CREDENTIALS"
        return (
            f"With --connect, set the variable {variable}{listing}. "
            f'In Python, pass `credentials={{"{header}": …}}` to `connect`.'
        )
