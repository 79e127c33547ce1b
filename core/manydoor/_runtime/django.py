"""Treats each call as Django treats a request, so that a dead database connection is replaced.

Django keeps a connection for each thread. Nothing here imports it or acts before it is configured.
"""

import logging
import sys
from collections.abc import Awaitable, Callable
from typing import Any

_log = logging.getLogger("manydoor")


def close_old_connections() -> None:
    """Close this thread's connections that are broken or past `CONN_MAX_AGE`. Never raises."""
    if "django.db" in sys.modules and (database := _database_module()):
        _attempt(database.reset_queries)
        _attempt(database.close_old_connections)


def close_connections() -> None:
    """Close all the connections of a thread that is about to end. Never raises."""
    if database := _database_module():
        _attempt(database.connections.close_all)


async def await_as_request(call: Callable[[], Awaitable[Any]]) -> Any:
    """Await `call()`. As under ASGI, its `sync_to_async` work gets a thread and connections of its own."""
    if not _database_module():
        return await call()
    asgiref = sys.modules["asgiref.sync"]  # Django imports it.
    async with asgiref.ThreadSensitiveContext() as context:
        try:
            return await call()
        finally:
            # There is an executor only if the call used `sync_to_async`. We shut it down ourselves, because
            # asgiref would wait for its thread, and in some versions block the event loop on a hung query.
            if executor := asgiref.SyncToAsync.context_to_thread_executor.pop(context, None):
                executor.submit(close_connections)
                executor.shutdown(wait=False)


def _database_module() -> Any:
    """`django.db`, once it is wholly imported and Django has its settings; else None."""
    database = sys.modules.get("django.db")
    if database is None or not hasattr(database, "close_old_connections"):
        return None
    return database if sys.modules["django.conf"].settings.configured else None


def _attempt(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception:
        _log.exception("Django's database connections could not be closed")
