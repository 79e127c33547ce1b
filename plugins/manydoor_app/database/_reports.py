"""The shapes of the tools' replies."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

Cell = str | int | float | bool | None
Row = dict[str, Cell]


class About(TypedDict):
    """The database that answered."""

    alias: str
    engine: str
    name: str
    host: NotRequired[str]
    others: NotRequired[list[str]]
    note: NotRequired[str]


class Table(TypedDict):
    """A table. Only one that was asked for by name has all of these."""

    name: str
    view: NotRequired[bool]
    rows: NotRequired[int]
    rows_are: NotRequired[Literal["about", "at least"]]
    model: NotRequired[str]
    source: NotRequired[str]
    columns: NotRequired[str | list[str]]
    indexes: NotRequired[list[str]]
    foreign_keys: NotRequired[list[str]]


class Schema(TypedDict):
    """A page of tables, or one table in full."""

    tables: NotRequired[list[Table]]
    table: NotRequired[Table]
    note: NotRequired[str]
    database: About


class Rows(TypedDict):
    """The first rows of a query."""

    columns: list[str]
    rows: list[Row]
    note: NotRequired[str]
    database: About


class Finding(TypedDict):
    """A full scan or a sort of a large table, with the index that would serve or why none would."""

    table: str
    problem: str
    index: NotRequired[str]
    declare: NotRequired[str]
    advice: NotRequired[str]
    model: NotRequired[str]
    source: NotRequired[str]


class Plan(TypedDict):
    """How a statement would run."""

    findings: list[Finding]
    plan: list[str]
    note: NotRequired[str]
    database: About


class Migration(TypedDict):
    """A migration that the database lacks."""

    name: str
    file: str


class Migrations(TypedDict):
    """How a database stands to the app's migrations and models."""

    tool: str
    applied: int
    unapplied: list[Migration]
    drift: list[str]
    missing: list[str]
    note: NotRequired[str]
    database: About
