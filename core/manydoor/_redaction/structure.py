"""Redacts a JSON value by its keys, leaving its types and shape as they are."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from manydoor._redaction.names import Names, is_caption, is_name
from manydoor._redaction.records import declared, inherited_by
from manydoor._redaction.spans import REDACTED, Span, compiled, to_replace, with_markers
from manydoor._redaction.translations import is_translation
from manydoor._redaction.values import (
    ALWAYS,
    IF_GENERATED,
    IF_UNGUESSABLE,
    NEVER,
    SCHEME,
    UNLESS_PLAIN,
    is_plainly_secret,
    is_secret,
    is_uuid,
)
from manydoor._redaction.work import spend

_ENVIRONMENTS = {"env", "Env", "environ", "environment"}
_CONTAINERS = (dict, list, tuple)
_COLUMN_KEYS = ("columns", "header", "headers", "fields", "cols")
_ROW_KEYS = ("rows", "data", "values", "records")
_MOST_ARGUMENTS = 100
_ENDS_AN_ARGUMENT = r"""[\s"'`\\]"""
_VARIABLE_NAME = r"[A-Z]+(?:_[A-Z]+)+"


class Walk:
    """One pass over one value. A container is copied only if something in it changes.

    Args:
        names: The secret names, or None if only `changed` applies.
        named: The strings of the value that name secrets, each with its certainty.
        changed: The strings that hold secrets, each with its clean form and their number.
        keep: Strings that must pass unchanged.
        find: Locates the secrets in a text.
        handles: The keys that announce no secret as the names of fields.
    """

    def __init__(
        self,
        names: Names | None,
        named: dict[str, int],
        changed: dict[str, tuple[str, int]],
        keep: Container[str],
        find: Callable[[str], list[Span]],
        handles: Container[str],
    ) -> None:
        self._handles = handles
        self._names, self._named, self._changed, self._keep, self._find = names, named, changed, keep, find
        self._named_fields = {name: certainty for name, certainty in named.items() if name not in handles}
        self.count = 0

    def visit(self, value: Any, certainty: int = NEVER) -> Any:
        """The value without its secrets. `certainty` is that of the name above it."""
        if isinstance(value, str):
            return self._string(value, certainty)
        if isinstance(value, dict):
            return self._mapping(value, certainty)
        if isinstance(value, _CONTAINERS):
            return self._sequence(value, certainty)
        return value

    def _string(self, value: str, certainty: int) -> str:
        if certainty and value not in self._keep and _is_secret_field(value, certainty):
            clean, count = REDACTED, 1
        else:
            clean, count = self._changed.get(value, (value, 0))
        self.count += count
        return clean

    def _mapping(self, record: dict[Any, Any], inherited: int) -> dict[Any, Any]:
        changed, count_before = self._changed, self.count
        changes: dict[Any, Any] = {}
        spend(len(record))
        certainties = self._certainties(record, inherited)
        for key, item in record.items():
            certainty = certainties.get(key, NEVER)
            if isinstance(item, str):
                if certainty and is_plainly_secret(item, certainty) and item not in self._keep:
                    changes[key] = REDACTED
                    self.count += 1
                elif certainty or item in changed:
                    is_label = certainty and _is_label(record, key)
                    changes[key] = self._string(item, NEVER if is_label else certainty)
            elif key in _ENVIRONMENTS and isinstance(item, list) and not certainty:
                changes[key] = [self._variable(entry) for entry in item]
            elif isinstance(item, _CONTAINERS):
                changes[key] = self.visit(item, certainty)
        if len(changes) > 1 and not changes.keys().isdisjoint(_ROW_KEYS):
            changes |= self._query_result(changes)
        may_have_secret_key = inherited or (changed and not changed.keys().isdisjoint(record.keys()))
        if may_have_secret_key and (renamed := self._secret_keys(record, inherited)):
            return _with_keys(record | changes, renamed)
        return record if self.count == count_before else record | changes

    def _certainties(self, record: dict[Any, Any], inherited: int) -> dict[Any, int]:
        """How surely each field holds a secret. A field that is missing holds none."""
        by_neighbours = declared(record, self._named) if self._named else {}
        if not by_neighbours and inherited < UNLESS_PLAIN:
            return self._named_fields
        certainties = {key: by_neighbours.get(key, self._named_fields.get(key, NEVER)) for key in record}
        if inherited >= UNLESS_PLAIN and self._names:
            for key, handed_down in inherited_by(record, inherited).items():
                is_handle = key not in by_neighbours and key in self._handles
                if not is_handle and not self._names.is_kept(str(key)):
                    certainties[key] = max(certainties[key], handed_down)
        return certainties

    def _secret_keys(self, record: dict[Any, Any], inherited: int) -> dict[str, str]:
        """Tokens can be the keys of a mapping, too. Gives the clean form of each."""
        certainty = min(inherited, IF_GENERATED)
        keys = {key: self._string(key, certainty) for key in record if isinstance(key, str)}
        return {key: clean for key, clean in keys.items() if clean != key}

    def _query_result(self, fields: dict[Any, Any]) -> dict[str, list[Any]]:
        """The clean rows of a record that has columns and rows, under their key."""
        for columns_key in _COLUMN_KEYS:
            if isinstance(columns := fields.get(columns_key), _CONTAINERS):
                tables = [key for key in _ROW_KEYS if isinstance(fields.get(key), (list, tuple))]
                return {key: self._table(columns, fields[key]) for key in tables}
        return {}

    def _variable(self, entry: Any) -> Any:
        """An environment's `NAME=value`, whose value runs to the end even if it has spaces."""
        if self._names and isinstance(entry, str) and entry in self._changed:
            name, _, value = entry.partition("=")
            if self._changed[entry][0].startswith(f"{name}={REDACTED}") and value != REDACTED:
                self.count += 1
                return f"{name}={REDACTED}"
        return self.visit(entry)

    def _table(self, columns: Any, rows: Any) -> Any:
        """Rows whose cells are named by their position."""
        names = [str(column.get("name") if isinstance(column, dict) else column) for column in columns]
        secret = {index: self._named[name] for index, name in enumerate(names) if name in self._named}
        if not secret:
            return rows
        return [self._row(row, secret) if isinstance(row, (list, tuple)) else row for row in rows]

    def _row(self, row: Sequence[Any], secret: dict[int, int]) -> list[Any]:
        return [
            self.visit(cell, secret[index]) if index in secret else cell for index, cell in enumerate(row)
        ]

    def _sequence(self, value: Any, inherited: int, *, in_list: bool = False) -> Any:
        count_before, items, announced = self.count, list(value), NEVER
        has_word_of_command = False
        spend(len(items))
        for index, item in enumerate(value):
            certainty, announced = announced if announced > inherited else inherited, NEVER
            if isinstance(item, dict):
                items[index] = self._mapping(item, certainty)
            elif isinstance(item, _CONTAINERS):
                items[index] = self._sequence(item, certainty, in_list=True)
            elif isinstance(item, str) and (certainty or item in self._changed or item in self._named):
                if item.startswith("--"):
                    certainty = inherited
                items[index] = self._string(item, min(certainty, _ceiling(value, index, inherited, in_list)))
                if item in self._named:
                    announced = min(self._named[item], _ceiling_of_next(value, index, in_list))
                    has_word_of_command = True
        if has_word_of_command and _is_command(items):
            items = self._command(items)
        if _is_header(value[0] if value else None):
            items[1:] = self._table(value[0], items[1:])
        return value if self.count == count_before else items

    def _command(self, arguments: list[str]) -> list[str]:
        """A list of arguments loses what the same command would lose as one line."""
        # A space or a quote must not end an argument, so a character that no rule knows stands in for it.
        line = " ".join(compiled(_ENDS_AN_ARGUMENT).sub("\ufffd", argument) for argument in arguments)
        spans = self._find(line)
        start, clean = 0, []
        for argument in arguments:
            end = start + len(argument)
            inside = [
                (first - start, last - start) for first, last in spans if start <= first and last <= end
            ]
            is_settled = argument in self._keep or REDACTED in argument
            secrets = [] if is_settled else to_replace(argument, inside)
            clean.append(with_markers(argument, secrets))
            self.count += len(secrets)
            start = end + 1
        return clean


def _is_label(record: dict[Any, Any], key: object) -> bool:
    if is_uuid(record[key]):
        return False
    return is_caption(record[key], str(key)) or is_translation(str(key), record[key], record.items())


def _is_secret_field(value: str, certainty: int) -> bool:
    """As `is_secret`, but a header's value has spaces that do not make it a sentence."""
    if certainty == UNLESS_PLAIN and " " in value:
        if scheme := compiled(SCHEME).match(value):
            value = value[scheme.end() :]
            certainty = UNLESS_PLAIN if " " in value or not value.islower() or value == "token" else ALWAYS
        if compiled(r"[\w.-]+=").match(value):  # cookies, or the parameters of a signature
            certainty = ALWAYS
    return is_secret(value, certainty)


def _ceiling(items: Sequence[Any], index: int, inherited: int, in_list: bool) -> int:
    """How sure we can be of a string in a list, which may be a label and not a value."""
    if inherited and compiled(_VARIABLE_NAME).fullmatch(items[index]):
        return NEVER
    if index == 1 and isinstance(items[0], str) and is_caption(items[1], items[0]):
        return NEVER
    is_name_of_pair = in_list and index == 0 and len(items) == 2
    return IF_GENERATED if is_name_of_pair else ALWAYS


def _ceiling_of_next(items: Sequence[Any], index: int, in_list: bool) -> int:
    """How surely a name in a list is followed by its value. Alone, ["password", "email"] is two names."""
    if items[index].startswith("-"):
        return ALWAYS
    if index > 0 or len(items) != 2:
        return IF_UNGUESSABLE
    if in_list:
        return ALWAYS
    return UNLESS_PLAIN if isinstance(items[1], str) and not is_name(items[1]) else NEVER


def _is_command(items: list[Any]) -> bool:
    if len(items) > _MOST_ARGUMENTS or not all(isinstance(item, str) for item in items):
        return False
    return any(item.startswith("-") for item in items)


def _is_header(row: object) -> bool:
    """Whether a first row names columns. A row of two may be a name and its value."""
    if not isinstance(row, (list, tuple)) or len(row) <= 2:
        return False
    return all(isinstance(name, str) and name.replace(" ", "_").isidentifier() for name in row)


def with_strings_replaced(
    value: Any, notice: str, keep: Container[str], is_safe_key: Callable[[str], bool]
) -> Any:
    """A value of the same shape with `notice` in place of each string, and of each key that is not safe."""
    if isinstance(value, str):
        return value if value in keep else notice
    if isinstance(value, dict):
        record = {key: with_strings_replaced(item, notice, keep, is_safe_key) for key, item in value.items()}
        return _with_keys(
            record, {key: notice for key in record if isinstance(key, str) and not is_safe_key(key)}
        )
    if isinstance(value, _CONTAINERS):
        return [with_strings_replaced(item, notice, keep, is_safe_key) for item in value]
    return value


def _with_keys(value: dict[Any, Any], renamed: dict[str, str]) -> dict[Any, Any]:
    """Renames keys, numbering those that would otherwise collapse into one."""
    result, number = {}, 1
    for key, item in value.items():
        name = renamed.get(key, key)
        while key in renamed and (name in result or name in value):
            number += 1
            name = f"{renamed[key]} ({number})"
        result[name] = item
    return result
