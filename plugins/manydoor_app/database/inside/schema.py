"""A page of a database's tables, or one table in full."""

from typing import Any

from .databases import Database
from .session import Column, Index, Session, Table

#: More tables than this would not fit in a reply.
_PAGE_TABLES = 150
#: A list of up to this many tables names their columns too.
_FEW_TABLES = 30


def schema(database: Database, session: Session, table: str | None, offset: int) -> dict[str, Any]:
    """Return the `table` that a name or a model's name picks, or else the `tables` whose names contain it."""
    wanted = (table or "").strip('"`').lower()
    exact = [found for found in session.tables.values() if wanted in _names(found, database)]
    exact = [found for found in exact if found.name == table] or exact
    if len(exact) == 1:
        return {"table": _in_full(exact[0], database, session)}
    matches = exact or [found for found in session.tables.values() if wanted in found.name.lower()]
    page = matches[offset : offset + _PAGE_TABLES]
    listed = [_in_brief(found, database, session) for found in page]
    if len(matches) <= _FEW_TABLES:
        columns = session.columns(page)
        for entry in listed:
            entry["columns"] = ", ".join(column.name for column in columns[entry["name"]])
    return {"tables": listed, "total": len(matches), "names": [] if matches else list(session.tables)}


def _names(table: Table, database: Database) -> tuple[str, ...]:
    model = database.models.get(table.name)
    label = model.name.lower() if model else table.name.lower()
    return table.name.lower(), label, label.rpartition(".")[2]


def _in_brief(table: Table, database: Database, session: Session) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": table.name}
    if table.is_view:
        entry["view"] = True
    elif size := session.size(table):
        entry["rows"] = size.rows
        if size.qualifier:
            entry["rows_are"] = size.qualifier
    if model := database.models.get(table.name):
        entry.update(model.summary())
    return entry


def _in_full(table: Table, database: Database, session: Session) -> dict[str, Any]:
    return {
        **_in_brief(table, database, session),
        "columns": [_column(column) for column in session.columns([table])[table.name]],
        "indexes": [_index(index) for index in session.indexes(table)],
        "foreign_keys": [
            f"({', '.join(key.columns)}) references {key.table} ({', '.join(key.references) or 'its key'})"
            for key in session.foreign_keys(table)
        ],
    }


def _column(column: Column) -> str:
    words = [column.name, column.type]
    if not column.is_nullable:
        words.append("NOT NULL")
    if column.default is not None:
        words.append(f"DEFAULT {column.default}")
    return " ".join(filter(None, words))


def _index(index: Index) -> str:
    words = [index.name, f"({', '.join(index.columns)})"]
    if index.is_primary:
        words.append("PRIMARY KEY")
    elif index.is_unique:
        words.append("UNIQUE")
    if index.where:
        words.append(f"WHERE {index.where}")
    return " ".join(words)
