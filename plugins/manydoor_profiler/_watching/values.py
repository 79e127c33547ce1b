"""Describes a value within a number of characters, without running any code of the app's or a library's."""

import sys
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import PurePath
from types import AsyncGeneratorType, CoroutineType, GeneratorType, SimpleNamespace
from typing import Any

from manydoor import REDACTED
from manydoor_profiler._recording.sites import Sites
from manydoor_profiler._watching import django_queries, sqlalchemy_queries
from manydoor_profiler._watching.hiding import SEARCHED, Pieces, Secrets, Text, holds_headers, makes_digest
from manydoor_profiler._watching.inspecting import (
    built_in_attribute,
    class_attribute,
    class_name,
    fields_of,
    is_a,
    is_code,
    lineage,
    module_name,
)
from manydoor_profiler._watching.scalars import scalar_text

_MAX_DEPTH = 4
_MAX_ITEMS = 20
_SHORTEST_CUT = 24
_ROOM_FOR_QUERY = 420
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("{", "}"),
    deque: ("[", "]"),
}
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
# Wrappers, and the field in which each keeps its content.
_CONTENT_OF = {
    "collections.UserDict": "data",
    "collections.UserList": "data",
    "collections.ChainMap": "maps",
    "starlette.ImmutableMultiDict": "_dict",
    "django.BaseContext": "dicts",
}
# These say most about an object, after the fields that the watched code mentions.
_IDENTIFYING_FIELDS = ("id", "name", "method", "status_code", "detail")


class Describer:
    """Describes the values of one hit."""

    def __init__(self, secrets: Secrets, sites: Sites, mentions: Sequence[str]) -> None:
        self._secrets = secrets
        self._sites = sites
        names = dict.fromkeys([*mentions, *_IDENTIFYING_FIELDS])
        self._rank = {name: rank for rank, name in enumerate(names)}
        #: What was met under a secret's name, and must be hidden under any other name too.
        self.secret_values: set[str] = set()
        self._pieces: Pieces = []
        self._room = 0
        self._ancestors: list[int] = []

    def describe(self, name: str, value: object, room: int) -> Pieces:
        """Return the description of a named value, in about `room` characters."""
        self._pieces, self._room = [], room
        self.add_value(name, value)
        return self._pieces

    def describe_result(self, function: str, value: object, room: int) -> Pieces:
        """Return the description of what a function has returned or yielded."""
        if _is_database_model(value) and not self._secrets.is_secret_class(class_name(type(value))):
            # The `User` that `check_token` returns is no token.
            return self.describe("", value, room)
        if self.secret_values and makes_digest(function) and is_a(value, (str, bytes, tuple)):
            # A password can be guessed from its digest.
            self._remember(value)
            return [REDACTED]
        # What `make_token` returns is as secret as a variable of that name.
        return self.describe(function, value, room)

    @property
    def is_full(self) -> bool:
        """Whether the room is used up."""
        return self._room <= 0

    def add(self, text: str) -> None:
        """Add text that holds none of the app's strings."""
        self._pieces.append(text)
        self._room -= len(text)

    def add_value(self, name: str, value: Any) -> None:
        """Add a value, unless the name that it goes by says that it is a secret."""
        if self._is_secret(name, value):
            self._remember(value)
            self.add(REDACTED)
        elif id(value) in self._ancestors:
            self.add(f"<the same {class_name(type(value))}>")
        else:
            self._ancestors.append(id(value))
            try:
                self._add_any(name, value)
            except Exception:  # Another thread changed it, or a library's insides are not as expected.
                self.add(f"<unreadable {class_name(type(value))}>")
            finally:
                self._ancestors.pop()

    def add_text(self, value: str | bytes) -> None:
        """Add a string of the app's."""
        if is_a(value, str):
            length, prefix = str.__len__(value), ""  # type: ignore[arg-type]
            start = str.__getitem__(value, slice(SEARCHED))  # type: ignore[index]
        else:
            content = memoryview(value)  # type: ignore[arg-type]
            length, prefix = len(content), "b"
            start = bytes(content[:SEARCHED]).decode(errors="replace")
        is_part = len(self._ancestors) > 1
        room = max(_SHORTEST_CUT, self._room // 3 if is_part else self._room)
        self._pieces.append(
            Text(str.__str__(start), length if length > SEARCHED else len(start), room, prefix)
        )
        self._room -= min(length, room) + len("''")

    def _is_secret(self, name: str, value: Any) -> bool:
        # That a secret is missing or empty is often the answer, and gives nothing away.
        if not name or value is None or type(value) is bool or (type(value) in (str, bytes) and not value):
            return False
        if holds_headers(name):
            return not is_a(value, dict)
        if self._secrets.is_secret_name(name):
            return True
        return type(value) is str and self._secrets.is_credential(name, value[:SEARCHED])

    def _remember(self, secret: Any) -> None:
        for value in list.__getitem__(secret, slice(_MAX_ITEMS)) if is_a(secret, list) else [secret]:
            if type(value) is bytes:
                self.secret_values.add(value[:SEARCHED].decode(errors="replace"))
            elif type(value) is str:
                self.secret_values.add(value[:SEARCHED])

    def _add_any(self, name: str, value: Any) -> None:
        kind = type(value)
        bases = lineage(kind)
        if (text := scalar_text(value)) is not None:
            self.add(text)
        elif "enum.Enum" in bases:
            self.add(f"{class_name(kind)}.{fields_of(value).get('_name_')}")
        elif is_a(value, (str, bytes, bytearray)):
            self.add_text(value)
        elif is_a(value, PurePath) and module_name(kind).startswith("pathlib"):
            self.add("Path(")
            self.add_text(str(value))
            self.add(")")
        elif is_a(value, (GeneratorType, AsyncGeneratorType, CoroutineType)):
            self.add(f"<{class_name(kind)} {value.__qualname__}>")
        elif len(self._ancestors) > _MAX_DEPTH:
            self.add(f"<{class_name(kind)}>")
        elif is_a(value, dict):
            self._add_dict(name, value)
        elif is_a(value, tuple) and type(names := class_attribute(kind, "_fields")) is tuple:
            self._add_fields(kind, dict(zip(names, tuple.__iter__(value), strict=False)))
        elif is_a(value, (*_BRACKETS, *_DICT_VIEWS)):
            self._add_collection(value)
        elif is_a(value, BaseException):
            self._add_exception(value)
        elif not self._add_library_value(name, value, bases):
            self._add_object(value, bases)

    def _add_library_value(self, name: str, value: Any, bases: frozenset[str]) -> bool:
        """Add a value of a kind whose insides are known, or return False."""
        label = class_name(type(value))
        if "django.QuerySet" in bases:
            self._widen_for_query()
            django_queries.add_queryset(self, value)
        elif "django.Q" in bases:
            django_queries.add_condition(self, value)
        elif not bases.isdisjoint(("sqlalchemy.ClauseElement", "sqlalchemy.Query")):
            self._widen_for_query()
            sqlalchemy_queries.add_statement(self, value)
        elif "sqlalchemy.Row" in bases:
            self._add_row(value)
        elif "django.LazyObject" in bases:
            wrapped = fields_of(value).get("_wrapped")
            if type(wrapped) is object:
                self.add(f"<{label}, not evaluated>")
            else:
                self.add_value(name, wrapped)
        elif "django.Promise" in bases:
            self.add("<lazy value, not evaluated>")
        elif wrappers := bases.intersection(_CONTENT_OF):
            self.add(label)
            self.add_value(name, fields_of(value)[_CONTENT_OF[min(wrappers)]])
        else:
            return False
        return True

    def _widen_for_query(self) -> None:
        # The wrong condition is as likely to be the last as the first.
        if len(self._ancestors) == 1:
            self._room = max(self._room, _ROOM_FOR_QUERY)

    def _add_row(self, row: object) -> None:
        # Its values are shown only with the names of their columns, which tell the secret ones.
        names = fields_of(built_in_attribute(row, "_parent"))["_keys"]
        self._add_fields(type(row), dict(zip(names, built_in_attribute(row, "_data"), strict=True)))

    def _add_collection(self, value: Any) -> None:
        base: Any = next(base for base in (*_BRACKETS, *_DICT_VIEWS) if is_a(value, base))
        opening, closing = _BRACKETS.get(base, _BRACKETS[list])
        length, items = base.__len__(value), list(islice(base.__iter__(value), _MAX_ITEMS))
        is_plain = type(value) in (list, tuple) or (type(value) is set and length)
        self.add(opening if is_plain else class_name(type(value)) + opening)
        if base is tuple and length == 1:
            closing = ",)"
        names = [""] * len(items)
        if length == 2 and type(items[0]) in (str, bytes):  # It may be a name and its value.
            names[1] = items[0][:100] if type(items[0]) is str else items[0][:100].decode(errors="replace")
        shown = 0
        for name, item in zip(names, items, strict=True):
            if shown and self.is_full:
                break
            self.add(", " if shown else "")
            self._add_part(name, item, length - shown)
            shown += 1
        self.add(f", … {length} in all{closing}" if shown < length else closing)

    def _add_dict(self, name: str, value: Any) -> None:
        items = list(islice(dict.items(value), 10 * _MAX_ITEMS))
        named = [(str.__str__(key)[:100] if is_a(key, str) else "", key, item) for key, item in items]
        self._remember_secrets((key_name, item) for key_name, _, item in named)
        named.sort(key=lambda entry: self._rank.get(entry[0], len(self._rank)))
        self.add("{" if type(value) is dict else class_name(type(value)) + "{")
        shown, length = 0, dict.__len__(value)
        for key_name, key, item in named:
            if shown and self.is_full:
                break
            self.add(", " if shown else "")
            self.add_value("", key)
            self.add(": ")
            if holds_headers(name):
                self.add(REDACTED)
            else:
                self._add_part(key_name, item, length - shown)
            shown += 1
        self.add(f", … {length} in all}}" if shown < length else "}")

    def _add_exception(self, error: BaseException) -> None:
        self.add(f"{class_name(type(error))}(")
        arguments = vars(BaseException)["args"].__get__(error)[:_MAX_ITEMS]
        # A web framework's error keeps what it has to say in fields.
        fields = {
            name: held for name, held in fields_of(error).items() if name in _IDENTIFYING_FIELDS and held
        }
        named = [("", argument) for argument in arguments] or list(fields.items())
        self._room *= 2  # A message is worth more than a third of the room.
        for index, (name, held) in enumerate(named):
            separator = ", " if index else ""
            label = f"{name}=" if name else ""
            self.add(separator + label)
            self.add_value(name, held)
        self.add(")")

    def _add_object(self, value: object, bases: frozenset[str]) -> None:
        kind, fields = type(value), fields_of(value)
        if "django.Model" in bases:
            fields |= fields_of(fields.get("_state")).get("fields_cache", {})
        is_record = (
            kind is SimpleNamespace
            or not bases.isdisjoint(("django.Model", "pydantic.BaseModel"))
            or "_sa_instance_state" in fields
            or class_attribute(kind, "__dataclass_fields__") is not None
        )
        if is_record:
            fields = {name: held for name, held in fields.items() if name[:1] != "_" or name in self._rank}
        elif self._is_projects(kind):
            fields = {name: held for name, held in fields.items() if not name.startswith("__")}
        else:  # A library's object is mostly machinery.
            fields = {name: held for name, held in fields.items() if name in self._rank and not is_code(held)}
        if is_record and not fields:  # SQLAlchemy empties its instances at each commit.
            self.add(f"<{class_name(kind)}, no field loaded>")
        else:
            self._add_fields(kind, fields)

    def _is_projects(self, kind: type) -> bool:
        module = module_name(kind)
        file = fields_of(sys.modules.get(module)).get("__file__")
        return module == "__main__" or (type(file) is str and bool(self._sites.app_file(file)))

    def _add_fields(self, kind: type, fields: dict[str, Any]) -> None:
        if not fields:
            self.add(f"<{class_name(kind)}>")
            return
        self._remember_secrets(fields.items())
        self.add(f"{class_name(kind)}(")
        names = sorted(fields, key=lambda name: self._rank.get(name, len(self._rank)))
        for index, name in enumerate(names):
            if index and self.is_full:
                self.add(", …")
                break
            self.add(f", {name[:100]}=" if index else f"{name[:100]}=")
            self._add_part(name, fields[name], len(names) - index)
        self.add(")")

    def _add_part(self, name: str, value: object, parts_left: int) -> None:
        """Add one part of a value, and keep some of the room for those that follow."""
        reserved = max(0, self._room) // 2 if parts_left > 1 and not is_a(value, str) else 0
        self._room -= reserved
        self.add_value(name, value)
        self._room += reserved

    def _remember_secrets(self, named: Iterable[tuple[str, object]]) -> None:
        """Learn the secrets even of parts that there is no room for, since a variable may repeat one."""
        for name, value in named:
            if name and self._secrets.is_secret_name(name):
                self._remember(value)


def _is_database_model(value: object) -> bool:
    return "django.Model" in lineage(type(value)) or "_sa_instance_state" in fields_of(value)
