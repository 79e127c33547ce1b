"""Queries of sqlite3 and aiosqlite. SQLite works as rows are fetched, so that time is the query's too."""

import functools
import gc
import os
import sqlite3
import sys
from importlib import import_module
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.imports import is_just_imported
from manydoor_profiler._recording.tracing import Call, around
from manydoor_profiler.collectors.drivers import queries, subclasses

_QUERY_METHODS = ("execute", "executemany", "executescript")
_AIOSQLITE_QUERIES = (*_QUERY_METHODS, "_execute_insert", "_execute_fetchall")
_FACTORY_POSITION = 5
# Under DEBUG, this follows each query with one of its own, which is not recorded.
_DJANGO_DEBUG_LOG = "_quote_params_for_last_executed_query"

_PlainConnection = sqlite3.Connection
_plain_connect: Any = sqlite3.connect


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


class Connection(_PlainConnection):
    """A connection whose cursors are recorded."""

    __module__ = "sqlite3"

    def __init__(self, database: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(database, *args, **kwargs)
        vars(self)["_manydoor_target"] = queries.sqlite_target(os.fsdecode(database))

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        """Return a cursor of a recorded subclass of `factory`."""
        if factory is sqlite3.Cursor and sys._getframe(1).f_code.co_name == _DJANGO_DEBUG_LOG:
            return super().cursor()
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
    subclass = subclasses.with_layer(factory, _PlainConnection, Connection)
    if subclass is factory:
        return factory
    # The app's own method may call the driver's by its name, and so pass by the layer.
    overridden = [name for name in _QUERY_METHODS if getattr(subclass, name) is not getattr(Connection, name)]
    for method in overridden:
        around(subclass, method, "sql", _note_shortcut)
    return subclass


def _note_shortcut(call: Call) -> None:
    queries.note_driver_query(call, call.argument(1, "sql"), "sqlite", _target, call.result)


def _recorded_factory(factory: Any) -> Any:
    if subclasses.is_subclass(factory, _PlainConnection, "sqlite3"):
        with guard("record a sqlite3 connection"):
            return _connection_class(factory)
    return factory


def _is_open(connection: sqlite3.Connection) -> bool:
    try:
        return connection.total_changes >= 0
    except sqlite3.Error:
        return False


def _connect(*args: Any, **kwargs: Any) -> Any:
    is_own_store = str(sys._getframe(1).f_globals.get("__name__")).startswith("manydoor_profiler.")
    if is_own_store:
        return _plain_connect(*args, **kwargs)
    if len(args) > _FACTORY_POSITION:
        factory = _recorded_factory(args[_FACTORY_POSITION])
        args = (*args[:_FACTORY_POSITION], factory, *args[_FACTORY_POSITION + 1 :])
    else:
        kwargs["factory"] = _recorded_factory(kwargs.get("factory", _PlainConnection))
    return _plain_connect(*args, **kwargs)


def _is_module_namespace(holder: object) -> bool:
    return type(holder) is dict and "__spec__" in holder


class Sqlite(Collector):
    """Records the queries of each sqlite3 connection that is opened from now on."""

    def install(self) -> None:
        """Replace `connect` and the class of connection, also in the modules that have imported them."""
        if is_just_imported("sqlite3"):  # This spares a search of the whole process.
            connect = functools.wraps(_plain_connect)(_connect)
            for module in (sqlite3, sqlite3.dbapi2):
                vars(module).update(connect=connect, Connection=Connection)
            return
        if not all(map(_is_module_namespace, gc.get_referrers(_plain_connect))):
            note_gap(
                "An object, such as a pool, took sqlite3.connect before recording began, "
                f"and its connections are not recorded. {subclasses.CURE}"
            )
        subclasses.rebind(_plain_connect, functools.wraps(_plain_connect)(_connect))
        subclasses.take_over(_PlainConnection, Connection, "sqlite3", _is_open)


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
