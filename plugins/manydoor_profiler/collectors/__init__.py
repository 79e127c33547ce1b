"""The built-in collectors, and the libraries that they are for."""

from functools import partial

from manydoor_profiler import Collector
from manydoor_profiler._recording.extensions import add_collector
from manydoor_profiler._recording.imports import when_imported

#: Each collector of this package, and the module that the app must import before it is loaded.
LIBRARY_OF = {
    # Every program
    "request:Request": "sys",
    "exception:Exceptions": "sys",
    "memory:Memory": "sys",
    "project:CodeElsewhere": "sys",
    "logs:Logs": "logging",
    # Threads and tasks
    "bridges:Anyio": "anyio.to_thread",
    "bridges:Asgiref": "asgiref.sync",
    # Databases
    "sql:DjangoSql": "django.db.backends.base.base",
    "sql:SqlAlchemy": "sqlalchemy",
    # Other services
    "http:Urllib": "urllib.request",
    "http:Urllib3": "urllib3",
    "http:Httpx": "httpx",
    "http:Httpx2": "httpx2",
    "django:Cache": "django.core.handlers.base",
    "django:Mail": "django.core.handlers.base",
    # Web frameworks
    "django:Templates": "django.core.handlers.base",
    "exception:DjangoErrors": "django.core.handlers.base",
    "exception:FlaskErrors": "flask",
    "exception:StarletteErrors": "starlette.applications",
}


class BuiltIn(Collector):
    """Loads each built-in collector only when its library is imported, since most programs need few."""

    def install(self) -> None:
        """Wait for each library."""
        for collector, library in LIBRARY_OF.items():
            when_imported(library, partial(add_collector, f"{__name__}.{collector}"))
