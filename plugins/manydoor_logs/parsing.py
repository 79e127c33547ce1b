"""From the bytes of one entry to a record that holds no secret."""

import json
import re
from datetime import tzinfo
from typing import Any

from manydoor import Redactor
from manydoor_logs import layouts, structured
from manydoor_logs.layouts import Layout
from manydoor_logs.levels import level_of
from manydoor_logs.records import Record
from manydoor_logs.times import read_time
from manydoor_logs.unnamed_values import without_unnamed_values

_COLOUR = re.compile(r"(?:\x1b|\\u001b)\[[0-9;]*[A-Za-z]")
_LOGFMT = re.compile(layouts.LOGFMT)
_MAX_PREFIX = 4096  # Bytes of a line that decide whether it begins an entry.
_LEVEL_BY_STATUS_CLASS = {"5": "ERROR", "4": "WARNING"}

# The names under which structured entries hold each part, in order of preference.
_TIME_KEYS = ("timestamp", "asctime", "@timestamp", "ts", "datetime", "time", "created")
_LEVEL_KEYS = ("levelname", "level_name", "level", "severity", "lvl", "log.level")
_STRUCTLOG_LOGGER_KEYS = ("logger", "logger_name", "log.logger")
_LOGGER_KEYS = (*_STRUCTLOG_LOGGER_KEYS, "name", "channel")
_MESSAGE_KEYS = ("message", "msg", "event")
_TRACEBACK_KEYS = ("exc_info", "exception", "traceback")


class Parser:
    """Reads entries in the configured and the known layouts. Bytes that fit none become a plain message."""

    def __init__(self, configured: list[Layout], zone: tzinfo | None, redactor: Redactor) -> None:
        self.configured = configured
        self.zone = zone
        self.redactor = redactor
        self._layouts = configured + layouts.KNOWN

    def entry_kind(self, line: bytes) -> str | None:
        """Return the kind of entry that a line begins: "text", a group of `ENTRY_START`, or None."""
        text = _decode(line[:_MAX_PREFIX])
        for layout in self.configured:
            if layout.pattern.match(text):
                return "text"
        found = layouts.ENTRY_START.match(text)
        return (found.lastgroup or "text") if found else None

    def time(self, line: bytes) -> float | None:
        """Return the time on a line, in seconds since 1970, or None if it has none that can be read."""
        moment = self._parse(_decode(line)).time
        return moment.timestamp() if moment else None

    def unredacted_logger(self, raw: bytes) -> str | None:
        """Return an entry's logger, only for telling whether the entry is worth reading."""
        return self._parse(_decode(raw)).logger

    def record(self, raw: bytes) -> Record:
        """Return a whole entry, redacted and parsed."""
        # Redaction comes before any cutting up, which could part a secret from the name that marks it.
        text = without_unnamed_values(_decode(raw))
        first_line, _, rest = text.partition("\n")
        if (data := structured.json_object(first_line)) is not None:
            record = self._redacted_json(data, first_line, rest)
        else:
            record = self._parse(self.redactor.text(text)[0])
        # Parsing can show a secret that the text hid, by undoing escapes or by naming a field.
        # Then the text as written must not be searched either.
        parts = {"logger": record.logger, "message": record.message, "fields": record.fields}
        redacted = self.redactor.data(parts)[0]
        return record if redacted == parts else record._replace(**redacted, source="")

    def _redacted_json(self, data: dict[str, Any], line: str, rest: str) -> Record:
        data = self.redactor.data(data)[0]
        rest = self.redactor.text(rest)[0]
        # Written again with its own spacing, so that a term copied from the file still matches.
        has_spaces = line.partition('":')[2].startswith(" ")
        line = json.dumps(data, ensure_ascii=False, separators=None if has_spaces else (",", ":"))
        return self._from_fields(data, rest, f"{line}\n{rest}")

    def _parse(self, text: str) -> Record:
        first_line, newline, rest = text.partition("\n")
        for layout in self._layouts:
            if found := layout.pattern.match(first_line):
                return self._from_layout(layout, found.groupdict(), newline + rest, text)
        data = structured.json_object(first_line)
        if not data and _LOGFMT.match(first_line):
            data = structured.logfmt_pairs(first_line)
        if data:
            return self._from_fields(data, rest, text)
        return Record(None, level_of(None, text), None, text, {}, text)

    def _from_layout(self, layout: Layout, fields: dict[str, Any], rest: str, source: str) -> Record:
        written_time = fields.pop("time", None)
        level = fields.pop("level", None)
        logger = fields.pop("logger", None) or layout.logger
        message = fields.pop("message")
        if layout.logger and "status" in fields:
            level = _LEVEL_BY_STATUS_CLASS.get(fields["status"][0], "INFO")
        elif level and not logger and layout not in self.configured:
            logger, message = _logger_in_message(level, message)
        message += rest
        if layout is layouts.MONOLOG:
            message, fields = structured.split_monolog(message)
        time = read_time(written_time, self.zone, layout.datefmt) if written_time else None
        return Record(time, level_of(level, message), logger, message, fields, source)

    def _from_fields(self, data: dict[str, Any], rest: str, source: str) -> Record:
        data = structured.flatten_loguru(data)
        fields = {key: value for key, value in data.items() if value not in (None, [], {})}
        time_key = next((key for key in _TIME_KEYS if key in fields), "")
        if time := read_time(fields.get(time_key), self.zone):
            del fields[time_key]
        level = _take_text(fields, _LEVEL_KEYS)
        # In structlog's entries, which have an `event`, `name` and `channel` are the app's own fields.
        logger = _take_text(fields, _STRUCTLOG_LOGGER_KEYS if "event" in data else _LOGGER_KEYS)
        lines = [
            _take_text(fields, _MESSAGE_KEYS),
            _take_text(fields, _TRACEBACK_KEYS),
            _take_text(fields, ("stack_info",)),
            rest,
            *structured.take_structlog_tracebacks(fields),
        ]
        message = "\n".join(filter(None, lines)).rstrip()
        return Record(time, level_of(level, message), logger, message, fields, source)


def _decode(raw: bytes) -> str:
    text = raw.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n").rstrip()
    return _COLOUR.sub("", text) if "\x1b" in text or "\\u001b" in text else text


def _logger_in_message(level: str, message: str) -> tuple[str | None, str]:
    """Return the logger that a general layout left in the message, and the message."""
    if level.islower():  # As structlog's console writes it.
        trailing = layouts.TRAILING_LOGGER.search(message)
        return (trailing[1] if trailing else None), message
    if leading := layouts.LEADING_LOGGER.match(message):
        return leading[leading.lastindex or 0], message[leading.end() :]
    return None, message


def _take_text(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """Remove and return the first of these fields that holds text."""
    for key in keys:
        if isinstance(text := fields.get(key), str):
            del fields[key]
            return text
    return None
