"""Queries of PyMySQL."""

from importlib import import_module
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler.collectors.drivers import queries


def _target(cursor: Any) -> str:
    connection = cursor.connection
    if connection.unix_socket:
        return queries.target("mysql", connection.unix_socket, None, connection.db)
    return queries.target("mysql", connection.host, connection.port, connection.db)


class PyMysql(Collector):
    """Records the queries of PyMySQL's cursors, and the time in which unbuffered ones fetch."""

    def install(self) -> None:
        """Trace the base class of all cursors."""
        pymysql = import_module("pymysql")
        cursors = pymysql.cursors
        queries.trace_queries(cursors.Cursor, ("execute", "executemany"), "mysql", _target)
        queries.trace_commands(cursors.Cursor, {"callproc": "CALL {1}(...)"}, "mysql", _target)
        queries.trace_fetches(cursors.SSCursor, ("read_next", "fetchmany", "fetchall"))
