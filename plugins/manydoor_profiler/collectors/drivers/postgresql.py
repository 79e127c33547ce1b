"""Queries of psycopg 2, psycopg 3 and asyncpg."""

import functools
from collections.abc import Callable, Generator
from importlib import import_module
from typing import Any

from manydoor_profiler import Collector, current
from manydoor_profiler._recording.gaps import note_gap
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.tracing import Call, around
from manydoor_profiler.collectors.drivers import queries, subclasses

_DIALECT = "postgresql"
_QUERY_METHODS = ("execute", "executemany")
_PSYCOPG2_COMMANDS = {
    "callproc": "SELECT * FROM {1}(...)",
    "copy_expert": "{1}",
    "copy_from": "COPY {2} FROM STDIN",
    "copy_to": "COPY {2} TO STDOUT",
}
_ASYNCPG_QUERIES = (*_QUERY_METHODS, "fetch", "fetchrow", "fetchval", "fetchmany")
_ASYNCPG_COMMANDS = {
    "copy_from_query": "COPY ({1}) TO STDOUT",
    "copy_from_table": "COPY {1} TO STDOUT",
    "copy_records_to_table": "COPY {1} FROM STDIN",
    "copy_to_table": "COPY {1} FROM STDIN",
}


def _psycopg_target(cursor: Any) -> str:
    info = cursor.connection.info
    return queries.target(_DIALECT, info.host, info.port, info.dbname)


@functools.lru_cache(256)
def _psycopg2_cursor_class(factory: type, is_on_server: bool) -> Any:
    subclass = subclasses.cursor_class(factory, (*_QUERY_METHODS, *_PSYCOPG2_COMMANDS), is_lazy=is_on_server)
    queries.trace_queries(subclass, _QUERY_METHODS, _DIALECT, _psycopg_target)
    queries.trace_commands(subclass, _PSYCOPG2_COMMANDS, _DIALECT, _psycopg_target)
    return subclass


class Psycopg2(Collector):
    """Records the queries of each psycopg2 connection that is opened from now on."""

    def install(self) -> None:
        """Wrap the function behind `connect`, which pools call too, and replace the class of connection."""
        psycopg2: Any = import_module("psycopg2")
        plain_connection, plain_cursor = psycopg2.extensions.connection, psycopg2.extensions.cursor
        plain_connect = psycopg2._connect

        def cursor(
            connection: Any, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any
        ) -> Any:
            factory = cursor_factory or connection.cursor_factory or plain_cursor
            if subclasses.is_subclass(factory, plain_cursor, "psycopg2"):
                with guard("record a psycopg2 cursor"):
                    factory = _psycopg2_cursor_class(factory, name is not None)
            return plain_connection.cursor(connection, name, factory, *args, **kwargs)

        layer = subclasses.lookalike(plain_connection)
        layer.cursor = cursor
        connection_class = functools.lru_cache(256)(subclasses.with_layer)

        def connect(dsn: str, connection_factory: Any = None, **options: Any) -> Any:
            factory = connection_factory or plain_connection
            if subclasses.is_subclass(factory, plain_connection, "psycopg2"):
                with guard("record a psycopg2 connection"):
                    factory = connection_class(factory, plain_connection, layer)
            if any(options.values()):
                note_gap("Queries on psycopg2's asynchronous connections are counted, but not timed.")
            return plain_connect(dsn, connection_factory=factory, **options)

        psycopg2._connect = connect
        subclasses.take_over(plain_connection, layer, "psycopg2", lambda found: not found.closed)


def _around_steps(owner: type, method: str, note: Callable[[Call], object]) -> None:
    """Do as `around` does for one of the generators with which psycopg 3 talks to the server."""
    original = getattr(owner, method)

    @functools.wraps(original)
    def steps(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (recording := current()) is None:
            return (yield from original(*args, **kwargs))
        call = Call(recording, "sql", note, args, kwargs)
        try:
            return (yield from original(*args, **kwargs))
        except Exception as error:
            call.error = error
            raise
        finally:
            with guard("record sql"):
                note(call)
            call.error = None

    setattr(owner, method, steps)


class Psycopg(Collector):
    """Records the queries of psycopg 3, sync and async."""

    def install(self) -> None:
        """Trace each class of cursor, and COPY."""
        psycopg = import_module("psycopg")

        def note_start(call: Call) -> None:
            queries.note_any_query(call, call.args[1], _DIALECT, _psycopg_target, call.args[0])

        def note_copy(call: Call) -> None:
            queries.note_fetch(call, call.args[0].cursor)

        for cursor in (psycopg.Cursor, psycopg.AsyncCursor):
            queries.trace_queries(cursor, _QUERY_METHODS, _DIALECT, _psycopg_target)
            # `stream` and `copy` return before their work begins.
            _around_steps(cursor, "_stream_send_gen", note_start)
            _around_steps(cursor, "_stream_fetchone_gen", queries.note_fetch)
            _around_steps(cursor, "_start_copy_gen", note_start)
        for cursor in (psycopg.ServerCursor, psycopg.AsyncServerCursor):
            queries.trace_queries(cursor, ["execute"], _DIALECT, _psycopg_target)
            _around_steps(cursor, "_fetch_gen", queries.note_fetch)
        for copy in (psycopg.Copy, psycopg.AsyncCopy):
            for method in ("read", "read_row", "write", "write_row", "finish"):
                around(copy, method, "sql", note_copy)


def _asyncpg_target(connection: Any) -> str:
    address = connection._addr
    host, port = address if isinstance(address, tuple) else (address, None)
    return queries.target(_DIALECT, host, port, connection._params.database)


class Asyncpg(Collector):
    """Records the queries of asyncpg's connections, pools, prepared statements and cursors."""

    def install(self) -> None:
        """Trace the methods that reach the server."""
        asyncpg = import_module("asyncpg")
        connection = asyncpg.Connection

        def target_of(statement: Any) -> str:
            return _asyncpg_target(statement._connection)

        def note_prepared(call: Call) -> None:
            statement = call.args[0]
            queries.note_driver_query(call, statement._query, _DIALECT, target_of, statement)

        def note_if_failed(call: Call) -> None:
            if call.error is not None:
                queries.note_driver_query(call, call.argument(1, "query"), _DIALECT, _asyncpg_target, None)

        methods = [method for method in _ASYNCPG_QUERIES if hasattr(connection, method)]
        queries.trace_queries(connection, methods, _DIALECT, _asyncpg_target)
        queries.trace_commands(connection, _ASYNCPG_COMMANDS, _DIALECT, _asyncpg_target)
        around(connection, "prepare", "sql", note_if_failed)
        around(
            asyncpg.prepared_stmt.PreparedStatement, "_PreparedStatement__do_execute", "sql", note_prepared
        )
        for method in ("_bind", "_bind_exec"):
            around(asyncpg.cursor.BaseCursor, method, "sql", note_prepared)
        queries.trace_fetches(asyncpg.cursor.BaseCursor, ["_exec"])
        # A pool resets each connection that it takes back, which is no query of the app's.
        around(connection, "reset", "sql", lambda call: None)
