"""Records of the `logging` module, at the levels that the app has enabled."""

import logging
import sys
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._places.handled import message_of
from manydoor_profiler._privacy.masking import database_message
from manydoor_profiler._recording.guard import LOGGER_NAME, guard

# These loggers repeat SQL parameters, raw URLs, headers or bodies. Their warnings are kept, without values.
_DATABASE_DRIVERS = ("aiomysql", "aiosqlite", "asyncpg", "psycopg", "pymongo")
_DATABASE_TOOLKITS = ("databases", "django.db.backends", "peewee", "sqlalchemy.engine", "tortoise")
_HTTP_LIBRARIES = ("botocore", "hpack", "httpcore", "multipart", "python_multipart", "uvicorn.access")
_RAISE_DATABASE_ERRORS = (*_DATABASE_DRIVERS, "django.db", "pymysql", "sqlalchemy", "sqlite3")
_TRAFFIC_LOGGERS = _DATABASE_DRIVERS + _DATABASE_TOOLKITS + _HTTP_LIBRARIES


class Logs(Collector):
    """Records the messages that the app logs during a request."""

    def install(self) -> None:
        """Wrap the factory of log records.

        A handler on the root logger would turn off `lastResort`, `basicConfig` and Flask's default handler,
        and miss loggers that do not propagate. The factory changes none of that.
        """
        original_factory = logging.getLogRecordFactory()

        def make_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
            record = original_factory(*args, **kwargs)
            if (recording := current()) and record.name and record.name != LOGGER_NAME:
                with guard("record a log message"):
                    self._hold(recording, record)
            return record

        logging.setLogRecordFactory(make_record)

    def _hold(self, recording: Recording, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING and record.name.startswith(_TRAFFIC_LOGGERS):
            return
        if isinstance(record.exc_info, tuple):
            recording.suspect(record.exc_info[1])
        # A message may repeat a driver's error that no traced call raised, such as that of a commit.
        handled = sys.exception()
        if handled is not None and str(type(handled).__module__).startswith(_RAISE_DATABASE_ERRORS):
            message_of(recording, handled)
        # The text is read later, once the app's filters have had their chance to mask it.
        held = recording.state.setdefault(self, [])
        self.finish(recording)  # The filters are done with the record before this one.
        held.append((record, recording.sites.here(sys._getframe()), recording.elapsed_ms()))
        recording.changed = True

    def finish(self, recording: Recording) -> None:
        """Add the record that is being held, if there is one."""
        held = recording.state.get(self)
        while held:
            record, site, at_ms = held.pop()
            try:
                text = getattr(record, "message", None) or record.getMessage()
            except Exception:
                text = f"{record.msg} <its arguments do not fit>"
            if record.name.startswith(_TRAFFIC_LOGGERS):
                text = database_message(text)
            error = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
            recording.add(
                "logs",
                text,
                site=site,
                at_ms=at_ms,
                important=record.levelno >= logging.WARNING,
                level=record.levelname,
                logger=record.name,
                exception=f"{type(error).__name__}: {message_of(recording, error)}" if error else None,
            )
