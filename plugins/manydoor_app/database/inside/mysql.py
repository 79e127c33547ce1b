"""MySQL and MariaDB.

The session is read-only, and the server prepares the caller's statement, which takes only one. It must also
prepare as a subquery, where the grammar has no INTO OUTFILE and no command. A session cannot give up its
privileges, so the functions that reach beyond the tables are refused by name.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from .errors import Refusal
from .session import (
    LOCK_SECONDS,
    MAX_PLAN_LINES,
    OWN_SECONDS,
    Column,
    ForeignKey,
    Index,
    Result,
    Sample,
    Session,
    Step,
    Table,
    first_rows,
    refuse_functions,
)
from .syntax import Node, clauses, parse, render, walk

_BUILT_IN_FUNCTIONS = ("load_file", "get_lock")
_STORED_FUNCTIONS = """
SELECT routine_name FROM information_schema.routines
WHERE routine_type = 'FUNCTION' AND sql_data_access NOT IN ('NO SQL', 'READS SQL DATA')"""
_LOADED_FUNCTIONS = "SELECT name FROM mysql.func"
_TABLES = """
SELECT table_name, table_type = 'VIEW', table_rows FROM information_schema.tables
WHERE table_schema = database()"""
_COLUMNS = """
SELECT table_name, column_name, column_type, is_nullable = 'YES', nullif(column_default, 'NULL')
FROM information_schema.columns WHERE table_schema = database() AND table_name IN ({})
ORDER BY ordinal_position"""
_FOREIGN_KEYS = """
SELECT constraint_name, column_name, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = database() AND table_name = {} AND referenced_table_name IS NOT NULL
ORDER BY constraint_name, ordinal_position"""
_FACTS_OF_STEP = ("type", "key", "rows", "extra")


class Mysql(Session):
    """A connection whose every transaction is read-only."""

    vendor = "mysql"
    reading_keywords = ("SELECT", "WITH", "VALUES", "TABLE")
    denial = "READ ONLY transaction"

    def __init__(self, connection: Any, seconds: float) -> None:
        super().__init__(connection, seconds)
        self.fetch("ROLLBACK")
        # For the session, since a statement such as CREATE ends the transaction that it finds.
        self.fetch("SET SESSION TRANSACTION READ ONLY")
        self.fetch(f"SET SESSION lock_wait_timeout = {LOCK_SECONDS}")
        [(self._version,)] = self.fetch("SELECT version()")
        self._is_mariadb = "MariaDB" in self._version
        self._limit_time(OWN_SECONDS)
        if not self._is_mariadb:
            self.fetch("SET SESSION information_schema_stats_expiry = 0")  # Or sizes are a day old.

    def identity(self) -> dict[str, str]:
        """Return the server's kind and version, and the database's name."""
        engine = "MariaDB" if self._is_mariadb else "MySQL"
        [(name,)] = self.fetch("SELECT database()")
        return {"engine": f"{engine} {self._version.partition('-')[0]}", "name": name or ""}

    def select(self, sql: str, limit: int) -> Result:
        """Run a query. The server sends one row more than the limit, at most."""
        _refuse_active_comments(sql)  # Before a last one is dropped as an ordinary comment.
        sql = _with_lower_limit(sql, limit + 1)
        self._require_query(sql)
        return self._run(sql, limit)

    def plan(self, statement: list[Node], samples: dict[Node, Sample]) -> list[Step]:
        """Return the plan. Each placeholder gets a value from its column, which stays in the server."""
        placeholders = [node for node in walk(statement) if node.kind == "placeholder"]
        for number, placeholder in enumerate(placeholders):
            placeholder.text = "'1'"
            if sample := samples.get(placeholder):
                placeholder.text = f"@manydoor_{number}"
                with self.reporting_errors():
                    self.fetch(f"SET {placeholder.text} = coalesce(({self._sampling(sample)}), '1')")
        sql = render(statement)
        self._require_query(sql)
        explaining = "EXPLAIN" if self._is_mariadb else "EXPLAIN FORMAT=TRADITIONAL"
        result = self._run(f"{explaining} {sql}", MAX_PLAN_LINES)
        return [_step(_by_name(result.columns, row)) for row in result.rows]

    def read_tables(self) -> list[Table]:
        """Return the tables and views of the current database."""
        rows = self.fetch(_TABLES)
        return [Table(name, self.quote(name), bool(is_view), estimate) for name, is_view, estimate in rows]

    def columns(self, tables: Sequence[Table]) -> dict[str, list[Column]]:
        """Return the columns, by one query."""
        found: dict[str, list[Column]] = {table.name: [] for table in tables}
        rows = self.fetch(_COLUMNS.format(", ".join(map(_literal, found)))) if tables else []
        for table, name, type, is_nullable, default in rows:
            if table in found:  # The catalog may ignore letter case where the server does not.
                found[table].append(Column(name, type, bool(is_nullable), default))
        return found

    def indexes(self, table: Table) -> list[Index]:
        """Return the indexes."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"SHOW INDEX FROM {table.sql_name}")
            names = [column[0] for column in cursor.description]
            rows = [_by_name(names, row) for row in cursor.fetchall()]
        found = []
        for name, group in groupby(rows, key=lambda row: row["key_name"]):
            parts = list(group)
            columns = [part["column_name"] or part["expression"] for part in parts]
            found.append(Index(name, columns, not int(parts[0]["non_unique"]), name == "PRIMARY"))
        return found

    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        """Return the references."""
        found = []
        for _, group in groupby(self.fetch(_FOREIGN_KEYS.format(_literal(table.name))), lambda row: row[0]):
            _, columns, targets, references = zip(*group, strict=True)
            found.append(ForeignKey(list(columns), targets[0], list(references)))
        return found

    def quote(self, name: str) -> str:
        """Return a name in backticks."""
        return "`" + name.replace("`", "``") + "`"

    def _limit_time(self, seconds: float) -> None:
        if self._is_mariadb:
            self.fetch(f"SET SESSION max_statement_time = {max(seconds, 0.001)}")
        else:
            self.fetch(f"SET SESSION max_execution_time = {math.ceil(seconds * 1000)}")

    def _require_query(self, sql: str) -> None:
        _refuse_active_comments(sql)
        # A server may lack these catalogs, and a user who is no administrator may not read the second.
        declared = (self.try_fetch(_STORED_FUNCTIONS) or []) + (self.try_fetch(_LOADED_FUNCTIONS) or [])
        names = [*_BUILT_IN_FUNCTIONS, *(_without_accents(name) for (name,) in declared)]
        refuse_functions(names, _without_accents(sql))
        with self.reporting_errors():
            self._prepare(sql)
        # A text that parses both alone and in parentheses cannot have closed them itself.
        try:
            self._prepare(f"SELECT EXISTS (\n{sql}\n)")
        except Exception:
            message = "Only a query is run, and it may have no INTO. It must be valid as a subquery."
            raise Refusal(message, "permission_denied") from None

    def _prepare(self, sql: str) -> None:
        self.fetch(f"SET @manydoor_sql = {_literal(sql)}")
        self.fetch("PREPARE manydoor_statement FROM @manydoor_sql")

    def _run(self, sql: str, limit: int) -> Result:
        self.fetch(f"SET SESSION sql_select_limit = {limit + 1}")
        try:
            with self.reporting_errors(), closing(self.connection.cursor()) as cursor:
                self._prepare(sql)
                self._limit_time(self.seconds)
                cursor.execute("EXECUTE manydoor_statement")
                return first_rows(cursor, limit)
        finally:
            self._limit_time(OWN_SECONDS)
            self.fetch("SET SESSION sql_select_limit = DEFAULT")
            self.fetch("ROLLBACK")

    def _sampling(self, sample: Sample) -> str:
        column, table = self.quote(sample.column), sample.table.sql_name
        if sample.order:
            return f"SELECT {column} FROM {table} ORDER BY {column} {sample.order} LIMIT 1"
        # With no index, every column's value comes from the same row, which a unique key then finds.
        return f"SELECT {column} FROM {table} USE INDEX () WHERE {column} IS NOT NULL LIMIT 1"


def _literal(text: str) -> str:
    """Spell a text so that no `sql_mode`, quote or driver's placeholder can change its meaning."""
    return f"_utf8mb4 X'{text.encode().hex()}'"


def _refuse_active_comments(sql: str) -> None:
    # The server runs what these hold, and a hint can lift the time limit.
    if re.search(r"/\*(?:M?!|\+)", sql):
        raise Refusal("A comment that begins /*! or /*+ is refused.", "permission_denied")


def _without_accents(text: str) -> str:
    """The server finds a stored function by a name with any accents."""
    letters = unicodedata.normalize("NFKD", text.upper())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _with_lower_limit(sql: str, most: int) -> str:
    """Lower the statement's own LIMIT, which would override `sql_select_limit`."""
    statement = query = parse(sql, "mysql")
    while len(query) == 1 and query[0].kind == "group":
        query = query[0].nodes
    found = clauses(query)
    numbers = [node for node in found.get("LIMIT") or found.get("FETCH", []) if node.text.isdecimal()]
    if numbers:
        numbers[-1].text = str(min(int(numbers[-1].text), most))  # The first of two is the offset.
    return render(statement)


def _by_name(names: list[str], row: Sequence[Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in zip(names, row, strict=True)}


def _step(row: dict[str, Any]) -> Step:
    facts = ", ".join(f"{name}={row[name]}" for name in _FACTS_OF_STEP if row[name])
    alias, extra = row["table"] or "", row["extra"] or ""
    return Step(
        f"{row['id']} {row['select_type']} {alias}: {facts}",
        alias,
        is_scan=row["type"] in ("ALL", "index", "hash_ALL"),
        is_sort="filesort" in extra,
        # A sort after a join is shown on the first table, whose rows say nothing of its size.
        rows=None if "temporary" in extra else int(row["rows"] or 0),
    )
