"""Queries of the Django ORM and of SQLAlchemy. Parameters are never looked at."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._privacy.masking import statement
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Mark
from manydoor_profiler._recording.sites import awaited_from


def _note(recording: Recording, sql: object, dialect: str, since: Mark, error: BaseException | None) -> None:
    with guard("record a query"):
        failure = recording.database_error(error) if error else None
        recording.add("sql", statement(str(sql), dialect), since=since, important=bool(error), error=failure)


def _execute(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    if (recording := current()) is None:
        return execute(sql, params, many, context)
    vendor = context["connection"].vendor
    since = recording.mark()
    try:
        result = execute(sql, params, many, context)
    except Exception as error:
        _note(recording, sql, vendor, since, error)
        raise
    _note(recording, sql, vendor, since, None)
    return result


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
        from sqlalchemy import Engine, event

        # Listening on the class reaches every engine, present and future, sync and async.
        @event.listens_for(Engine, "before_cursor_execute")
        def before(connection: Any, *_: Any) -> None:
            if recording := current():
                recording.state[id(connection)] = recording.mark()

        @event.listens_for(Engine, "after_cursor_execute")
        def after(connection: Any, _cursor: Any, sql: str, *_: Any) -> None:
            if (recording := current()) and (since := recording.state.pop(id(connection), None)):
                _note(recording, sql, connection.dialect.name, since, None)

        @event.listens_for(Engine, "handle_error")
        def failed(context: Any) -> None:
            if recording := current():
                since = recording.state.pop(id(context.connection), None) or recording.mark()
                sql = context.statement or "(no statement)"
                _note(recording, sql, context.dialect.name, since, context.original_exception)
