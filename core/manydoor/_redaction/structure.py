"""Redacts a JSON value by its keys, leaving its types and shape as they are."""

from collections.abc import Container
from typing import Any

from manydoor._redaction.literals import (
    ALWAYS,
    IF_RANDOM,
    NEVER,
    REDACTED,
    UNLESS_PLAIN,
    compiled,
    is_name,
    is_secret,
)
from manydoor._redaction.names import Names, is_caption
from manydoor._redaction.records import declared, inherited_by

_ENVIRONMENTS = {"env", "Env", "environ", "environment"}
_CONTAINERS = (dict, list, tuple)


class Walk:
    """One pass over one value. A container is copied only if something in it changes."""

    def __init__(
        self,
        names: Names,
        named: dict[str, int],
        changed: dict[str, tuple[str, int]],
        keep: Container[str],
        *,
        by_name: bool = True,
    ) -> None:
        """`named` has the strings that name secrets; `changed` redacts those that hold some."""
        self._names, self._named, self._changed, self._keep = names, named, changed, keep
        self._by_name = by_name
        self.count = 0

    def visit(self, value: Any, certainty: int = NEVER) -> Any:
        if isinstance(value, str):
            return self._string(value, certainty)
        if isinstance(value, dict):
            return self._mapping(value, certainty)
        if isinstance(value, _CONTAINERS):
            return self._sequence(value, certainty)
        return value

    def _string(self, value: str, certainty: int) -> str:
        if certainty and self._by_name and value not in self._keep and is_secret(value, certainty):
            clean, count = REDACTED, 1
        else:
            clean, count = self._changed.get(value, (value, 0))
        self.count += count
        return clean

    def _mapping(self, value: dict[Any, Any], inherited: int) -> dict[Any, Any]:
        named, changed, count, changes = self._named, self._changed, self.count, {}
        own = declared(value, named)
        handed_down = inherited_by(value, inherited) if inherited > IF_RANDOM else None
        for key, item in value.items():
            certainty = own[key] if key in own else named.get(key, NEVER)
            if handed_down and not self._names.is_kept(str(key)):
                certainty = max(certainty, handed_down[key])
            if certainty and isinstance(item, str) and is_caption(item, str(key)):
                continue
            if key in _ENVIRONMENTS and isinstance(item, list) and not certainty:
                changes[key] = [self._variable(entry) for entry in item]
            elif certainty or isinstance(item, _CONTAINERS) or item in changed:
                changes[key] = self.visit(item, certainty)
        if "columns" in value and isinstance(value.get("rows"), list):
            changes["rows"] = self._table(value["columns"], changes["rows"])
        if inherited or (changed and not changed.keys().isdisjoint(value.keys())):
            # Tokens can be the keys of a mapping, too.
            keys = {
                key: self._string(key, min(inherited, IF_RANDOM)) for key in value if isinstance(key, str)
            }
            if renamed := {key: clean for key, clean in keys.items() if clean != key}:
                return _with_keys(value | changes, renamed)
        return value if self.count == count else value | changes

    def _variable(self, entry: Any) -> Any:
        """An environment's `NAME=value`, whose value runs to the end even if it has spaces."""
        if self._by_name and isinstance(entry, str) and entry in self._changed:
            name, _, value = entry.partition("=")
            if self._changed[entry][0].startswith(f"{name}={REDACTED}") and value != REDACTED:
                self.count += 1
                return f"{name}={REDACTED}"
        return self.visit(entry)

    def _table(self, columns: object, rows: list[Any]) -> list[Any]:
        """A query's result, whose cells are named by their position."""
        if not isinstance(columns, list):
            return rows
        names = [str(column.get("name") if isinstance(column, dict) else column) for column in columns]
        secret = {i: self._named[name] for i, name in enumerate(names) if name in self._named}
        return [
            [self.visit(cell, secret[i]) if i in secret else cell for i, cell in enumerate(row)]
            if secret and isinstance(row, (list, tuple))
            else row
            for row in rows
        ]

    def _sequence(self, value: Any, inherited: int, *, in_list: bool = False) -> Any:
        count, items, announced = self.count, list(value), NEVER
        for index, item in enumerate(value):
            certainty, announced = announced if announced > inherited else inherited, NEVER
            if isinstance(item, dict):
                items[index] = self._mapping(item, certainty)
            elif isinstance(item, _CONTAINERS):
                items[index] = self._sequence(item, certainty, in_list=True)
            elif isinstance(item, str) and (certainty or item in self._changed or item in self._named):
                is_label = index == 0 and len(value) == 2
                if is_label and in_list:
                    certainty = min(certainty, IF_RANDOM)
                is_listed_name = inherited and compiled(r"[A-Z]+(?:_[A-Z]+)+").fullmatch(item)
                if is_listed_name or (
                    index == 1 and isinstance(value[0], str) and is_caption(item, value[0])
                ):
                    certainty = NEVER
                items[index] = self._string(item, inherited if item.startswith("--") else certainty)
                announced = self._named.get(item, NEVER)
                if not item.startswith("-"):
                    announced = min(announced, _as_pair(item, value[1], in_list)) if is_label else NEVER
        # A first row of more than two names is a header; two may be a name and its value.
        header = value[0] if value and isinstance(value[0], list) and len(value[0]) > 2 else ()
        if header and all(isinstance(name, str) and name.isidentifier() for name in header):
            items[1:] = self._table(header, items[1:])
        return value if self.count == count else items


def _as_pair(first: str, second: object, in_list: bool) -> int:
    """How surely two items are a name and its value. On its own, ["password", "email"] is two names."""
    if in_list:
        return ALWAYS
    if not isinstance(second, str) or is_name(second):
        return NEVER
    return ALWAYS if first.lower().endswith(("cookie", "authorization")) else UNLESS_PLAIN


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
