"""From the lines of one entry to a record that holds no secret."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from manydoor import Redactor
from manydoor_logs import layouts, structured
from manydoor_logs.entries import Entry
from manydoor_logs.envelopes import Envelope
from manydoor_logs.layouts import TIME_MARK, Layout, mark_time
from manydoor_logs.learning import Learned
from manydoor_logs.levels import (
    LETTER_ALPHABET,
    RANKS,
    STATUS_BY_PHRASE,
    level_of,
    level_of_field,
    level_of_status,
)
from manydoor_logs.lines import LineReader
from manydoor_logs.records import Record, leaves
from manydoor_logs.times import Clock, find_time
from manydoor_logs.unnamed_values import without_unnamed_values

_LOGFMT = re.compile(layouts.LOGFMT)
# A time that names its zone, or counts seconds since 1970.
_ZONED = re.compile(r"(?:Z|[+-]\d\d:?\d\d|^\d{10}\.\d+)$")

# The names under which structured entries hold each part, in order of preference.
_TIME_KEYS = ("timestamp", "asctime", "@timestamp", "ts", "datetime", "time", "created")
_LEVEL_KEYS = ("levelname", "level_name", "level", "severity", "lvl", "log.level", "levelno")
_STRUCTLOG_LOGGER_KEYS = ("logger", "logger_name", "log.logger")
_LOGGER_KEYS = (*_STRUCTLOG_LOGGER_KEYS, "name", "channel")
_MESSAGE_KEYS = ("message", "msg", "event", "Message", "short_message", "@m", "@mt")
_TRACEBACK_KEYS = ("exc_info", "exception", "traceback", "stack_trace", "@x")


class Parser:
    """Reads one file's entries, in the configured, known and learned layouts. Others are plain messages."""

    def __init__(
        self, configured: Sequence[Layout], clock: Clock, redactor: Redactor, learned: Learned | None = None
    ) -> None:
        self.clock = clock
        self._learned = learned or Learned()
        #: The ways of writing levels that a search of raw bytes must look for, beside the usual ones.
        self.alphabets = [layout.alphabet for layout in (*configured, *self._learned.layouts)]
        if self._learned.level_paths:
            self.alphabets.append(LETTER_ALPHABET)
        self.reader = LineReader(configured, self._learned.layouts)
        self._configured = configured
        self._redactor = redactor
        # A learned layout that has both a time and a level knows more than the general ones do.
        whole = [
            layout for layout in self._learned.layouts if {"time", "level"} <= set(layout.pattern.groupindex)
        ]
        self._layouts = [
            *layouts.PARTICULAR,
            *whole,
            *layouts.GENERAL,
            *([layouts.BARE_LOGGER] if self._learned.has_bare_loggers else []),
            *(layout for layout in self._learned.layouts if layout not in whole),
            layouts.TIME_ONLY,
        ]

    def time(self, raw_line: bytes) -> datetime | None:
        """Return the time on a line, or None if it has none that can be read."""
        line = self.reader.line(raw_line)
        return self.unredacted(line.text, line.envelope).time

    def unredacted(self, text: str, envelope: Envelope | None) -> Record:
        """Return an entry or a line with its secrets, only for telling whether it is worth reading."""
        record = self._parse(text)
        return self._in_envelope(record, envelope) if envelope else record

    def record(self, entry: Entry) -> Record:
        """Return a whole entry, redacted and parsed."""
        # Redaction comes before any cutting up, which could part a secret from the name that marks it.
        text = without_unnamed_values(entry.text)
        first_line, _, rest = text.partition("\n")
        if (data := structured.json_object(first_line)) is not None:
            record = self._redacted_json(data, first_line, rest)
        else:
            record = self._parse(self._redactor.text(text)[0])
        if entry.envelope:
            record = self._in_envelope(self._with_wrapping(record, entry.envelope), entry.envelope)
        # Parsing can show a secret that the text hid, by undoing escapes or by naming a field.
        # Then the text as written must not be searched either.
        parts = {name: getattr(record, name) for name in ("logger", "message", "fields", "context")}
        redacted = self._redactor.data(parts)[0]
        return record if redacted == parts else record._replace(**redacted, source="")

    def _with_wrapping(self, record: Record, envelope: Envelope) -> Record:
        """Make an envelope's text or fields searchable."""
        if isinstance(envelope.wrapping, dict):
            return record._replace(envelope_fields=self._redactor.data(envelope.wrapping)[0])
        first_line, newline, rest = record.source.partition("\n")
        whole_line = envelope.wrapping + first_line
        redacted = self._redactor.text(whole_line)[0]
        source = redacted + newline + rest
        # What was taken for a program's name may be the name of a secret that follows it.
        if not redacted.endswith(first_line):
            return Record(None, record.level, None, source, {}, source)
        return record._replace(source=source)

    def _in_envelope(self, record: Record, envelope: Envelope) -> Record:
        """Fill in from an envelope what the line inside left unsaid."""
        # A container's own times are often UTC without saying so.
        is_time_better = envelope.time and (not record.time or _ZONED.search(envelope.time))
        if is_time_better and (time := self.clock.read(envelope.time)):
            record = record._replace(time=time, written_time=envelope.time)
        origin = {"host": envelope.host, "service": envelope.service}
        return record._replace(
            level=record.level or envelope.level or None,
            has_default_level=not record.level and envelope.is_journal and envelope.level == "INFO",
            logger=record.logger or envelope.service or None,
            context=record.context | {name: text for name, text in origin.items() if text},
        )

    def _redacted_json(self, data: dict[str, Any], line: str, rest: str) -> Record:
        data = self._redactor.data(data)[0]
        rest = self._redactor.text(rest)[0]
        # Written again with its own spacing, so that a term copied from the file still matches.
        has_spaces = line.partition('":')[2].startswith(" ")
        line = json.dumps(data, ensure_ascii=False, separators=None if has_spaces else (",", ":"))
        return self._from_fields(data, rest, f"{line}\n{rest}")

    def _parse(self, text: str) -> Record:
        first_line, newline, rest = text.partition("\n")
        for layout in self._configured:
            if found := layout.pattern.match(first_line):
                return self._from_layout(layout, found.groupdict(), newline + rest, text)
        if data := fields_of(first_line):
            return self._from_fields(data, rest, text)
        marked, written_time = mark_time(first_line.lstrip(" "))
        if marked.startswith(f"{TIME_MARK} ") and (data := fields_of(marked[1:].lstrip())):
            record = self._from_fields(data, rest, text)
            if record.level and record.message:
                return record._replace(time=self.clock.read(written_time), written_time=written_time)
        for layout in self._layouts:
            if found := layout.pattern.match(marked):
                parts = {
                    name: part.replace(TIME_MARK, written_time) for name, part in found.groupdict("").items()
                }
                return self._from_layout(layout, parts, newline + rest, text)
        return Record(None, level_of(None, text), None, text, {}, text)

    def _from_layout(self, layout: Layout, fields: dict[str, Any], rest: str, source: str) -> Record:
        written_time = fields.pop("time", None)
        level = fields.pop("level", None)
        logger = fields.pop("logger", None) or layout.logger
        message = fields.pop("message")
        context = {}
        if layout.logger == "django.request":
            level, fields = level_of_status(STATUS_BY_PHRASE[fields["phrase"]]), {}
        elif layout.logger and "status" in fields:
            level = level_of_status(fields["status"])
        elif layout not in self._configured:
            if level and not logger:
                logger, message = _logger_in_message(level, message)
            if header := " ".join(
                filter(None, (part.lstrip("]").strip(' |,;:"') for part in fields.values()))
            ):
                context["header"] = header
            fields = {}
        message += rest
        if layout is layouts.MONOLOG:
            message, fields = structured.split_monolog(message)
        time = self.clock.read(written_time, layout.datefmt) if written_time else None
        level = level_of(level and layout.alphabet.levels.get(level, level), message)
        return Record(time, level, logger, message, fields, source, written_time or "", context)

    def _from_fields(self, data: dict[str, Any], rest: str, source: str) -> Record:
        data = structured.flatten_loguru(data)
        fields = {key: value for key, value in data.items() if value not in (None, [], {})}
        level = self._take_level(fields)
        time, written_time = self._take_time(fields)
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
        return Record(time, level_of(level, message), logger, message, fields, source, written_time)

    def _take_time(self, fields: dict[str, Any]) -> tuple[datetime | None, str]:
        """Return the time, if it can be read, and the time as it was written."""
        key = next((key for key in _TIME_KEYS if key in fields), "")
        written = str(fields.get(key, ""))
        if time := self.clock.read(written):
            del fields[key]
            return time, written
        if learned := _value_at(fields, self._learned.time_paths):
            return self.clock.read(learned), learned
        return None, written if find_time(written) else ""

    def _take_level(self, fields: dict[str, Any]) -> str | None:
        """Return the level. A number stays among the fields, since it may be searched for as one."""
        is_pino = "levelno" not in fields and ("hostname" in fields or {"msg", "time"} <= fields.keys())
        written = _take_text(fields, _LEVEL_KEYS)
        if written is None:
            written = next(
                (str(fields[key]) for key in _LEVEL_KEYS if isinstance(fields.get(key), int)), None
            )
        level = level_of_field(written, is_pino=is_pino) if written else None
        if level not in RANKS and (learned := _value_at(fields, self._learned.level_paths)):
            return level_of_field(learned, is_pino=is_pino)
        return level


def fields_of(line: str) -> dict[str, Any] | None:
    """Return the fields of a line in JSON or logfmt, or None for any other line."""
    return structured.logfmt_pairs(line) if _LOGFMT.match(line) else structured.json_object(line)


def _logger_in_message(level: str, message: str) -> tuple[str | None, str]:
    """Return the logger that a general layout left in the message, and the message."""
    if level.islower():  # As structlog's console writes it.
        trailing = layouts.TRAILING_LOGGER.search(message)
        return (trailing[1] if trailing else None), message
    if leading := layouts.LEADING_LOGGER.match(message):
        return leading[leading.lastindex or 0], message[leading.end() :]
    return None, message


def _value_at(fields: dict[str, Any], paths: Sequence[str]) -> str | None:
    return next((text for path, text in leaves(fields) if path in paths), None) if paths else None


def _take_text(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """Remove and return the first of these fields that holds text."""
    for key in keys:
        if isinstance(text := fields.get(key), str):
            del fields[key]
            return text
    return None
