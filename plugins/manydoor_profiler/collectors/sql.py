"""Queries of the Django ORM and of SQLAlchemy. Parameters are never stored."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Mark
from manydoor_profiler._recording.sites import awaited_from
from manydoor_profiler._recording.tracing import enclosing_collector
from manydoor_profiler.collectors.drivers.queries import note_query, orm_statement, sqlite_target, target

_noting = guard("record a query")


def _execute(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    if (recording := current()) is None:
        return execute(sql, params, many, context)
    since = recording.mark()
    # The driver then takes its own call for a nested one, and records nothing.
    previous = enclosing_collector.set("sql")
    try:
        result = execute(sql, params, many, context)
    except Exception as error:
        _note_django(recording, sql, params, context, since, error)
        raise
    finally:
        enclosing_collector.reset(previous)
    _note_django(recording, sql, params, context, since, None)
    return result


def _note_django(
    recording: Recording, sql: str, params: Any, context: dict[str, Any], since: Mark, error: Exception | None
) -> None:
    try:
        connection, cursor = context["connection"], context["cursor"].cursor
        settings, dialect = connection.settings_dict, connection.vendor
        where = _target(dialect, settings["HOST"], settings["PORT"], settings["NAME"])
        note_query(recording, sql, dialect, where, since=since, error=error, cursor=cursor, parameters=params)
    except Exception as fault:
        _noting.log(fault)


@functools.lru_cache(256)
def _target(dialect: str, host: object, port: object, database: object) -> str:
    return sqlite_target(database) if dialect == "sqlite" else target(dialect, host, port, database)


def _wrap_connection(connection: Any, **_: object) -> None:
    # At the front, because the app's own `execute_wrapper` blocks pop from the back.
    if _execute not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _execute)


class DjangoSql(Collector):
    """Records the queries of Django's connections, sync and async."""

    def install(self) -> None:
        """Wrap each connection, present and future, and the bridge that the async ORM crosses."""
        from asgiref.sync import SyncToAsync
        from django.db import connections
        from django.db.backends.signals import connection_created

        connection_created.connect(_wrap_connection)
        # Asking before Django has read its databases would load the settings, which may not exist yet.
        if "settings" in vars(connections):
            for connection in connections.all(initialized_only=True):
                _wrap_connection(connection)
        original: Any = SyncToAsync.__call__

        # The async ORM runs each query in a thread, whose stack does not show the line that awaits it.
        @functools.wraps(original)
        async def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            recording = current()
            previous = awaited_from.get()
            if recording:
                with guard("find a call site"):
                    awaited_from.set(recording.sites.here(sys._getframe()))
            try:
                return await original(self, *args, **kwargs)
            finally:
                awaited_from.set(previous)

        SyncToAsync.__call__ = call  # type: ignore[method-assign, assignment]


class SqlAlchemy(Collector):
    """Records the queries of every SQLAlchemy engine."""

    def install(self) -> None:
        """Listen for the start, the end and the failure of each statement."""
        from sqlalchemy import event
        from sqlalchemy.engine import Engine

        # Listening on the class reaches every engine, present and future, sync and async.
        @event.listens_for(Engine, "before_cursor_execute")
        def before(connection: Any, _cursor: Any, sql: str, *_: Any) -> None:
            if recording := current():
                recording.state[id(connection)] = recording.mark()
                orm_statement.set(sql)

        @event.listens_for(Engine, "after_cursor_execute")
        def after(connection: Any, cursor: Any, sql: str, *_: Any) -> None:
            if (recording := current()) and (since := recording.state.pop(id(connection), None)):
                _note_sqlalchemy(recording, connection.engine, sql, since, cursor=cursor)

        @event.listens_for(Engine, "handle_error")
        def failed(context: Any) -> None:
            if recording := current():
                _note_sqlalchemy(
                    recording,
                    context.engine or context,  # A failed ping has no engine, and only a dialect.
                    context.statement or "(no statement)",
                    since=recording.state.pop(id(context.connection), None) or recording.mark(),
                    error=context.original_exception,
                    parameters=context.parameters,
                )


def _note_sqlalchemy(
    recording: Recording,
    engine: Any,
    sql: str,
    since: Mark,
    *,
    cursor: object = None,
    error: BaseException | None = None,
    parameters: object = None,
) -> None:
    orm_statement.set(None)
    try:
        dialect, url = engine.dialect.name, getattr(engine, "url", None)
        where = _target(dialect, url.host, url.port, url.database) if url else None
        note_query(
            recording, sql, dialect, where, since=since, error=error, cursor=cursor, parameters=parameters
        )
    except Exception as fault:
        _noting.log(fault)
