"""How the process logs to stderr: plain lines, or JSON lines for a collector."""

import json
import logging
from datetime import UTC, datetime

from manydoor._model.rendering import printable


def configure_logging(*, as_json: bool = False) -> None:
    """Show Manydoor's own notices and everyone's warnings on stderr. Call it after `redact_stderr`.

    Args:
        as_json: Write each record as one line of JSON, with its time, level, logger and message.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if as_json else _PlainFormatter("%(name)s: %(message)s"))
    logging.getLogger("manydoor").setLevel(logging.INFO)
    # A plugin's own `basicConfig` does nothing once the root logger has a handler. Plain logging allows the
    # plugin its format, but JSON logging must cover every line.
    logging.basicConfig(handlers=[handler] if as_json else [], force=True)
    logging.lastResort = handler


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = super().format(record)
        return json.dumps(
            {"time": time, "level": record.levelname, "logger": record.name, "message": message}
        )
