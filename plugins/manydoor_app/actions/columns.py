"""Notes the values that may be credentials. `_columns.py`, in the parent, decides which of them are."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

_TABLE = re.compile(r"""(?i)\b(?:FROM|JOIN|INTO|UPDATE)\s+(?:[\w"`]+\.)?["`]?(\w+)""")
_ALIAS = re.compile(r"""(?i)\b(\w+)["`]? AS ["`]?(\w+)""")
_UUID_DIGITS = re.compile(r"[0-9a-f]{32}")
_SHORTEST_SECRET = 6


class _Column(NamedTuple):
    """A column of a result, and one column of a table that it may come from."""

    position: int
    name: str
    table: str
    original_name: str


class Suspects:
    """Gathers the values of the columns that a pattern finds in `table.column`."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._origins: dict[str, set[tuple[str, str]]] = {}
        self._columns_of = lru_cache(256)(self._find_columns)  # A loop repeats its statement.

    def report(self) -> list[list[str]]:
        """Return the table, column and text of each. Another thread may be noting more meanwhile."""
        return [
            [*origin, text] for text, origins in self._origins.copy().items() for origin in origins.copy()
        ]

    def is_suspect(self, table: str, column: str) -> bool:
        """Whether some values of a column could be credentials. An unknown table is empty."""
        return bool(self._pattern.search(f"{table}.{column}"))

    def note(self, table: str, column: str, value: object) -> None:
        """Note a value of a suspect column, in each way in which it may be written."""
        for text in spellings(value):
            self._origins.setdefault(text, set()).add((table, column))

    def note_cut(self, text: str, shown: str) -> None:
        """If a text was noted, note what is shown of it too, since the redactor would not know a part."""
        if origins := self._origins.get(text.removeprefix("b'").removesuffix("'")):
            self._origins[shown] = origins

    def watched(self, cursor: Any, sql: str) -> Any:
        """Return a driver's cursor that has just run a statement, wrapped if a column is suspect."""
        if isinstance(cursor, _WatchedCursor):
            cursor = cursor.inner
        names = tuple(str(column[0]) for column in cursor.description or ())
        columns = self._columns_of(sql, names) if names else []
        return _WatchedCursor(cursor, columns, self) if columns else cursor

    def _find_columns(self, sql: str, names: tuple[str, ...]) -> list[_Column]:
        tables = set(_TABLE.findall(sql)) or {""}
        # Django fetches a token's `key` as `pk`, and SQLAlchemy puts the table's name before a column's.
        originals = {alias: column for column, alias in _ALIAS.findall(sql)}
        return [
            _Column(position, name, table, column)
            for position, name in enumerate(names)
            for column in {name, originals.get(name, name)}
            for table in tables
            if self.is_suspect(table, column)
        ]


def spellings(value: object) -> list[str]:
    """Return the ways in which a value may be written, and none if it could not be a secret."""
    if isinstance(value, (bytes, memoryview)):
        value = repr(bytes(value))[2:-1]
    if isinstance(value, UUID):
        value = value.hex
    if not isinstance(value, str) or len(value) < _SHORTEST_SECRET:
        return []
    # SQLite hands over a UUID as its digits, and the app shows it with hyphens.
    return [value, str(UUID(value))] if _UUID_DIGITS.fullmatch(value) else [value]


class _WatchedCursor:
    """A driver's cursor that notes the suspects in the rows it hands over.

    They can then be hidden wherever they turn up: in a tuple, in printed text or in an error's message.
    """

    def __init__(self, inner: Any, columns: list[_Column], suspects: Suspects) -> None:
        self.inner = inner
        self._columns = columns
        self._suspects = suspects

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetchone, None)

    def fetchone(self) -> Any:
        """Fetch as the driver does."""
        row = self.inner.fetchone()
        return row and self._noted([row])[0]

    def fetchmany(self, *args: Any, **kwargs: Any) -> Any:
        """Fetch as the driver does."""
        return self._noted(self.inner.fetchmany(*args, **kwargs))

    def fetchall(self) -> Any:
        """Fetch as the driver does."""
        return self._noted(self.inner.fetchall())

    def _noted(self, rows: Any) -> Any:
        for position, name, table, column in self._columns:
            for row in rows:
                self._suspects.note(table, column, row[name if isinstance(row, dict) else position])
        return rows
