"""Refuses the numbers in a request that would lose digits, or are not finite."""

import math
from typing import Any

from manydoor._model.errors import dotted
from manydoor._model.limits import Rounded
from manydoor._model.spec import Schema
from manydoor._schema.fitting import DECIMAL, Mismatch, Path

# A float holds every whole number up to this one, and any number of this many digits.
EXACT_WHOLES = 2**53
_EXACT_DIGITS = 15


def has_plain_floats(items: list[Any]) -> bool:
    """Whether each float among `items` is finite, and has the digits that were sent."""
    kinds = set(map(type, items))
    if Rounded in kinds:
        return False
    return float not in kinds or all(math.isfinite(item) for item in items if type(item) is float)


def finite_float(number: float, path: Path) -> float:
    """Return a plain float.

    Raises:
        Mismatch: It is not finite.
    """
    if not math.isfinite(number):
        raise Mismatch(f"{dotted(path)} must be a finite number. Send one that is too large as text.")
    return float(number)


def fit_float(number: float, shapes: list[Schema], path: Path) -> float:
    """Return a plain float.

    Raises:
        Mismatch: It is not finite, or its type is exact and its digits may not be those that were sent.
    """
    finite = finite_float(number, path)
    takes_decimal = False
    for shape in shapes:
        if DECIMAL in shape:
            takes_decimal = True
        elif shape.get("type") != "integer":
            return finite
    is_exact = type(number) is not Rounded and abs(number) < EXACT_WHOLES
    # The caller's own JSON library may have rounded a longer one already.
    is_short = float(f"{number:.{_EXACT_DIGITS}g}") == number
    if takes_decimal and not (is_exact and is_short):
        raise Mismatch(f"{dotted(path)} would lose digits as a JSON number. Send it as text, in quotes.")
    if not is_exact:
        raise Mismatch(f"{dotted(path)} would lose digits. Write it with no point or exponent.")
    return finite


def check_large_integer(number: int, shapes: list[Schema], path: Path) -> None:
    """Check an integer that a float may not hold.

    Raises:
        Mismatch: Only a float is allowed, and it would lose digits.
    """
    from manydoor._schema.lossless import float_holds

    only_floats = all(shape.get("type") == "number" and DECIMAL not in shape for shape in shapes)
    if only_floats and not float_holds(number):
        raise Mismatch(f"{dotted(path)} would lose digits as a float. Round it, or write it with a point.")
