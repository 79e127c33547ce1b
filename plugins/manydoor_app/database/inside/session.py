"""What the tools ask of a database, whichever engine it has."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from .errors import Refusal
from .syntax import Node

#: A table whose engine estimates fewer rows than this is counted, since small estimates are often stale.
_LEAST_ESTIMATE = 10_000
_MAX_COUNTED = 100_000
#: How long to wait for a table that another session has locked, as a running migration does.
LOCK_SECONDS = 2
#: How long a statement of our own may take, whatever the limit on the caller's.
OWN_SECONDS = 10
MAX_PLAN_LINES = 1000
#: Reading stops after the row that passes this size.
MAX_BYTES = 20_000_000


class Table(NamedTuple):
    """A table or a view."""

    name: str
    sql_name: str
    """How a statement spells it."""
    is_view: bool
    estimate: int | None = None


class Column(NamedTuple):
    """A column of a table."""

    name: str
    type: str
    is_nullable: bool
    default: str | None


class Index(NamedTuple):
    """An index, or a primary key."""

    name: str
    columns: list[str]
    """Names, or the text of expressions."""
    is_unique: bool
    is_primary: bool
    where: str | None = None


class ForeignKey(NamedTuple):
    """A reference from some columns to those of another table."""

    columns: list[str]
    table: str
    references: list[str]


class Size(NamedTuple):
    """How many rows a table has."""

    rows: int
    qualifier: str = ""
    """`about`, `at least`, or nothing for an exact count."""

    def __str__(self) -> str:
        return f"{self.qualifier} {self.rows:,} rows".strip()


class Result(NamedTuple):
    """The first rows of a statement."""

    columns: list[str]
    rows: list[Sequence[Any]]
    has_more: bool


class Step(NamedTuple):
    """A line of a plan."""

    text: str
    alias: str = ""
    """What the statement calls the table that this step reads."""
    table: str = ""
    """That table's own name, if the engine tells it."""
    is_scan: bool = False
    is_sort: bool = False
    rows: int | None = None


class Sample(NamedTuple):
    """Where to get a likely value for a placeholder, for an engine that cannot plan without one."""

    table: Table
    column: str
    order: str = ""
    """`ASC` or `DESC`, to take the least or the greatest value."""


class Session(ABC):
    """A driver's connection, which the database has been told to keep from writing.

    `select` and `plan` take the caller's SQL, and raise `Refusal`. The rest run only statements of our own,
    and pass a driver's errors on.
    """

    vendor: str
    #: How a statement that reads may begin.
    reading_keywords: tuple[str, ...]
    #: Matches the messages with which the engine refuses to do more than read.
    denial: str

    def __init__(self, connection: Any, seconds: float) -> None:
        self.connection = connection
        self.seconds = seconds

    @staticmethod
    @contextmanager
    def connecting() -> Iterator[None]:
        """Guard the making of the connection. Most engines need nothing."""
        yield

    @abstractmethod
    def identity(self) -> dict[str, str]:
        """Return the engine with its version, and the database's name, as the connection reports them."""

    @abstractmethod
    def select(self, sql: str, limit: int) -> Result:
        """Run one of the caller's statements, and return at most `limit` rows."""

    @abstractmethod
    def plan(self, statement: list[Node], samples: dict[Node, Sample]) -> list[Step]:
        """Return the plan of a SELECT that may have placeholders, without running it."""

    @abstractmethod
    def read_tables(self) -> list[Table]:
        """Return the tables and views, without the engine's own."""

    @abstractmethod
    def columns(self, tables: Sequence[Table]) -> dict[str, list[Column]]:
        """Return the columns of some tables, by the name of each."""

    @abstractmethod
    def indexes(self, table: Table) -> list[Index]:
        """Return a table's usable indexes."""

    @abstractmethod
    def foreign_keys(self, table: Table) -> list[ForeignKey]:
        """Return the references from a table to others."""

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables and views by name, in order."""
        return {table.name: table for table in sorted(self.read_tables())}

    def tables_named(self, names: set[str]) -> list[Table]:
        """Return the tables whose names, in small letters and without a schema, are among some names."""
        return [table for name, table in self.tables.items() if name.rpartition(".")[2].lower() in names]

    def size(self, table: Table) -> Size | None:
        """Return a table's rough size. It is None for a view, and for a table that cannot be read."""
        if table.is_view:
            return None
        if table.estimate and table.estimate >= _LEAST_ESTIMATE:
            return Size(table.estimate, "about")
        counting = f"SELECT count(*) FROM (SELECT 1 FROM {table.sql_name} LIMIT {_MAX_COUNTED}) AS counted"
        counted = self.try_fetch(counting)
        if counted is None:
            return None
        rows = counted[0][0]
        return Size(rows, "at least" if rows == _MAX_COUNTED else "")

    def quote(self, name: str) -> str:
        """Return a name as a statement must spell it."""
        return '"' + name.replace('"', '""') + '"'

    def fetch(self, sql: str) -> list[Any]:
        """Run a statement of our own, and return its rows."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []

    def try_fetch(self, sql: str) -> list[Any] | None:
        """Do as `fetch` does, but return None if the statement fails."""
        try:
            return self.fetch(sql)
        except Exception:  # The drivers' errors have no common class.
            self.recover()
            return None

    def recover(self) -> None:  # noqa: B027  Most engines need nothing.
        """Make the connection usable after a statement has failed."""

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Guard a block that runs the caller's SQL.

        Raises:
            Refusal: The driver raised an error, or the block took the whole time limit.
        """
        began = time.monotonic()
        refusal = None
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            message = message_of(error)
            is_denied = re.search(self.denial, message)
            if is_denied:
                refusal = Refusal(f"{message}. Only one statement that reads is run.", "permission_denied")
            else:
                refusal = Refusal(message)
        # MySQL ends some functions at the limit with a made-up result, and no error.
        if time.monotonic() - began >= self.seconds:
            advice = "db_explain shows its plan, and `timeout` in [plugins.db] sets the limit."
            raise Refusal(f"The statement was stopped after {self.seconds:g} s. {advice}", "timeout")
        if refusal:
            raise refusal


def first_rows(cursor: Any, limit: int) -> Result:
    """Read a cursor up to a number of rows, or until they are too large."""
    names = [column[0] for column in cursor.description or ()]
    rows: list[Sequence[Any]] = []
    size = 0
    for row in iter(cursor.fetchone, None):
        if len(rows) == limit or size > MAX_BYTES:
            return Result(names, rows, has_more=True)
        rows.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
    return Result(names, rows, has_more=False)


def message_of(error: BaseException) -> str:
    """Return what a driver's error says, without the lines that repeat our own wrapping of a statement."""
    error = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's.
    has_number = len(error.args) == 2 and isinstance(error.args[0], int)
    text = str(error.args[1] if has_number else error)
    first_line = re.sub(r"^<class '[\w.]+'>: ", "", text.partition("\n")[0])
    hints = re.findall(r"(?m)^HINT: +(.*)", text)
    return ". ".join(part.rstrip(".") for part in (first_line, *hints))[:1000]


def refuse_functions(names: Sequence[str], sql: str) -> None:
    """Refuse a statement that has one of some names anywhere, so that no quoting can hide a call.

    Raises:
        Refusal: It has one.
    """
    sql = sql.lower()
    for name in map(str.lower, names):
        if name in sql and re.search(rf"(?<![a-z_]){re.escape(name)}(?![a-z\d_])", sql):
            reason = "that function may do more than read. Its name is refused even inside a string"
            raise Refusal(f"The statement names {name}, and {reason}.", "permission_denied")
