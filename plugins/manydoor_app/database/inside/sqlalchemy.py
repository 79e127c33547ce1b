"""SQLAlchemy's engines and models, also under Flask-SQLAlchemy and SQLModel."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import MetaData, event
from sqlalchemy.engine import Engine
from sqlalchemy.util import greenlet_spawn

from ...actions import Booted
from ...describing.code import Code
from ...describing.objects import is_a
from ...describing.sqlalchemy import all_mappers
from .databases import Database, Migrations, Model


def databases(booted: Booted, code: Code, configured: str | None) -> list[Database]:
    """Return a database for each engine, the likeliest to be the app's own first.

    Of several engines for one database, such as a sync and an async one, the first is kept.
    """
    extensions = booted.app.extensions if is_a(booted.app, "flask.Flask") else {}
    found: dict[object, Database] = {}
    for alias, engine, metadata in _engines(extensions.get("sqlalchemy"), code, configured):
        url = engine.url
        if any(database.alias == alias for database in found.values()):
            alias = f"{alias}_{len(found) + 1}"
        database = SqlAlchemyDatabase(alias, engine, metadata, code, booted.root, extensions.get("migrate"))
        found.setdefault((engine.name, url.host, url.port, url.database), database)
    return list(found.values())


def _engines(flask_db: Any, code: Code, configured: str | None) -> Iterator[tuple[str, Any, MetaData | None]]:
    """Yield each engine with a name, and with its tables where those are known."""
    if configured:
        module, _, name = configured.partition(":")
        value = getattr(import_module(module), name.removesuffix("()"))
        yield "default", _sync_engine(value() if name.endswith("()") else value), None
    binds = getattr(flask_db, "engines", {})
    for key in sorted(binds, key=lambda key: key is not None):
        yield key or "default", binds[key], flask_db.metadatas.get(key)
    named = [
        (name, _sync_engine(value))
        for module in code.modules.values()
        for name, value in vars(module).items()
        if _is_engine(_sync_engine(value))
    ]
    for name, engine in sorted(named, key=lambda pair: (pair[0] != "engine", pair[0])):
        yield name, engine, None
    # An engine may be held by any object, such as a manager of sessions.
    for engine in sorted(filter(_is_engine, gc.get_objects()), key=str):
        yield Path(engine.url.database or engine.name).stem, engine, None


def _is_engine(value: object) -> bool:
    return issubclass(type(value), Engine)  # `isinstance` would evaluate a lazy proxy.


def _sync_engine(value: Any) -> Any:
    return value.sync_engine if is_a(value, "sqlalchemy.ext.asyncio.AsyncEngine") else value


class SqlAlchemyDatabase(Database):
    """An engine. An async one is driven through its sync face, as SQLAlchemy's own `run_sync` does."""

    def __init__(
        self, alias: str, engine: Any, metadata: MetaData | None, code: Code, root: Path, flask_migrate: Any
    ) -> None:
        url = engine.url
        host = ":".join(str(part) for part in (url.host, url.port) if part)
        super().__init__(alias, engine.name, url.database or "", host)
        self._engine = engine
        self._metadata = metadata
        self._code = code
        self._root = root
        self._flask_migrate = flask_migrate
        self._connection: Any = None

    def run(self, work: Callable[[], Any]) -> Any:
        """Call a function, inside an event loop if the engine is async."""
        if not self._engine.dialect.is_async:
            return work()
        self._engine.dispose(close=False)  # A connection in the pool belongs to another loop.
        return asyncio.run(greenlet_spawn(work))

    @contextmanager
    def connect(self) -> Iterator[Any]:
        """Yield the connection that Alembic then uses, so that the session's guards hold for it too."""
        if self._engine.driver == "aiosqlite":
            event.listen(self._engine, "do_connect", _allow_any_thread)
        with self._engine.connect() as self._connection:
            pooled = self._connection.connection
            try:
                # aiosqlite only passes calls to a thread, and the guards need the connection that it wraps.
                yield getattr(pooled.driver_connection, "_conn", pooled.dbapi_connection)
            finally:
                self._connection.invalidate()  # It must not go back to the pool with the session's settings.

    def read_models(self) -> dict[str, Model]:
        """Return the mapped classes, and the tables that have none."""
        classes = {mapper.local_table: mapper.class_ for mapper in all_mappers() if not mapper.single}
        found = {}
        for metadata in self._all_metadata():
            for table in metadata.tables.values():
                is_default_schema = table.schema == self._engine.dialect.default_schema_name
                model = classes.get(table)
                found[table.name if is_default_schema else table.fullname] = Model(
                    model.__name__ if model else f"Table {table.name}",
                    partial(self._code.source, model) if model else lambda: None,
                    {column.name: column.key for column in table.columns},
                )
        return found

    def index_declaration(self, model: Model, name: str, columns: list[str]) -> str:
        """Return an item for the model's `__table_args__`."""
        arguments = ", ".join(f'"{text}"' for text in (name, *(model.fields[column] for column in columns)))
        return f"Index({arguments}) in __table_args__"

    def migrations(self, *, with_drift: bool) -> Migrations:
        """Return what Alembic would upgrade, and what it would generate."""
        from .alembic import migrations

        metadata = self._all_metadata() if with_drift else []
        return migrations(self._connection, metadata, self._root, self._flask_migrate)

    def _all_metadata(self) -> list[MetaData]:
        if self._metadata is not None:
            return [self._metadata]
        own_mappers = [mapper for mapper in all_mappers() if mapper.class_.__module__ in self._code.modules]
        values = [value for module in self._code.modules.values() for value in vars(module).values()]
        found = [mapper.registry.metadata for mapper in own_mappers]
        found += [value for value in values if type(value) is MetaData]
        found += [value.metadata for value in values if is_a(value, "sqlalchemy.Table")]
        return list(dict.fromkeys(found))


def _allow_any_thread(_dialect: object, _record: object, _arguments: object, options: dict[str, Any]) -> None:
    options["check_same_thread"] = False
