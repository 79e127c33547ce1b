"""The limits on the size of a request or a result, on its nesting, and on its number of containers."""

from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

from manydoor._model.config import Limits
from manydoor._model.errors import Failure
from manydoor._model.weight import PIECE_BYTES, has_neighbours, levels

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789.E", b"0000000000e")
# A float keeps any 15 digits. It may round 16 digits and a point, or a number with a tiny exponent.
_LONG_NUMBER = b"0" * 17
_TINY_NUMBER = b"0e-000"

MOST_DIGITS = 4300
"""The longest integer that Python and pydantic read from JSON. The time to read one grows quadratically."""
LONG_INTEGER = f"an integer of over {MOST_DIGITS} digits, which JSON parsers refuse"


def too_large(what: str, limits: Limits) -> Failure:
    """The refusal of a "request" or "result" past the size limit, worded alike on every door."""
    return Failure(
        f"The {what} is over the limit of {limits.message_bytes} bytes. "
        "Work in smaller parts, or raise limits.message_bytes.",
        "too_large",
    )


def too_deep(what: str, limits: Limits) -> Failure:
    """The refusal of a "request" or "result" past the nesting limit."""
    return Failure(
        f"The {what} nests deeper than {limits.depth} levels. Flatten it, or raise limits.depth.", "too_large"
    )


def check_depth(value: Any, what: str, limits: Limits, *, is_json: bool = False) -> None:
    """Check how deep the dicts and lists of a "request" or "result" nest.

    It is faster with `is_json`, for a value that is known to hold only JSON's types.

    Raises:
        Failure: With `too_large`, if they pass the limit.
    """
    for piece, depth in levels(value, is_json=is_json):
        if depth == limits.depth and any(isinstance(item, (dict, list)) for item in piece):
            raise too_deep(what, limits)


class Tally:
    """Counts the lists and objects of one request. Each takes up to 50 times the memory of its text."""

    def __init__(self, limits: Limits) -> None:
        self._most = limits.containers
        self._count = 0.0

    def add(self, count: float) -> None:
        """Count some more.

        Raises:
            Failure: With `too_large`, once the total is past `limits.containers`.
        """
        self._count += count
        if self._count > self._most:
            raise Failure(
                f"The request holds over {self._most} lists and objects, where a model counts as two or "
                "more. Work in smaller parts, or raise limits.containers.",
                "too_large",
            )

    def add_json(self, text: str | bytes) -> None:
        """Count those in JSON text, before it is parsed. Fails as `add` does."""
        from manydoor._model.json_pieces import count_containers

        self.add(count_containers(_as_bytes(text)))


class Rounded(float):
    """A number that was written with more digits than a float keeps, so that an exact type can refuse it."""

    __slots__ = ("literal",)
    literal: str
    """The number as it was written, for a client that passes it on to a server."""

    @classmethod
    def if_rounded(cls, literal: str) -> float:
        """Read a number's text as a plain float, or as one of these if that lost digits."""
        number = float(literal)
        if repr(number) == literal:
            return number
        from decimal import Decimal, InvalidOperation

        with suppress(InvalidOperation):
            if Decimal(literal) == Decimal(repr(number)):
                return number
        rounded = cls(number)
        rounded.literal = literal
        return rounded


def load_json(raw: bytes) -> Any:
    """Parse JSON, and mark the numbers that lose digits as `Rounded`. Raises `ValueError`."""
    if len(raw) > PIECE_BYTES and has_neighbours.get():
        from manydoor._model.json_pieces import parse_in_pieces

        return parse_in_pieces(raw, _load_whole)
    return _load_whole(raw)


def load_plain_json(raw: bytes) -> Any:
    """Parse JSON in one call, with every fraction as a float. Raises `ValueError`."""
    import pydantic_core

    # A cached string outlives its message, and keeps the memory round it from going back to the system.
    return pydantic_core.from_json(raw, allow_inf_nan=False, cache_strings="keys")


def _load_whole(raw: bytes) -> Any:
    value = load_plain_json(raw)
    is_mostly_text = len(raw) > 2 * PIECE_BYTES  # Only a long string keeps a piece from being cut.
    if is_mostly_text and not any(float in map(type, piece) for piece, _ in levels(value, is_json=True)):
        return value
    # Only the slower parser shows each number's text, so it runs only where one may be rounded.
    masked = raw.translate(_DIGITS_AS_ZERO)
    if _LONG_NUMBER in masked or _TINY_NUMBER in masked:
        import json

        return json.loads(raw, parse_float=Rounded.if_rounded)
    return value


def parse_json(text: str | bytes, limits: Limits) -> Any:
    """Parse a request's JSON text, marking numbers that lose digits so that an exact type can refuse them.

    Raises:
        Failure: With `invalid_argument` if it is malformed, and `too_large` if it is past a limit.
    """
    raw = _as_bytes(text)
    if len(raw) > limits.message_bytes:
        raise too_large("request", limits)
    if len(raw) > limits.containers and _count_brackets(raw) > limits.containers:
        Tally(limits).add_json(raw)  # The brackets may be inside strings.
    try:
        return load_json(raw.removeprefix(BOM_UTF8))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep("request", limits) from None
        if "number out of range" in str(error):
            raise Failure(f"The request holds {LONG_INTEGER}. Send it as text.", "invalid_argument") from None
        raise Failure(f"The request is not valid JSON: {error}.", "invalid_argument") from None


def _count_brackets(raw: bytes) -> int:
    return sum(raw.count(bracket) for bracket in b"[{" if bracket in raw)  # `in` is much the faster.


def _as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
