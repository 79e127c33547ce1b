"""Records the queries that Django and SQLAlchemy run, and the credentials among the rows that they fetch."""

import re
import sys
from contextlib import closing
from functools import partial
from importlib import import_module
from time import perf_counter
from types import FrameType
from typing import Any

from ..describing.code import Code
from ..describing.objects import django_settings
from .columns import Suspects
from .errors import CALLERS_CODE
from .showing import cut

_PLACEHOLDER = r"(?:\?|%s|\$\d+|%\(\w+\)s)(?:::\w+)?"
_PLACEHOLDER_LIST = re.compile(rf"\({_PLACEHOLDER}(?:, {_PLACEHOLDER})++\)")
_COLUMN = r"""[\w"`]++(?:\.[\w"`]++)++(?: AS [\w"`]++)?"""
_COLUMN_LIST = re.compile(rf"""(?<![\w"`.])({_COLUMN})(?:, {_COLUMN}){{3,}}""")
_WRITE = re.compile(r"(?i)\s*(?:insert|update|delete)\b")
_CHECK_CLIENT = "SET client_connection_check_interval = '500ms'"
_MAX_KEPT = 2000
_MAX_SHOWN = 10
_MAX_CHARACTERS = 500
_OTHERS = "(further statements)"

Statement = dict[str, Any]


class Queries:
    """Counts and times each statement, from every thread, for the rest of the process's life."""

    def __init__(self, code: Code, suspects: Suspects) -> None:
        self._code = code
        self._suspects = suspects
        self._statements: dict[str, Statement] = {}
        self._running: dict[object, tuple[Statement, float]] = {}
        self._writing: set[object] = set()
        if "django.db" in sys.modules:
            self._watch_django()
        if "sqlalchemy" in sys.modules:
            self._watch_sqlalchemy()

    @property
    def has_uncommitted_writes(self) -> bool:
        """Whether a connection of SQLAlchemy has written in a transaction that is still open."""
        return bool(self._writing)

    def report(self) -> dict[str, Any] | None:
        """Return the totals, and the statements that took longest in the order of their first runs."""
        for run in list(self._running):  # The time limit has come in the middle of these.
            self._end(run)
        statements = list(self._statements.values())
        if not statements:
            return None
        slowest = sorted(statements, key=lambda statement: -statement["ms"])[:_MAX_SHOWN]
        report = {
            "count": sum(statement["count"] for statement in statements),
            "ms": round(sum(statement["ms"] for statement in statements), 2),
            "statements": [_in_brief(statement) for statement in statements if statement in slowest],
        }
        if len(statements) > _MAX_SHOWN:
            report["note"] = f"These are the {_MAX_SHOWN} of {len(statements)} statements that took longest."
        return report

    def _start(self, sql: str, run: object) -> None:
        """Count a run of a statement. `run` is any key by which `_end` will know it."""
        sql = _PLACEHOLDER_LIST.sub("(…)", sql)
        if sql not in self._statements and len(self._statements) >= _MAX_KEPT:
            sql = _OTHERS
        if sql not in self._statements:
            self._statements[sql] = {"sql": sql, "count": 0, "ms": 0.0, **self._source()}
        self._statements[sql]["count"] += 1
        self._running[run] = self._statements[sql], perf_counter()

    def _end(self, run: object) -> None:
        if started := self._running.pop(run, None):
            statement, start_time = started
            statement["ms"] += (perf_counter() - start_time) * 1000

    def _source(self) -> dict[str, str]:
        """Find the innermost line of the project or the caller. An async query's stack has none."""
        frame: FrameType | None = sys._getframe()
        while frame:
            file = frame.f_code.co_filename
            shown = file if file == CALLERS_CODE else self._code.project_file(file)
            if shown and frame.f_globals.get("__package__") != __package__:
                return {"source": f"{shown}:{frame.f_lineno}"}
            frame = frame.f_back
        return {}

    def _watch_django(self) -> None:
        def wrap(execute: Any, sql: object, params: object, many: bool, context: dict[str, Any]) -> Any:
            self._start(str(sql), context["cursor"])
            try:
                result = execute(sql, params, many, context)
            finally:
                self._end(context["cursor"])
            context["cursor"].cursor = self._suspects.watched(context["cursor"].cursor, str(sql))
            return result

        def attach(connection: Any, **_: object) -> None:
            if wrap not in connection.execute_wrappers:
                connection.execute_wrappers.insert(0, wrap)  # The app's own wrappers pop the last.
            if connection.vendor == "postgresql" and connection.connection and not connection.in_atomic_block:
                _end_queries_with_client(connection.connection)

        # Each thread has connections of its own, and async queries run on other threads.
        import_module("django.db.backends.signals").connection_created.connect(attach, weak=False)
        if django_settings():
            for connection in sys.modules["django.db"].connections.all(initialized_only=True):
                attach(connection)

    def _watch_sqlalchemy(self) -> None:
        def before(conn: Any, statement: str, **_: object) -> None:
            self._start(statement, conn)

        def after(conn: Any, statement: str, context: Any, **_: object) -> None:
            self._end(conn)
            if context:
                context.cursor = self._suspects.watched(context.cursor, statement)
            if (
                _WRITE.match(statement)
                and conn.get_execution_options().get("isolation_level") != "AUTOCOMMIT"
            ):
                self._writing.add(conn)

        def connected(conn: Any, **_: object) -> None:
            if conn.dialect.name == "postgresql" and _CHECK_CLIENT not in conn.info:
                conn.info[_CHECK_CLIENT] = True
                _end_queries_with_client(conn.connection)

        def end_transaction(conn: Any) -> None:
            self._writing.discard(conn)

        listen = partial(sys.modules["sqlalchemy"].event.listen, sys.modules["sqlalchemy"].engine.Engine)
        listen("engine_connect", connected, named=True)
        listen("before_cursor_execute", before, named=True)
        listen("after_cursor_execute", after, named=True)
        listen("handle_error", lambda context: self._end(context.connection))
        listen("commit", end_transaction)
        listen("rollback", end_transaction)


def _in_brief(statement: Statement) -> Statement:
    sql = _COLUMN_LIST.sub(r"\1, …", " ".join(statement["sql"].split()))
    return {**statement, "sql": cut(sql, _MAX_CHARACTERS), "ms": round(statement["ms"], 2)}


def _end_queries_with_client(connection: Any) -> None:
    """Have PostgreSQL stop a query once this process is killed. By default it runs on to its end."""
    try:
        with closing(connection.cursor()) as cursor:
            cursor.execute(_CHECK_CLIENT)
        connection.commit()
    except Exception:  # The server is older than 14, or runs on Windows. Drivers' errors share no class.
        connection.rollback()
