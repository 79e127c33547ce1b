"""The levels of log entries, and their order."""

from manydoor_logs.tracebacks import TRACEBACK

RANKS = {
    "TRACE": 5,
    "DEBUG": 10,
    "INFO": 20,
    "NOTICE": 25,
    "SUCCESS": 25,
    "WARNING": 30,
    "ERROR": 40,
    "CRITICAL": 50,
    "ALERT": 60,
    "EMERGENCY": 70,
}
# The five-letter names come from `%(levelname)-5.5s`, which Alembic and Pyramid use.
ALIASES = {
    "WARN": "WARNING",
    "WARNI": "WARNING",
    "CRIT": "CRITICAL",
    "CRITI": "CRITICAL",
    "FATAL": "CRITICAL",
}


def level_of(written: str | None, message: str) -> str | None:
    """Return the usual name of an entry's level. With no level, an entry that has a traceback is an error."""
    if written:
        return ALIASES.get(written.upper(), written.upper())
    return "ERROR" if TRACEBACK in message else None
