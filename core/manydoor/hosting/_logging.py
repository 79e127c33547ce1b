"""How the process logs to stderr: plain lines, or JSON lines for a collector."""

import json
import logging
from datetime import UTC, datetime

from manydoor._model.rendering import printable


def configure_logging(*, as_json: bool = False) -> None:
    """Show Manydoor's own notices, and everyone's warnings. Call it after `redact_stderr`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Plain("%(name)s: %(message)s"))
    logging.getLogger("manydoor").setLevel(logging.INFO)
    # A handler on the root would turn a plugin's own `basicConfig` into nothing, so only JSON takes it.
    logging.basicConfig(handlers=[handler] if as_json else [], force=True)
    logging.lastResort = handler


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = super().format(record)
        return json.dumps(
            {"time": time, "level": record.levelname, "logger": record.name, "message": message}
        )
