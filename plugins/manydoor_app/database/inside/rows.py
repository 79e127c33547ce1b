"""A query's rows as JSON, with what the parent needs in order to redact them.

Few drivers tell which column a value came from, and none does through a UNION. So where a result may rename a
column that could hold secrets, its cells are compared with that column's values.
"""

import datetime
import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from typing import Any

from .errors import Refusal
from .outputs import names_behind
from .session import Column, Session, Table
from .syntax import parse, tokens

#: A cell is cut well past where the parent will cut it, since half a secret is not recognised.
_MAX_CHARACTERS = 20_000
#: More text than this would not fit in a reply.
_MAX_RESULT_CHARACTERS = 200_000
_MAX_EXACT_INTEGER = 2**53
_MAX_COMPARED_ROWS = 100_000
#: A secret is found inside a cell by this much of its start. A short one must be the whole cell.
_SHORTEST_SEARCHED, _LONGEST_SEARCHED = 12, 80
_PLAIN_TYPE = re.compile(r"(?i)(?:big|small|tiny)?int|bool|date|time|real|double|float|decimal|numeric")
#: PostgreSQL repeats the value that it failed to cast.
_QUOTED_VALUE = re.compile(r': ".*')

Cell = str | int | float | bool | None


def query(session: Session, sql: str, limit: int, suspects: str) -> dict[str, Any]:
    """Run a statement, and return its `columns`, `rows` and whether it `has_more`.

    Args:
        session: Where to run it.
        sql: The statement.
        limit: Most rows to return.
        suspects: A pattern that finds every `table.column` that could hold secrets. For these the result
            has `copies`, each a cell's row and place, and the table, column and value that it repeats.
            `unchecked` has those whose values could not be compared. `sources` has, for each result column,
            each table and column that it may show, and `renamed` the places of those that no table has.

    Raises:
        Refusal: The statement does more than read, is wrong, or takes too long.
    """
    found = tokens(sql, session.vendor)
    if next((token.keyword for token in found if token.keyword != "("), "") not in session.reading_keywords:
        starts = ", ".join(session.reading_keywords)
        advice = "db_schema shows tables, and db_explain plans"
        raise Refusal(f"Only a statement that reads is run: {starts}. {advice}.", "permission_denied")
    names = {token.name for token in found}
    try:
        result = session.select(sql, limit)
    except Refusal as refusal:
        if any(re.search(suspects, f".{name}") for name in names):
            raise Refusal(_QUOTED_VALUE.sub(": [redacted]", str(refusal)), refusal.code) from None
        raise
    rows = list(_first_that_fit([list(map(as_cell, row)) for row in result.rows]))
    tables = session.tables_named(names)
    has_view = any(table.is_view for table in tables)
    columns = session.columns(list(session.tables.values()) if has_view else tables)
    aliases = {token.name for previous, token in pairwise(found) if previous.keyword == "AS"}
    origins = [
        [table.name for table in tables if _has(columns[table.name], name) and name.lower() not in aliases]
        for name in result.columns
    ]
    renamed = {place for place, own_tables in enumerate(origins) if not own_tables}
    behind = names_behind(parse(sql, session.vendor), result.columns, renamed)
    sources = [
        [[table, name] for table in own_tables or [""]] + _columns_named(names_shown, columns)
        for name, own_tables, names_shown in zip(result.columns, origins, behind, strict=True)
    ]
    # `SELECT * FROM users` renames nothing, so its columns' names are enough.
    may_rename_any = has_view or renamed or "union" in names
    compared = [
        (session.tables[table], column.name)
        for table in columns
        for column in columns[table]
        if may_rename_any or column.name.lower() in names
        if re.search(suspects, f"{table}.{column.name}") and not _PLAIN_TYPE.match(column.type)
    ]
    copies, unchecked = _compare(rows, compared, session)
    # Such a column is in a table that is not listed, as in a catalog or another database.
    known = {column.name.lower() for listed in columns.values() for column in listed}
    unknown = names - known - aliases - {table.name.lower() for table in tables}
    unchecked += [["", name] for name in unknown if re.search(suspects, f".{name}")]
    return {
        "columns": result.columns,
        "rows": rows,
        "has_more": result.has_more or len(rows) < len(result.rows),
        "sources": sources,
        "renamed": sorted(renamed),
        "copies": copies,
        "unchecked": unchecked,
    }


def as_cell(value: Any) -> Cell:
    """Return a driver's value as JSON that any reader takes without loss, so as text where in doubt."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if abs(value) < _MAX_EXACT_INTEGER else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(Decimal(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return "\\x" + bytes(value[:_MAX_CHARACTERS]).hex()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime.timedelta):  # MySQL's TIME, which may be negative or over a day.
        hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
        sign = "-" if value.days < 0 else ""
        return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
    return str(value)[:_MAX_CHARACTERS]


def _first_that_fit(rows: list[list[Cell]]) -> Iterator[list[Cell]]:
    size = 0
    for row in rows:
        yield row
        size += sum(len(cell) for cell in row if isinstance(cell, str))
        if size > _MAX_RESULT_CHARACTERS:
            return


def _has(columns: list[Column], name: str) -> bool:
    return any(column.name.lower() == name.lower() for column in columns)


def _columns_named(names: set[str], columns: dict[str, list[Column]]) -> list[list[str]]:
    return [
        [table, column.name] for table in columns for column in columns[table] if column.name.lower() in names
    ]


def _compare(
    rows: list[list[Cell]], columns: list[tuple[Table, str]], session: Session
) -> tuple[list[Any], list[Any]]:
    places: dict[str, list[tuple[int, int]]] = {}
    for row, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            if cell and isinstance(cell, str):
                places.setdefault(cell.lower(), []).append((row, place))
    copies, unchecked = [], []
    for table, column in columns if places else ():
        values = _values(table, column, session)
        if values is None:
            unchecked.append([table.name, column])
            continue
        for text, value in _repeated(values, places):
            copies += [[row, place, table.name, column, value] for row, place in places[text]]
    return copies, unchecked


def _values(table: Table, column: str, session: Session) -> set[str] | None:
    """Return the starts of a column's values, or None if they are too many or cannot be read."""
    if table.is_view:
        return set()  # The tables beneath it are compared.
    name = session.quote(column)
    text = f"{name}::text" if session.vendor == "postgresql" else name
    rows = session.try_fetch(
        f"SELECT substr({text}, 1, {_LONGEST_SEARCHED}) FROM {table.sql_name} "
        f"WHERE {name} IS NOT NULL LIMIT {_MAX_COMPARED_ROWS + 1}"
    )
    if rows is None or len(rows) > _MAX_COMPARED_ROWS:
        return None
    return {str(as_cell(value))[:_LONGEST_SEARCHED] for (value,) in rows}


def _repeated(values: set[str], texts: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Yield each text that is or holds one of some values, in any letter case, with that value."""
    everything = "\n".join(texts)
    for value in values:
        lower = value.lower()
        if len(lower) < _SHORTEST_SEARCHED:
            if lower in texts:
                yield lower, value
        elif lower in everything:
            yield from ((text, value) for text in texts if lower in text)
