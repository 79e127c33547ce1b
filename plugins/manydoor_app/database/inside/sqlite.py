"""SQLite. `query_only` stops writes, and an authorizer stops whatever could undo it or reach a file."""

import os
import re
import sqlite3
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any
from urllib.parse import unquote, urlsplit

from .errors import Refusal
from .session import LOCK_SECONDS, Column, ForeignKey, Index, Result, Sample, Session, Step, Table, first_rows
from .syntax import Node, parse, render, split, tokens, walk

# Virtual tables prepare writes of their own as they open. `query_only` keeps any write from running.
_ALLOWED_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_RECURSIVE,
    sqlite3.SQLITE_INSERT,
    sqlite3.SQLITE_UPDATE,
    sqlite3.SQLITE_DELETE,
)
_PRAGMAS_ABOUT_A_NAME = re.compile(r"(?:table|index)_(?:x?info|list)|foreign_key_(?:list|check)")
_PRAGMAS_WITHOUT_A_VALUE = re.compile(
    r"(?:data|schema|user)_version|page_(?:count|size)|journal_mode|foreign_keys|integrity_check"
)
# SQLite gives this flag to the functions that have side effects, such as `load_extension`.
_DIRECT_ONLY = 0x80000
_MAX_VALUE_BYTES = 2**28
_STEPS_BETWEEN_CHECKS = 10_000


class Sqlite(Session):
    """A connection of `sqlite3`."""

    vendor = "sqlite"
    reading_keywords = ("SELECT", "WITH", "VALUES", "PRAGMA")
    denial = "not authorized|authorization denied|readonly database|one statement at a time"

    def __init__(self, connection: Any, seconds: float) -> None:
        super().__init__(connection, seconds)
        connection.row_factory = None
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        self.fetch(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
        self.fetch("PRAGMA query_only = ON")
        with_effects = self.try_fetch(f"SELECT name FROM pragma_function_list WHERE flags & {_DIRECT_ONLY}")
        self._refused_functions = {"load_extension", *(name for (name,) in with_effects or ())}

    @staticmethod
    @contextmanager
    def connecting() -> Iterator[None]:
        """Make `sqlite3.connect` raise `Refusal` for a missing file, which it would otherwise create."""
        is_active = True

        def check(event: str, arguments: tuple[Any, ...]) -> None:
            if is_active and event == "sqlite3.connect":
                _require_file(os.fsdecode(arguments[0]))

        # Only here is the path certain, whatever hooks the app has. An audit hook cannot be removed.
        sys.addaudithook(check)
        try:
            yield
        finally:
            is_active = False

    def identity(self) -> dict[str, str]:
        """Return SQLite's version and the file."""
        file = self.fetch("PRAGMA database_list")[0][2]
        return {"engine": f"SQLite {sqlite3.sqlite_version}", "name": file or ":memory:"}

    def select(self, sql: str, limit: int) -> Result:
        """Run a statement under the authorizer."""
        with self._guarded() as cursor:
            return first_rows(cursor.execute(_with_backticks(sql)), limit)

    def plan(self, statement: list[Node], samples: dict[Node, Sample]) -> list[Step]:
        """Return the plan, which SQLite makes before it looks at any parameter."""
        placeholders = [node for node in walk(statement) if node.kind == "placeholder"]
        explaining = f"EXPLAIN QUERY PLAN {_with_backticks(render(statement))}"
        with self._guarded() as cursor:
            rows = cursor.execute(explaining, [None] * len(placeholders)).fetchall()
        depths = {0: -1}
        steps = []
        for id, parent, _, detail in rows:
            depths[id] = depths.get(parent, -1) + 1
            text = "  " * depths[id] + detail
            if read := re.match(r"(SCAN|SEARCH) (?:TABLE )?(?:.+ AS )?(.+?)(?: USING | LEFT-JOIN|$)", detail):
                # To make an automatic index, SQLite reads the whole table for each statement.
                is_scan = read[1] == "SCAN" or "AUTOMATIC" in detail or " USING " not in detail
                steps.append(Step(text, alias=read[2], is_scan=is_scan))
            else:
                steps.append(Step(text, is_sort="TEMP B-TREE" in detail))
        return steps

    def read_tables(self) -> list[Table]:
        """Return the tables and views of the main database."""
        rows = self.fetch(
            "SELECT name, type FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        return [Table(name, self.quote(name), kind == "view") for name, kind in rows]

    def columns(self, tables: Sequence[Table]) -> dict[str, list[Column]]:
        """Return the columns. A view that is broken, or a virtual table whose module is missing, has none."""
        return {
            table.name: [
                Column(name, type, not (is_required or is_key), default)
                for _, name, type, is_required, default, is_key, hidden in self._about("table_xinfo", table)
                if hidden != 1
            ]
            for table in tables
        }

    def indexes(self, table: Table) -> list[Index]:
        """Return the indexes, with the integer primary key that needs none."""
        found = []
        for _, name, is_unique, origin, is_partial in self._about("index_list", table):
            columns = [row[2] for row in self.fetch(f"PRAGMA index_info({self.quote(name)})")]
            where = None
            if is_partial or None in columns:
                terms, where = self._definition(name)
                columns = [column or term for column, term in zip(columns, terms, strict=True)]
            found.append(Index(name, columns, bool(is_unique), origin == "pk", where))
        keys = [row[1] for row in self._about("table_info", table) if row[5]]
        if keys and not any(index.is_primary for index in found):
            found.insert(0, Index("PRIMARY", keys, is_unique=True, is_primary=True))
        return found

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        """Return the references. One that names no columns is to the other table's primary key."""
        found = []
        for _, group in groupby(self._about("foreign_key_list", table), key=lambda row: row[0]):
            rows = list(group)
            references = [row[4] for row in rows if row[4]]
            found.append(ForeignKey([row[3] for row in rows], rows[0][2], references))
        return found

    def _about(self, pragma: str, table: Table) -> list[Any]:
        return self.try_fetch(f"PRAGMA {pragma}({table.sql_name})") or []

    def _definition(self, index: str) -> tuple[list[str], str | None]:
        """Return the terms and the condition of an index, which only its CREATE statement has."""
        query = "SELECT sql FROM sqlite_master WHERE name = ?"
        (sql,) = self.connection.execute(query, [index]).fetchone()
        head, *condition = split(parse(sql, self.vendor), ["WHERE"])
        terms = [render(term).strip() for term in split(head[-1].nodes, [","])]
        return terms, render(condition[0]).strip() if condition else None

    @contextmanager
    def _guarded(self) -> Iterator[sqlite3.Cursor]:
        # Django's converters would turn a date that they cannot read into NULL.
        converters = dict(sqlite3.converters)
        sqlite3.converters.clear()
        try:
            with self.reporting_errors(), closing(self.connection.cursor()) as cursor:
                deadline = time.monotonic() + self.seconds
                self.connection.set_progress_handler(
                    lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
                )
                self.connection.set_authorizer(self._authorize)
                yield cursor
        finally:
            self.connection.set_authorizer(None)
            self.connection.set_progress_handler(None, 0)
            sqlite3.converters.update(converters)

    def _authorize(self, action: int, first: str, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_FUNCTION:
            is_allowed = second not in self._refused_functions
        elif action == sqlite3.SQLITE_PRAGMA:
            pragma = first.lower()
            only_asks = second is None and _PRAGMAS_WITHOUT_A_VALUE.fullmatch(pragma)
            is_allowed = bool(only_asks or _PRAGMAS_ABOUT_A_NAME.fullmatch(pragma))
        else:
            is_allowed = action in _ALLOWED_ACTIONS
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _with_backticks(sql: str) -> str:
    """Respell quoted names, since SQLite takes a missing column in double quotes for a string."""
    found = tokens(sql, "sqlite")
    for token in found:
        if token.kind == "name" and re.fullmatch(r'"[^"`]+"', token.text):
            token.text = f"`{token.text[1:-1]}`"
    return render(found)


def _require_file(name: str) -> None:
    uri = urlsplit(name) if name.startswith("file:") else None
    path = unquote(uri.path) if uri else name
    is_in_memory = path in ("", ":memory:") or (uri and "mode=memory" in uri.query)
    if not is_in_memory and not os.path.exists(path):
        advice = "Run the app's migrations to create it."
        raise Refusal(f"The SQLite file {os.path.abspath(path)} does not exist. {advice}", "not_found")
