"""Turns the values of numpy and pandas into Python's own, without importing either."""

import math
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_LIBRARIES = ("numpy", "pandas")
# Values of numpy's `dtype.kind`.
_MOMENT, _DURATION, _FLOAT = "M", "m", "f"
_TIMES = (_MOMENT, _DURATION)
_INTEGERS = ("i", "u")
_NEVER_MISSING = ("b", *_INTEGERS)


class NoPlainForm(ValueError):
    """A value that cannot be converted whole. The message is worded to follow its path."""


class Labelled:
    """A Series: its values where a list is declared, and its values by label where a dict is."""

    def __init__(self, labels: list[Any], values: list[Any], is_numbered: bool) -> None:
        self.labels = labels
        self.values = values
        self.is_numbered = is_numbered
        """Whether the labels are only the positions, so that a list loses nothing."""

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def as_dict(self) -> dict[Any, Any]:
        """Return the values by label.

        Raises:
            NoPlainForm: A label occurs twice.
        """
        by_label = dict(zip(self.labels, self.values, strict=True))
        if len(by_label) < len(self.values):
            raise NoPlainForm("is a Series with a label that occurs twice. Return its tolist()")
        return by_label


@lru_cache(maxsize=1024)
def is_array_type(kind: type) -> bool:
    """Whether a class is one of numpy's or pandas', or derives from one."""
    return any(str(base.__module__).partition(".")[0] in _LIBRARIES for base in kind.__mro__)


def from_array_type(value: Any) -> Any:
    """Convert a value whose class passes `is_array_type`. What is missing becomes None.

    A value of no known kind is returned as it is. Raises `NoPlainForm` for one that would lose data.
    """
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.ndarray):
        return _from_array(value)
    if isinstance(value, numpy.generic):
        return _from_scalar(value)
    return _from_pandas(value) if "pandas" in sys.modules else value


def _cell(value: Any) -> Any:
    kind: type = type(value)
    if kind is float:
        return None if math.isnan(value) else value
    if kind is list:
        return list(map(_cell, value))
    return from_array_type(value) if is_array_type(kind) else value


def _from_array(array: Any) -> Any:
    # For these, tolist() gives bare counts of nanoseconds, or tuples without their field names.
    if array.dtype.kind in _TIMES or array.dtype.names:
        if array is sys.modules["numpy"].ma.masked:
            return None
        return list(map(_cell, array)) if array.ndim else _cell(array[()])
    items = array.tolist()
    return items if array.dtype.kind in _NEVER_MISSING else _cell(items)


def _from_scalar(scalar: Any) -> Any:
    if scalar.dtype.names:
        return {name: _cell(scalar[name]) for name in scalar.dtype.names}
    item = scalar.item()
    if scalar.dtype.kind in _TIMES and isinstance(item, int):
        return _from_fine_time(scalar)
    if type(item) is not type(scalar):
        return _cell(item)
    if scalar.dtype.kind == _FLOAT and (float(scalar) == scalar or math.isnan(scalar)):
        return _cell(float(scalar))
    raise NoPlainForm(f"is a {type(scalar).__name__} that a float cannot hold. Return it as text")


def _from_fine_time(scalar: Any) -> Any:
    """Convert a time whose unit `datetime` and `timedelta` lack, such as the nanosecond.

    Raises:
        NoPlainForm: It is a duration that would be rounded.
    """
    is_moment = scalar.dtype.kind == _MOMENT
    counts_seconds = scalar.dtype.name.endswith("s]")  # As in `timedelta64[ns]`, and unlike months or years.
    if is_moment or counts_seconds:
        coarse = scalar.astype(f"{scalar.dtype.kind}8[us]")
        if coarse == scalar and not isinstance(coarse.item(), int):
            return coarse.item()
    if is_moment:
        return str(scalar)
    raise NoPlainForm("is a timedelta64 that a timedelta cannot hold. Return it as a number")


def _from_pandas(value: Any) -> Any:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.Timestamp):
        return value.isoformat() if value.nanosecond else value.to_pydatetime()
    if isinstance(value, pandas.Timedelta):
        return value.isoformat() if value.nanoseconds else value.to_pytimedelta()
    if isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    if isinstance(value, pandas.DataFrame):
        return _rows(value)
    if isinstance(value, pandas.Series):
        labels = _cell(value.index.tolist())
        return Labelled(labels, _cell(value.tolist()), _is_row_numbers(value.index))
    if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return _cell(value.tolist())
    return value


def _rows(frame: Any) -> list[dict[Any, Any]]:
    """One dict for each row. An index that holds data, as after `groupby`, gives the first columns.

    Raises:
        NoPlainForm: Two columns share a name.
    """
    if not _is_row_numbers(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = _cell(frame.columns.tolist())
    if len(set(names)) < len(names):
        raise NoPlainForm("is a DataFrame with two columns of one name. Rename one")
    rows = frame.itertuples(index=False, name=None)
    return [dict(zip(names, map(_cell, row), strict=True)) for row in rows]


def _is_row_numbers(index: Any) -> bool:
    """Whether an index is the one that pandas gives by default. Any other integers may be years or ids."""
    if index.name is not None:
        return False
    is_default = isinstance(index, sys.modules["pandas"].RangeIndex) and (index.start, index.step) == (0, 1)
    return is_default or bool(index.empty)
