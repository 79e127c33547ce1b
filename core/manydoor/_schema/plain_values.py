"""Finds what in a result is not plain Python data, and makes it so before it is validated.

`survey` looks at thousands of values at a time, at the speed of C. Only if it finds something
does `Simplifier` visit the items one by one.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from enum import Enum
from itertools import chain, compress, repeat
from operator import attrgetter, is_
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from manydoor._model.config import Limits
from manydoor._model.errors import dotted
from manydoor._model.gathering import gather
from manydoor._model.limits import too_deep
from manydoor._model.rendering import encodable
from manydoor._model.weight import PIECE_ITEMS, pieces
from manydoor._schema.dumped import SCALARS, Misfit, base64_of
from manydoor._schema.frames import Labelled, NoPlainForm, from_array_type, is_array_type

Path = tuple[Any, ...]

COLLECTIONS = (list, tuple, set, frozenset, deque)
_FEW_ITEMS = 100
_KEYS_AT_ONCE = 10 * PIECE_ITEMS
_TEXT = frozenset({str})


class Survey(NamedTuple):
    """What a value holds, leaving out the insides of pydantic models."""

    is_simple: bool
    """Whether `Simplifier` would find nothing to do, lone surrogates aside."""
    other_types: Collection[type]
    """The types that are neither containers nor in `SCALARS`."""


_PLAIN = Survey(is_simple=True, other_types=())


def survey(value: Any, limits: Limits) -> Survey:
    """Look through dicts, collections and dataclasses for what needs care."""
    if _is_small_and_plain(value):
        return _PLAIN
    other_types: set[type] = set()
    levels = [pieces([value])]
    while levels:
        piece = next(levels[-1], None)
        if piece is None:
            levels.pop()
            continue
        holders: list[Any] = []
        is_too_deep = len(levels) > limits.depth + 1  # A value that holds itself has no last level.
        if is_too_deep or not _survey_piece(piece, holders, other_types):
            return Survey(False, other_types)
        if holders:
            levels.append(pieces(chain.from_iterable(holders)))
    return Survey(True, other_types)


def _survey_piece(piece: list[Any], holders: list[Any], other_types: set[type]) -> bool:
    types = list(map(type, piece))
    kinds = set(types)
    for kind in kinds:
        if kind in SCALARS and kind is not float:
            continue
        is_of_kind = map(is_, types, repeat(kind))
        members = piece if len(kinds) == 1 else compress(piece, is_of_kind)
        if not _survey_members(kind, members, holders, other_types):
            return False
    return True


def _is_small_and_plain(value: Any) -> bool:
    """Most results are a few plain items, and for those a loop is quicker than a pass for each level."""
    pending = [value]
    for item in pending:
        kind = type(item)
        if kind in SCALARS:
            if kind is float and math.isnan(item):
                return False
        elif kind not in (list, dict) or len(item) + len(pending) > _FEW_ITEMS:
            return False
        elif kind is list:
            pending += item
        elif _TEXT.issuperset(map(type, item)):
            pending += item.values()
        else:
            return False
    return True


def _survey_members(kind: Any, members: Iterable[Any], holders: list[Any], other_types: set[type]) -> bool:
    """Whether values of one type are simple. Adds to `holders` the collections of what they hold."""
    if kind is float:
        return not math.isnan(sum(members))  # One NaN makes the whole sum NaN.
    if issubclass(kind, dict):
        dicts = list(members)
        holders.extend(map(dict.values, dicts))
        return _keys_stay_apart(dicts)
    if issubclass(kind, COLLECTIONS):
        holders.extend(members)
    elif is_array_type(kind) or issubclass(kind, Iterator):
        return False
    elif is_plain_dataclass(kind):
        instances = list(members)
        for field in dataclasses.fields(kind):
            try:
                holders.append(list(map(attrgetter(field.name), instances)))
            except AttributeError:  # A field with init=False that was never set.
                return False
    else:
        other_types.add(kind)
    return True


def _keys_stay_apart(dicts: list[dict[Any, Any]]) -> bool:
    """Whether the keys are all text, all integers or all dates, so that no two are alike in JSON."""
    if sum(map(len, dicts)) <= _KEYS_AT_ONCE and _TEXT.issuperset(map(type, set().union(*dicts))):
        return True
    kinds: set[type] = set()
    for keys in pieces(chain.from_iterable(dicts)):
        kinds.update(map(type, keys))
    return kinds in ({str}, {int}, {date})


def is_plain_dataclass(kind: type) -> bool:
    """Whether `kind` is a dataclass that pydantic has not taken over."""
    return hasattr(kind, "__dataclass_fields__") and not hasattr(kind, "__pydantic_serializer__")


def is_cell(path: Path) -> bool:
    """Whether a path ends at a field of a row: an object in a list."""
    return len(path) > 2 and isinstance(path[-2], int) and isinstance(path[-1], str)


def json_keys(keys: Iterable[Any]) -> list[str]:
    """Spell a dict's keys as JSON does.

    Raises:
        NoPlainForm: One has no spelling, or two share one.
    """
    spelt: dict[str, Any] = {}
    for key in keys:
        text = encodable(key) if type(key) is str else _json_key(key)
        if text in spelt:
            kinds = f"{type(spelt[text]).__name__} and {type(key).__name__}"
            raise NoPlainForm(f"has two keys ({kinds}) that are both {text[:80]!r} in JSON")
        spelt[text] = key
    return list(spelt)


def check_texts_stay_apart(items: Iterable[Any], path: Path) -> None:
    """Check that no two strings, such as file names, differ only in their lone surrogates.

    Raises:
        Misfit: Two do, and would arrive as one.
    """
    texts = {item for item in items if isinstance(item, str)}
    if len(set(map(encodable, texts))) < len(texts):
        raise Misfit(f"{dotted(path)} has two members that differ only where they are not Unicode")


def _json_key(key: Any) -> str:
    try:
        (text,) = to_jsonable_python({_plain_key(key, spell_bytes=True): None})
    except (TypeError, ValueError):
        raise NoPlainForm(f"has a {type(key).__name__} as a key, which has no JSON form") from None
    return str(text)


def _plain_key(key: Any, *, spell_bytes: bool = False) -> Any:
    if type(key) is tuple:
        return tuple(_plain_key(part, spell_bytes=spell_bytes) for part in key)
    if is_array_type(type(key)):  # type: ignore[arg-type]
        key = from_array_type(key)
    if spell_bytes and isinstance(key, bytes):
        return base64_of(key)
    return encodable(key) if isinstance(key, str) and not isinstance(key, Enum) else key


class Simplifier:
    """Converts the numpy and pandas values, iterators and lone surrogates in one result.

    It leaves alone models, dataclasses, instances of the `declared` classes, and what needs no change.
    """

    def __init__(self, limits: Limits, declared: tuple[type, ...]) -> None:
        self._limits = limits
        self._declared = declared
        self.found_series = False

    def visit(self, value: Any, path: Path) -> Any:
        """Return `value`, which is at `path` in the result, as plain Python data.

        Raises:
            Misfit: It cannot be converted whole.
            Failure: It has no end, or nests too deep.
        """
        kind: type = type(value)
        if kind is str:
            return encodable(value)
        if kind is float:
            # `to_dict("records")` gives a plain NaN for an empty cell, so in a row that is what it means.
            return None if math.isnan(value) and is_cell(path) else value
        if kind in SCALARS or isinstance(value, self._declared):
            return value
        if len(path) > self._limits.depth + 1:
            raise too_deep("result", self._limits)
        try:
            return self._convert(from_array_type(value) if is_array_type(kind) else value, path)
        except NoPlainForm as problem:
            raise Misfit(f"{dotted(path)} {problem}") from None

    def _convert(self, value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return self._convert_dict(value, path)
        if isinstance(value, Labelled):
            self.found_series = True
            return Labelled(value.labels, self._items(value, path), value.is_numbered)
        if isinstance(value, Iterator):
            return self._items(gather(value, self._limits), path)
        if not isinstance(value, COLLECTIONS):
            return value
        items = self._items(value, path)
        if all(map(is_, items, value)):
            return value
        check_texts_stay_apart(value, path)
        return tuple(items) if isinstance(value, tuple) else items

    def _items(self, items: Iterable[Any], path: Path) -> list[Any]:
        return [self.visit(item, (*path, index)) for index, item in enumerate(items)]

    def _convert_dict(self, value: dict[Any, Any], path: Path) -> dict[Any, Any]:
        names = json_keys(value)
        keys = [_plain_key(key) for key in value]
        items = [self.visit(item, (*path, name)) for name, item in zip(names, value.values(), strict=True)]
        if all(map(is_, keys, value)) and all(map(is_, items, value.values())):
            return value
        converted = dict(zip(keys, items, strict=True))
        if len(converted) < len(value):
            raise NoPlainForm("has two keys that are the same once converted")
        return converted
