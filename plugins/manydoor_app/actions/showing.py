"""Turns any value into JSON data of bounded size."""

import dataclasses
import math
import string
from collections import deque
from collections.abc import Iterable, Mapping, MappingView, Set, Sized
from itertools import islice
from types import GeneratorType
from typing import Any

from ..describing.objects import is_a
from .columns import Suspects

_ROOM = 7000
_MAX_NESTED_TEXT = 500
_MAX_ROWS = 20
_MAX_DEPTH = 8
_SHORTEST_CUT = 20
_IN_SECRETS = string.ascii_letters + string.digits + "!#$%&()*+-./:=?@^_~"
_AS_TEXT = (
    "datetime.date",
    "datetime.time",
    "datetime.timedelta",
    "decimal.Decimal",
    "django.db.models.fields.files.FieldFile",
    "django.db.models.sql.Query",
    "django.utils.functional.Promise",
    "pathlib.PurePath",
    "sqlalchemy.sql.ClauseElement",
    "uuid.UUID",
)
_LAZY_ROWS = (
    "django.db.models.query.RawQuerySet",
    "sqlalchemy.engine.MappingResult",
    "sqlalchemy.engine.Result",
    "sqlalchemy.engine.ScalarResult",
    "sqlalchemy.orm.Query",
)
_COLLECTIONS = (list, tuple, deque, Set, MappingView, GeneratorType, map, filter, zip, enumerate)


def cut(text: str, size: int) -> str:
    """Shorten a text, and say so. The cut is between words, since the redactor would miss half a secret."""
    if len(text) > size:
        kept = text[:size].rstrip(_IN_SECRETS) or text[:_SHORTEST_CUT]
        text = f"{kept}… ({len(text):,} characters)"
    return text.encode(errors="backslashreplace").decode()


class Display:
    """Shows one value, in about 7 kB. It notes the fields that could be credentials."""

    def __init__(self, suspects: Suspects) -> None:
        self._suspects = suspects
        self._room = _ROOM

    def show(self, value: Any, depth: int = 0) -> Any:
        """Return a value as JSON data. Lazy rows are fetched, and whatever that raises passes on."""
        if value is None or type(value) is bool or _fits_json(value):
            self._room -= len(repr(value)) + 2
            return value
        if isinstance(value, str) or any(is_a(value, name) for name in _AS_TEXT):
            return self._text(str(value), depth)
        if depth >= _MAX_DEPTH:
            return self._text(f"<{type(value).__name__}>", depth)
        if is_a(value, "django.db.models.QuerySet"):
            return self._items(iter(value[: _MAX_ROWS + 1]), depth, _MAX_ROWS)
        if is_a(value, "sqlalchemy.engine.CursorResult") and not value.returns_rows:
            return {"rowcount": value.rowcount}
        if any(is_a(value, name) for name in _LAZY_ROWS):
            return self._items(iter(value), depth, _MAX_ROWS)
        if (fields := _fields(value)) is not None:
            return self._table(fields, depth)
        if isinstance(value, _COLLECTIONS):
            return self._items(value, depth, _ROOM)  # type: ignore[arg-type]
        return self._text(_repr(bytes(value) if isinstance(value, memoryview) else value), depth)

    def _text(self, text: str, depth: int) -> str:
        shown = cut(text, _MAX_NESTED_TEXT if depth else _ROOM)
        if shown != text:
            self._suspects.note_cut(text, shown)
        self._room -= len(shown.encode()) + 4
        return shown

    def _items(self, items: Iterable[Any], depth: int, most: int) -> list[Any]:
        shown: list[Any] = []
        self._room -= 4
        for item in islice(items, most + 1):
            if self._room <= 0 or len(shown) == most:
                how_many = f"{len(items) - len(shown):,} more" if isinstance(items, Sized) else "and more"
                return [*shown, f"… {how_many}"]
            shown.append(self.show(item, depth + 1))
        return shown

    def _table(self, fields: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        shown: dict[str, Any] = {}
        self._room -= 4
        for position, (key, value) in enumerate(fields.items()):
            if self._room <= 0:
                return {**shown, "…": f"{len(fields) - position:,} more"}
            name = self._text(key if isinstance(key, str) else _repr(key), depth + 1)
            if name in shown:  # As with the keys 1 and "1".
                name += f" #{position + 1}"
            if self._suspects.is_suspect("", name):
                self._suspects.note("", name, value)
            shown[name] = self.show(value, depth + 1)
        return shown


def _fits_json(value: object) -> bool:
    return (type(value) is int and abs(value) < 2**63) or (type(value) is float and math.isfinite(value))


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """Return the named parts of a mapping, row, model instance or record; None for any other value."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if is_a(value, "sqlalchemy.engine.Row") or (isinstance(value, tuple) and hasattr(value, "_asdict")):
        fields = value._asdict()
        return fields if len(fields) == len(value) else None  # Two columns may have one name.
    if is_a(value, "django.db.models.Model"):
        fields = _public(vars(value))  # With annotations, and without deferred fields.
    elif hasattr(type(value), "_sa_class_manager"):
        fields = _loaded_columns(value)
    elif is_a(value, "pydantic.main.BaseModel"):
        fields = dict(value)
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    else:
        return None
    return {"_type": type(value).__name__, **fields}


def _public(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if not name.startswith("_")}


def _loaded_columns(instance: Any) -> dict[str, Any]:
    state = instance._sa_instance_state
    # A commit expires every column. Only a sync session can load them again from here.
    can_load = state.persistent and not state.async_session
    columns = {}
    for name in (column.key for column in state.mapper.column_attrs):
        if name in state.dict:
            columns[name] = state.dict[name]
        elif name in state.expired_attributes:
            columns[name] = getattr(instance, name) if can_load else "<expired>"
    return columns


def _repr(value: object) -> str:
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"
