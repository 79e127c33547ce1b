"""Lets pydantic convert a value to its declared type only where that loses nothing.

Its lax mode takes `20260101` for a day in 1970 and `"007"` for 7. Its strict mode refuses a dict for a
dataclass and ISO text for a date. The checks here stand between the two.
"""

import re
from collections.abc import Callable, Mapping, Sized
from datetime import datetime
from decimal import Decimal
from functools import partial
from numbers import Number
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticCustomError, core_schema

from manydoor._model.errors import dotted
from manydoor._schema.core_schemas import (
    CHOICE_LABEL,
    DICTS,
    SETS,
    SHORTCUT_LABEL,
    Node,
    key_type,
    label_choices,
    may_merge_keys,
    place_of,
)
from manydoor._schema.frames import Labelled, NoPlainForm

_JSON_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?"
_ANY_NUMBER = r"\s*[+-]?[0-9]*\.?[0-9]*([eE][+-]?[0-9]+)?\s*"
_FINER_THAN_MICROSECONDS = r"[.,][0-9]{6}0*[1-9]"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9:]{5,8}(\.[0-9]{1,6})?(Z|[+-][0-9:]{5})?"
_NONZERO_OFFSET = r":.*[+-][0:]*[1-9]"
_EXACT_WHOLES = 2**53  # A float holds every whole number up to this one.
_SMALL_INT = core_schema.int_schema(strict=True, ge=-_EXACT_WHOLES, le=_EXACT_WHOLES)
# For each declared type, the other forms from which pydantic converts to it without loss.
_SAFE_FORMS: dict[str, list[Any]] = {
    "float": [core_schema.is_instance_schema(float), _SMALL_INT],
    "bool": [_SMALL_INT],
    "enum": [_SMALL_INT],
    "decimal": [_SMALL_INT, core_schema.is_instance_schema(float)],
    "date": [core_schema.str_schema(strict=True, pattern=f"^{_DAY}$")],
    "datetime": [core_schema.str_schema(strict=True, pattern=f"^{_DAY}[T ]{_CLOCK}$")],
}


def float_holds(number: int | Decimal | str) -> bool:
    """Whether a float is `number`, or is written with the same digits."""
    if type(number) is int and abs(number) <= _EXACT_WHOLES:
        return True
    exact = Decimal(number)
    nearest = float(exact)
    return exact == Decimal(repr(nearest)) or exact == Decimal(nearest)


def lossless_result(node: Node, config: Node) -> Any:
    """A change for `rewrite_core`, which makes a result's validator refuse what it would alter."""
    kind = node["type"]
    if kind in _LOSES_NOTHING:
        return _exact_or_checked(node, _LOSES_NOTHING[kind])
    if kind == "enum" and node.get("sub_type") == "int":
        return _exact_or_checked(node, _fits_number)
    if kind in SETS:
        return core_schema.no_info_wrap_validator_function(_keep_every_member, node)
    if kind in DICTS and key_type(node) == "str" and not may_merge_keys(node, config):
        return node | {"keys_schema": _exact_or_checked(node["keys_schema"], _is_text_key)}
    if kind == "union":
        return _exact_scalars_first(label_choices(node))
    return keeping_keys(label_choices(node), config)


def lossless_result_with_series(node: Node, config: Node) -> Any:
    """As `lossless_result`, and lets a Series stand for a dict or a model."""
    checked = lossless_result(node, config)
    if node["type"] in (*DICTS, "model", "typed-dict", "dataclass") and not node.get("root_model"):
        return core_schema.no_info_before_validator_function(_series_as_dict, checked)
    return checked


def keeping_keys(node: Node, config: Node) -> Any:
    """A change for `rewrite_core`, which refuses a dict whose keys would merge."""
    if may_merge_keys(node, config):
        return core_schema.no_info_wrap_validator_function(_keep_every_key, node)
    return node


def keep_distinct_members(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Validate a set argument, in which a member may be repeated.

    Raises:
        PydanticCustomError: Two different members, such as 1 and true, would become one.
    """
    members = validate(value)
    has_shrunk = isinstance(value, list) and len(members) < len(value)
    # Members are told apart by `repr`, since 1 equals True.
    if has_shrunk and len(members) < len({repr(member) for member in value}):
        raise PydanticCustomError("members_merge", "Two different members would become one")
    return members


def first_problem(error: ValidationError) -> str:
    """Word the first fault of a result, with its path and without its value."""
    problems = error.errors(include_url=False)
    problem = next((found for found in problems if SHORTCUT_LABEL not in found["loc"]), problems[0])
    place = dotted(("result", *place_of(problem["loc"])))
    if problem["input"] is None:
        return f"{place} is nan or None, which its type does not allow"
    return f"{place}: {problem['msg']}"


def _exact_or_checked(node: Node, loses_nothing: Callable[[Any], bool]) -> Any:
    """A value of the very type, or in a form that is known to be safe, passes without a call to Python."""
    kind = node["type"]
    choices: list[Any] = []
    if kind != "float":  # Even when strict, a float takes any integer or Decimal.
        choices.append((node | {"strict": True}, SHORTCUT_LABEL))
    choices += [
        (core_schema.chain_schema([form, node]), SHORTCUT_LABEL) for form in _SAFE_FORMS.get(kind, ())
    ]
    checked = core_schema.no_info_before_validator_function(partial(_check, loses_nothing, kind), node)
    return core_schema.union_schema([*choices, (checked, CHOICE_LABEL)], mode="left_to_right")


def _exact_scalars_first(union: Node) -> Any:
    """In `int | str`, spare each string the Python check of whether it could be read as an integer."""
    exact = [_exact_form(choice) for choice, _ in union["choices"]]
    if None in exact or "ref" in union or union.get("mode") == "left_to_right":
        return union
    shortcuts: list[Any] = [(form, SHORTCUT_LABEL) for form in exact]
    return core_schema.union_schema([*shortcuts, (union, CHOICE_LABEL)], mode="left_to_right")


def _exact_form(choice: Node) -> Node | None:
    """What takes only values of a scalar choice's very type. None if the choice is of another kind."""
    if choice["type"] == "str":
        return choice | {"strict": True}
    if choice["type"] != "union":
        return None
    # `_exact_or_checked` has made it a union, with the exact form first and the checked one last.
    (exact, label), (checked, _) = choice["choices"][0], choice["choices"][-1]
    is_scalar = label == SHORTCUT_LABEL and checked.get("schema", {}).get("type") in ("int", "float", "bool")
    return exact if is_scalar else None


def _check(loses_nothing: Callable[[Any], bool], declared: str, value: Any) -> Any:
    if loses_nothing(value):
        return value
    names = {"given": type(value).__name__, "declared": declared}
    raise PydanticCustomError("lossy", "This {given} cannot be read as {declared} without changing it", names)


def _as_text(value: Any) -> str | None:
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else None


def _fits_number(value: Any) -> bool:
    """Pydantic itself refuses a fraction for an int. Text must be a number as JSON spells it."""
    text = _as_text(value)
    return text is None or re.fullmatch(_JSON_NUMBER, text) is not None


def _fits_float(value: Any) -> bool:
    if isinstance(value, int):
        return float_holds(value)
    if isinstance(value, Decimal):
        return not value.is_finite() or float_holds(value)
    if (text := _as_text(value)) is not None:
        return _fits_number(text) and float_holds(text)
    if isinstance(value, float) or not isinstance(value, Number):
        return True
    return value == float(value)  # type: ignore[arg-type]


def _fits_bool(value: Any) -> bool:
    text = _as_text(value)
    return text is None or text.lower() in ("true", "false", "0", "1")


def _fits_time(value: Any) -> bool:
    """A number says neither its unit nor what it counts from."""
    if (text := _as_text(value)) is not None:
        return not (re.fullmatch(_ANY_NUMBER, text) or re.search(_FINER_THAN_MICROSECONDS, text))
    return not isinstance(value, Number)


def _fits_date(value: Any) -> bool:
    """Pydantic takes any midnight for a date, and would drop its zone."""
    if isinstance(value, datetime):
        return not value.utcoffset()
    has_offset = isinstance(value, str) and re.search(_NONZERO_OFFSET, value) is not None
    return _fits_time(value) and not has_offset


def _is_text_key(key: Any) -> bool:
    return not isinstance(key, bytes)


_LOSES_NOTHING: dict[str, Callable[[Any], bool]] = {
    "int": _fits_number,
    "decimal": _fits_number,
    "float": _fits_float,
    "bool": _fits_bool,
    "date": _fits_date,
    "datetime": _fits_time,
    "time": _fits_time,
    "timedelta": _fits_time,
}


def _keep_every_key(value: Any, validate: Callable[[Any], Any]) -> Any:
    validated = validate(value)
    if isinstance(value, Mapping) and len(validated) < len(value):
        raise PydanticCustomError("keys_merge", "Two keys would become one")
    return validated


def _keep_every_member(value: Any, validate: Callable[[Any], Any]) -> Any:
    members = validate(value)
    if isinstance(value, Sized) and len(members) < len(value):
        raise PydanticCustomError("members_merge", "Two members would become one in a set")
    return members


def _series_as_dict(value: Any) -> Any:
    try:
        return value.as_dict() if isinstance(value, Labelled) else value
    except NoPlainForm as problem:
        raise PydanticCustomError("labels_merge", "It {problem}", {"problem": str(problem)}) from None
