"""Queries of sqlite3 and aiosqlite. SQLite works as rows are fetched, so that time is the query's too."""

import functools
import os
import sqlite3
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.tracing import Call, around
from manydoor_profiler.collectors.drivers import queries, subclasses

_QUERY_METHODS = ("execute", "executemany", "executescript")
_AIOSQLITE_QUERIES = (*_QUERY_METHODS, "_execute_insert", "_execute_fetchall")
_FACTORY_POSITION = 5


def _target(connection: Any) -> str | None:
    return getattr(connection, "_manydoor_target", None)


@functools.lru_cache(256)
def _cursor_class(factory: type) -> Any:
    def target_of(cursor: Any) -> str | None:
        return _target(cursor.connection)

    subclass = subclasses.cursor_class(factory, _QUERY_METHODS, is_lazy=True)
    queries.trace_queries(subclass, ("execute", "executemany"), "sqlite", target_of)
    queries.trace_commands(subclass, {"executescript": "{1}"}, "sqlite", target_of)
    return subclass


class Connection(sqlite3.Connection):
    """A connection whose cursors are recorded."""

    __module__ = "sqlite3"

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        """Return a cursor of a recorded subclass of `factory`."""
        if subclasses.is_subclass(factory, sqlite3.Cursor, "sqlite3"):
            factory = _cursor_class(factory)
        return super().cursor(factory)

    # The driver's shortcuts make a plain cursor, and never call a subclass's `cursor`.
    def execute(self, *args: Any) -> Any:
        """Run a statement on a new cursor."""
        return Connection.cursor(self).execute(*args)

    def executemany(self, *args: Any) -> Any:
        """Run a statement for each set of parameters on a new cursor."""
        return Connection.cursor(self).executemany(*args)

    def executescript(self, *args: Any) -> Any:
        """Run a script on a new cursor."""
        return Connection.cursor(self).executescript(*args)


@functools.lru_cache(256)
def _connection_class(factory: Any) -> Any:
    subclass = subclasses.with_layer(factory, sqlite3.Connection, Connection)
    # The app's own method may call the driver's by its name, and so pass by the layer.
    overridden = [name for name in _QUERY_METHODS if getattr(subclass, name) is not getattr(Connection, name)]
    for method in overridden:
        around(subclass, method, "sql", _note_shortcut)
    return subclass


def _note_shortcut(call: Call) -> None:
    queries.note_driver_query(call, call.argument(1, "sql"), "sqlite", _target, call.result)


def _recorded_factory(factory: Any) -> Any:
    if subclasses.is_subclass(factory, sqlite3.Connection, "sqlite3"):
        with guard("record a sqlite3 connection"):
            return _connection_class(factory)
    return factory


def _is_open(connection: sqlite3.Connection) -> bool:
    try:
        return connection.total_changes >= 0
    except sqlite3.Error:
        return False


class Sqlite(Collector):
    """Records the queries of each sqlite3 connection that is opened from now on."""

    def install(self) -> None:
        """Replace `connect`, also in the modules that have imported it by name."""
        original: Any = sqlite3.connect

        @functools.wraps(original)
        def connect(*args: Any, **kwargs: Any) -> Any:
            is_own_store = str(sys._getframe(1).f_globals.get("__name__")).startswith("manydoor_profiler.")
            if is_own_store:
                return original(*args, **kwargs)
            if len(args) > _FACTORY_POSITION:
                factory = _recorded_factory(args[_FACTORY_POSITION])
                args = (*args[:_FACTORY_POSITION], factory, *args[_FACTORY_POSITION + 1 :])
            else:
                kwargs["factory"] = _recorded_factory(kwargs.get("factory", sqlite3.Connection))
            connection = original(*args, **kwargs)
            if isinstance(connection, Connection):
                path = os.fsdecode(args[0] if args else kwargs["database"])
                vars(connection)["_manydoor_target"] = queries.sqlite_target(path)
            return connection

        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and name != "_sqlite3" and vars(module).get("connect") is original:
                vars(module)["connect"] = connect
        subclasses.note_earlier_connections(sqlite3.Connection, "sqlite3", _is_open)


class Aiosqlite(Collector):
    """Records the queries of aiosqlite where they are awaited. Its thread belongs to no recording."""

    def install(self) -> None:
        """Wrap the method that hands each call to the connection's thread."""

        def target_of(connection: Any) -> str | None:
            return _target(connection._connection)

        def note(call: Call) -> None:
            function = call.args[1]
            name = getattr(function, "__name__", "")
            if name in _AIOSQLITE_QUERIES:
                cursor = call.result if name in _QUERY_METHODS else None
                queries.note_driver_query(call, call.args[2], "sqlite", target_of, cursor)
            elif name.startswith("fetch"):
                queries.note_fetch(call, function.__self__)

        around(import_module("aiosqlite.core").Connection, "_execute", "sql", note)
