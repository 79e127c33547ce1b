"""The error that the caller is told of."""


class Refusal(Exception):
    """Why a request has no answer. `code` is one of the codes of Manydoor's `Failure`."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code
