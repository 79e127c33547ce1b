"""Records a query once, whichever of an ORM and its driver sees it, and the time that its rows take."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, partial, wraps
from types import FrameType
from typing import Any

from manydoor_profiler._privacy.masking import statement
from manydoor_profiler._recording.continuing import find_event, forget_event, open_event
from manydoor_profiler._recording.recording import Mark, Recording, current
from manydoor_profiler._recording.tracing import Call, around, enclosing_collector, is_async

#: The statement that SQLAlchemy is running, and will record.
orm_statement: ContextVar[object] = ContextVar("orm_statement", default=None)

#: Returns the `target` of a cursor or connection.
TargetOf = Callable[[Any], str | None]

_DRIVERS = ("manydoor_profiler.", "aiosqlite.", "asyncpg.", "psycopg.", "psycopg2.", "pymysql.")
# What these send is recorded as the ORM's, or else only looks after a connection or a transaction.
_MANAGERS = ("django.db.backends.", "sqlalchemy.", "psycopg_pool.", "asyncpg.transaction")


@lru_cache(256)
def target(scheme: str, host: object, port: object, database: object) -> str:
    """Name a server's database as a URL with no credentials."""
    # Oracle takes `user/password@service` for a name.
    host, database = (_decoded(part or "").rpartition("@")[2] for part in (host, database))
    address = f"{host}:{_decoded(port)}" if port else host
    return f"{scheme}://{address}/{database}"


@lru_cache(256)
def sqlite_target(path: object) -> str:
    """Name a SQLite file from the working directory, without the options of its URI."""
    file = _decoded(path or ":memory:").removeprefix("file:").partition("?")[0]
    with suppress(OSError):  # The working directory has been deleted.
        file = file.removeprefix(os.getcwd() + os.sep)
    return f"sqlite:{file}"


def _decoded(text: object) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes | bytearray) else str(text)


def text_of(query: Any) -> str:
    """Return a query as text. Of psycopg's composed SQL, the literals are never read."""
    if isinstance(query, str):
        return query
    if isinstance(query, bytes | bytearray):
        return _decoded(query)
    match type(query).__name__:
        case "Composed":
            return "".join(map(text_of, query))
        case "SQL" | "Placeholder":
            return str(query.as_string(None))
        case "Identifier":
            names = getattr(query, "strings", None) or query._obj
            return ".".join('"' + name.replace('"', "") + '"' for name in names)
        case "Template":
            return "?".join(query.strings)
    return "?"


def note_query(
    recording: Recording,
    query: object,
    dialect: str,
    target: str | None,
    *,
    since: Mark,
    error: BaseException | None,
    cursor: object,
    parameters: object = None,
) -> None:
    """Add a query, and keep it open for the time that its cursor takes to fetch rows.

    The parameters are looked at only after an error, whose message may repeat them.
    """
    failure = None if error is None else recording.database_error(error, parameters)
    text = statement(query if type(query) is str else text_of(query), dialect)
    entry = recording.add("sql", text, since=since, important=bool(failure), error=failure, target=target)
    open_event(recording, id(cursor), "sql", entry, since)


def note_driver_query(call: Call, query: object, dialect: str, target_of: TargetOf, cursor: object) -> None:
    """Add the query of a call to a driver, unless an ORM or a pool made the call."""
    if query is orm_statement.get() or _is_called_by_manager(sys._getframe(1)):
        forget_event(call.recording, id(cursor))
    else:
        note_any_query(call, query, dialect, target_of, cursor)


def note_any_query(call: Call, query: object, dialect: str, target_of: TargetOf, cursor: object) -> None:
    """Add the query of a call that ORMs pass on without recording it, such as COPY."""
    try:
        target = target_of(call.args[0])
    except Exception:  # The connection is closed, which the query's own error says.
        target = None
    parameters = (call.args[2:], call.kwargs)
    note_query(
        call.recording,
        query,
        dialect,
        target,
        since=call.since,
        error=call.error,
        cursor=cursor,
        parameters=parameters,
    )


def _is_called_by_manager(frame: FrameType | None) -> bool:
    while frame:
        is_manager = _is_manager(frame.f_globals.get("__name__") or "")
        if is_manager is not None:
            return is_manager
        frame = frame.f_back
    return False


@lru_cache(1024)
def _is_manager(module: str) -> bool | None:
    """Whether a module is an ORM's or a pool's, or None if it only passes on its caller's query."""
    if module.startswith(_MANAGERS):
        return True
    return None if module.startswith(_DRIVERS) else False


def trace_queries(owner: type, methods: Iterable[str], dialect: str, target_of: TargetOf) -> None:
    """Record the methods of a cursor or connection whose first argument is a query."""

    def note(call: Call) -> None:
        query = call.argument(1, "query", "sql", "command", "operation")
        note_driver_query(call, query, dialect, target_of, call.args[0])

    for method in methods:
        original = getattr(owner, method)
        around(owner, method, "sql", note, counts_outside=True)
        if not is_async(original):
            setattr(owner, method, _passing_by_for_orms(original, getattr(owner, method)))


def _passing_by_for_orms(original: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """Spare the commonest calls the cost of being traced: those that an ORM plainly makes itself."""

    @wraps(original)
    def run(cursor: object, /, *args: Any, **kwargs: Any) -> Any:
        if enclosing_collector.get() == "sql":
            return original(cursor, *args, **kwargs)
        recording = current()
        if recording is None or not _is_manager(sys._getframe(1).f_globals.get("__name__") or ""):
            return traced(cursor, *args, **kwargs)
        forget_event(recording, id(cursor))
        previous = enclosing_collector.set("sql")
        try:
            return original(cursor, *args, **kwargs)
        finally:
            enclosing_collector.reset(previous)

    return run


def trace_commands(owner: type, patterns: dict[str, str], dialect: str, target_of: TargetOf) -> None:
    """Record methods that no ORM records. Each has a pattern of SQL, where `{1}` is its first argument."""

    def note(pattern: str, call: Call) -> None:
        position = 2 if "{2}" in pattern else 1
        subject = text_of(call.argument(position, "table", "table_name", "procname", "sql", "query"))
        note_any_query(call, pattern.format(None, subject, subject), dialect, target_of, call.args[0])

    for method, pattern in patterns.items():
        around(owner, method, "sql", partial(note, pattern))


def note_fetch(call: Call, cursor: object = None) -> None:
    """Add the time of a call, and its error, to the last query of a cursor: by default, the call's own."""
    recording = call.recording
    failure = recording.database_error(call.error) if isinstance(call.error, Exception) else None
    if event := find_event(recording, id(call.args[0] if cursor is None else cursor)):
        event.add_time(recording, call.since, error=failure)


def trace_fetches(owner: type, methods: Iterable[str]) -> None:
    """Count the time of a cursor's methods as part of its last query."""
    for method in methods:
        around(owner, method, "sql", note_fetch)
