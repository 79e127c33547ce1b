"""The one error class, and the words that help a caller fix a mistake."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

Code = Literal[
    "failed",
    "invalid_argument",
    "not_found",
    "permission_denied",
    "too_large",
    "timeout",
    "unavailable",
    "internal",
    "cancelled",
]
"""What kind of failure it is. Each door reports it by a status of its own protocol."""

CODES: tuple[Code, ...] = get_args(Code)

# Comparing words takes quadratic time, and the word comes from a caller.
_LONGEST_COMPARED = 200


class Failure(Exception):
    """An error meant for the caller. Its message reaches every door, so say how to fix the call.

        raise Failure(f"No order {order_id}. List them with orders_find.", "not_found")

    Any other exception from a function gives the caller only its class, under the code `internal`.

    Args:
        message: What went wrong. It is redacted before it is sent.
        code: What kind of failure it is. Each door reports it by a status of its own protocol.

    Raises:
        ValueError: `code` is not a `Code`.
    """

    def __init__(self, message: str, code: Code = "failed") -> None:
        if code not in CODES:
            raise ValueError(f"Unknown error code {code!r}; use one of {', '.join(CODES)}.")
        self.message = str(message)
        """What went wrong, for the caller to read."""
        self.code: Code = code
        """What kind of failure it is."""
        super().__init__(self.message)


class Unknown(Failure):
    """No capability answers to the name or URI, as opposed to a tool that says `not_found` itself."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "not_found")


class MustDetach(Failure):
    """The tool runs only as a detached task, and the caller asked to wait for it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "invalid_argument")


class NoOpenForm(Failure):
    """An answer came for a form that a task has not put, or that has its answer already."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "invalid_argument")


class Unanswered(Failure):
    """`ctx.ask` got no answer: nobody can be asked, or the person declined."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "failed")


class Unauthenticated(Failure):
    """The token is missing or wrong. The message never quotes it."""

    def __init__(self, message: str, scopes: Sequence[str] = ()) -> None:
        super().__init__(message, "permission_denied")
        self.scopes = tuple(scopes)
        """What a client should ask the identity provider for."""


class InsufficientScope(Failure):
    """A rule would allow the call if the caller's JWT had more scopes."""

    def __init__(self, message: str, name: str, scopes: Sequence[str], held: Sequence[str] = ()) -> None:
        super().__init__(message, "permission_denied")
        self.name = name
        """The name of what was refused. For a resource too it is the name, since a URI may hold a secret."""
        self.scopes = tuple(scopes)
        """All that the call needs, as a client must ask for them."""
        self.held = tuple(held)
        """The caller's other scopes that rules name, for a client that would otherwise give them up."""


class RateLimited(Failure):
    """The caller is past `calls_per_minute`."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message, "unavailable")
        self.retry_after = retry_after
        """Whole seconds, at least 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" for the nearest known word, or "" when none is near."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    word = word[:_LONGEST_COMPARED].lower()
    with_prefix = [name for name in names if name.endswith(f"_{word}")]  # The plugin's name was left out.
    near = with_prefix or get_close_matches(word, names, 1)
    return f" Did you mean {names[near[0]]}?" if near else ""


def dotted(path: Iterable[object]) -> str:
    """Spell a path into a value as `rows[0].price`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
