"""The text of numbers, dates and their like, always written by the standard library's own class."""

import sys
from datetime import date, datetime, time, timedelta, timezone
from types import FunctionType, ModuleType
from typing import Any

from manydoor_profiler._watching.inspecting import built_in_attribute, class_name, fields_of, is_a, lineage

_MAX_INTEGER_BITS = 256
_MAX_DECIMAL_CHARACTERS = 80


def scalar_text(value: Any) -> str | None:
    """Return the text of a value that has no parts and is no string, or None for any other."""
    kind = type(value)
    if value is None or kind is bool or kind is range:
        return repr(value)
    bases = lineage(kind)
    if "enum.Enum" in bases:
        return None
    if is_a(value, int):
        bits = int.bit_length(value)
        return int.__repr__(value) if bits <= _MAX_INTEGER_BITS else f"<int of {bits} bits>"
    if is_a(value, float):
        return float.__repr__(value)
    if is_a(value, complex):
        return complex.__repr__(value)
    if is_a(value, (date, time, timedelta)):
        return _time_text(value)
    if "decimal.Decimal" in bases:
        return f"Decimal('{sys.modules['decimal'].Decimal.__str__(value)[:_MAX_DECIMAL_CHARACTERS]}')"
    if "uuid.UUID" in bases:
        return f"UUID('{sys.modules['uuid'].UUID(int=fields_of(value)['int'])}')"
    if is_a(value, type):
        return f"<class {class_name(value)}>"
    if kind is FunctionType:
        return f"<function {value.__qualname__}>"
    if is_a(value, ModuleType):
        return f"<module {fields_of(value).get('__name__')}>"
    return None


def _time_text(value: Any) -> str:
    if is_a(value, timedelta):
        return f"timedelta({timedelta.__str__(value)})"
    if is_a(value, datetime):
        zone = vars(datetime)["tzinfo"].__get__(value)
        if zone is None or type(zone) is timezone:
            return f"datetime({datetime.isoformat(value)})"
        # Asking any other zone for its offset may run a library's code.
        local = f"{date.isoformat(value)}T{datetime.time(value).isoformat()}"
        return f"datetime({local} {_zone_name(zone)})"
    if is_a(value, date):
        return f"date({date.isoformat(value)})"
    clock = (vars(time)[part].__get__(value) for part in ("hour", "minute", "second"))
    return f"time({':'.join(f'{part:02}' for part in clock)})"


def _zone_name(zone: object) -> str:
    key = built_in_attribute(zone, "key")
    return key if type(key) is str else class_name(type(zone))
