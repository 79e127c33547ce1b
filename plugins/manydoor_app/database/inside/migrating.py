"""Unapplied migrations, and the one that explains an error about a missing table or column."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .databases import Database, Migration
from .session import Session

# As SQLite, PostgreSQL and MySQL word it.
MISSING = re.compile(
    r"no such (?:column|table): (?P<sqlite>\S+)"
    r"|(?:column|relation) (?P<postgresql>\S+) does not exist"
    r"|(?:Unknown column|Table) '(?P<mysql>[^']+)' (?:in|doesn't exist)"
)
_MAX_NAMED = 3


def migrations(database: Database, session: Session, root: Path) -> dict[str, Any]:
    """Return the unapplied migrations, the drift, and what the models have and the database lacks."""
    found = database.migrations(with_drift=True)
    return {
        **vars(found),
        "unapplied": [_described(migration, root) for migration in found.unapplied],
        "missing": list(_missing(database, session)),
    }


def hint(message: str, database: Database, session: Session, root: Path) -> str:
    """Return a line that explains an error about a missing table or column, and "" for any other error."""
    error = MISSING.search(message)
    if error is None:
        return ""
    name = error[error.lastgroup or 0].replace('"', "").rstrip(".").rpartition(".")[2]
    try:
        found = database.migrations(with_drift=False)
    except Exception:
        return "\nThe app's migrations could not be read. db_migrations says why."
    model = database.models.get(name)
    # Django's migrations name a model and not its table, and a foreign key without its `_id`.
    names = [name, model.name.rpartition(".")[2] if model else name.removesuffix("_id")]
    quoted = re.compile(rf"""(?i)["'](?:{"|".join(map(re.escape, names))})["']""")
    naming = [migration for migration in found.unapplied if quoted.search(_text(migration.file))]
    if naming:
        files = " or ".join(_described(migration, root)["file"] for migration in naming[:_MAX_NAMED])
        # After "token:", the redactor would take a file for a secret.
        return f"\nThe unapplied migration {files} names {name}. Run: {found.command}"
    if any(missing.rpartition(".")[2] == name for missing in _missing(database, session)):
        return f"\nA model has {name}, and no unapplied migration names it. db_migrations shows the drift."
    if found.unapplied:
        count = len(found.unapplied)
        return f"\nNo unapplied migration (of {count}) names {name}. db_schema shows what there is."
    return "\ndb_schema shows what there is."


def _missing(database: Database, session: Session) -> Iterator[str]:
    models = {name: model for name, model in database.models.items() if model.is_managed}
    columns = session.columns([session.tables[name] for name in models if name in session.tables])
    for table, model in models.items():
        if table not in columns:
            yield table
            continue
        present = {column.name.lower() for column in columns[table]} | {"rowid"}  # SQLite does not list it.
        yield from (f"{table}.{column}" for column in model.fields if column.lower() not in present)


def _described(migration: Migration, root: Path) -> dict[str, str]:
    return {"name": migration.name, "file": migration.file.removeprefix(f"{root}{os.sep}")}


def _text(file: str) -> str:
    return Path(file).read_text("utf-8", errors="replace")
