"""What every step from a result to JSON shares: the outcome, the error and the plain types."""

from base64 import b64encode
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

SCALARS = frozenset({str, int, float, bool, type(None), date, datetime, time, timedelta, Decimal})
"""The types that pydantic writes as JSON with no help."""


class Dumped(NamedTuple):
    """A result as JSON data."""

    value: Any
    json: str | None
    """None for a string."""
    binary: frozenset[str] = frozenset()
    """The strings in `value` that are the base64 of bytes."""
    emptied: bool = False
    """Whether a NaN became null after validation, so that the type may not allow it."""


class Misfit(Exception):
    """A result that breaks its type, or has no JSON form. The message starts with the path."""


def base64_of(data: bytes | bytearray | memoryview) -> str:
    """Spell bytes as every door does: in the standard alphabet, with padding."""
    return b64encode(data).decode()
