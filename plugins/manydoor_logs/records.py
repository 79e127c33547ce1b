"""From the text of one entry to a record that holds no secret."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from manydoor import REDACTED, Redactor
from manydoor_logs import layouts, times

TRACEBACK = "Traceback (most recent call last)"
_PAIR = re.compile(r"""(?<!\S)([\w.@-]++)=("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\S*)""")
_STAMPS = ("timestamp", "asctime", "@timestamp", "ts", "datetime", "time", "created")
_MAX_DEPTH = 50
# Errors and query logs repeat values without their names, so any of them may be a password.
_UNNAMED_MARKS = ("[parameters: ", "input_value=", "; args=", "] (", "] [(")
_UNNAMED = re.compile(
    r"""(\[parameters: ).*?(?=\](?:\\n|"[,}])|\]?$)"""  # SQLAlchemy's errors
    r"|(input_value=).{0,500}?(?=, input_type=)"  # pydantic's
    r"|(; args=)(?=[(\[][^)]).*?(?=; alias=|$)"  # Django's query log
    r"|(\[(?:generated in|cached since|no key|raw sql|insertmanyvalues|caching disabled)[^\]\n]{0,99}\] )"
    r"""(?=[(\[][^)]).*?(?=(?<=[)\]])"[,}]|$)""",  # SQLAlchemy's echo
    re.MULTILINE,
)
# Loguru draws each value under the source line that names it, and the redactor judges it by that name. An
# entry that begins inside a drawing, as where a container wraps each line, has values with no names.
_LEADING_DRAWING = re.compile(r"(?:(?:(?!\\n).)*?  [│└](?: .*|\\n.*)?(?:\n|\Z))++")
_DRAWN_VALUE = re.compile(r'(?<= └ ).+?(?=\\n"[,}]|$)', re.MULTILINE)


class Record(NamedTuple):
    time: datetime | None
    level: str | None
    logger: str | None
    message: str
    fields: dict[str, Any]
    source: str
    """The entry as it was written."""

    def values(self) -> Iterator[tuple[str, str]]:
        """Each field's dotted path and text. In a plain message, `key=value` and a request line count."""
        line = self.message.partition("\n")[0]
        request = found.groupdict() if (found := re.search(layouts.REQUEST, line)) else {}
        own = self.fields or request | _pairs(line)
        return _leaves(dict.fromkeys(("event", "message", "msg"), line) | own)

    def texts(self) -> list[str]:
        """All that a term or a regex may match."""
        return [self.message, self.source, *(text for _, text in _leaves(self.fields))]


class Parser:
    def __init__(self, own: list[layouts.Layout], zone: tzinfo | None, redactor: Redactor) -> None:
        self.own, self.zone, self.redactor = own, zone, redactor
        self._layouts = own + layouts.KNOWN

    def opening(self, line: bytes) -> str | None:
        """The kind of entry that this line begins: "text", a group of `layouts.START`, or None."""
        text = decode(line[:4096])
        if any(layout.pattern.match(text) for layout in self.own):
            return "text"
        found = layouts.START.match(text)
        return (found.lastgroup or "text") if found else None

    def time(self, line: bytes) -> float | None:
        moment = self._parse(decode(line)).time
        return moment.timestamp() if moment else None

    def logger(self, raw: bytes) -> str | None:
        """Not redacted, so only for telling whether an entry is worth reading."""
        return self._parse(decode(raw)).logger

    def record(self, raw: bytes) -> Record:
        """Redaction comes before any cutting up, which could part a secret from the name that marks it."""
        text = decode(raw)
        if any(map(text.__contains__, _UNNAMED_MARKS)):
            text = _UNNAMED.sub(rf"\1\2\3\4{REDACTED}", text)
        if "└" in text and (drawing := _LEADING_DRAWING.match(text)):
            text = _DRAWN_VALUE.sub(REDACTED, drawing[0]) + text[drawing.end() :]
        line, _, rest = text.partition("\n")
        if (data := _object(line)) is not None:
            data, rest = self.redactor.data(data)[0], self.redactor.text(rest)[0]
            spaced = line.partition('":')[2].startswith(" ")
            line = json.dumps(data, ensure_ascii=False, separators=None if spaced else (",", ":"))
            record = self._structured(data, rest, f"{line}\n{rest}")
        else:
            record = self._parse(self.redactor.text(text)[0])
        # Parsing can show a secret that the text hid, by undoing escapes or by naming a field.
        # Then the text as written must not be searched either.
        parts = {"logger": record.logger, "message": record.message, "fields": record.fields}
        safe = self.redactor.data(parts)[0]
        return record if safe == parts else record._replace(**safe, source="")

    def _parse(self, text: str) -> Record:
        line, newline, rest = text.partition("\n")
        for layout in self._layouts:
            if found := layout.pattern.match(line):
                break
        else:
            if data := _object(line) or (re.match(layouts.LOGFMT, line) and _pairs(line)):
                return self._structured(data, rest, text)
            return Record(None, _level(None, text), None, text, {}, text)
        fields = found.groupdict()
        moment, level = fields.pop("time", None), fields.pop("level", None)
        logger, message = fields.pop("logger", None) or layout.logger, fields.pop("message")
        if layout.logger and "status" in fields:
            level = {"5": "ERROR", "4": "WARNING"}.get(fields["status"][0], "INFO")
        elif not logger and level and layout not in self.own:
            if level.islower():
                logger = named[1] if (named := layouts.TRAILING_LOGGER.search(message)) else None
            elif named := layouts.LEADING_LOGGER.match(message):
                logger, message = named[named.lastindex or 0], message[named.end() :]
        message += newline + rest
        if layout.pattern == layouts.MONOLOG:
            message, fields = _monolog(message)
        time = times.written(moment, self.zone, layout.datefmt) if moment else None
        return Record(time, _level(level, message), logger, message, fields, text)

    def _structured(self, data: dict[str, Any], rest: str, source: str) -> Record:
        if isinstance(inner := data.get("record"), dict):
            with suppress(KeyError, TypeError, AttributeError):  # loguru, unless a key is missing
                data = {
                    "time": inner["time"]["repr"],
                    "level": inner["level"]["name"],
                    "logger": inner["name"],
                    "message": inner["message"],
                    "exception": inner["exception"] and data["text"].partition(inner["message"] + "\n")[2],
                    **{key: inner[key] for key in ("function", "line", "extra")},
                }
        fields = {key: value for key, value in data.items() if value not in (None, [], {})}

        def take(*names: str) -> Any:
            return next((fields.pop(name) for name in names if isinstance(fields.get(name), str)), None)

        stamp = next((name for name in _STAMPS if name in fields), "")
        if time := times.written(fields.get(stamp), self.zone):
            del fields[stamp]
        level = take("levelname", "level_name", "level", "severity", "lvl", "log.level")
        # In structlog's entries, `name` and `channel` are the app's own fields.
        logger = take(
            "logger", "logger_name", "log.logger", *(() if "event" in data else ("name", "channel"))
        )
        lines = [
            take("message", "msg", "event"),
            take("exc_info", "exception", "traceback"),
            take("stack_info"),
            rest,
        ]
        with suppress(KeyError, TypeError):  # structlog's dict_tracebacks, newest exception first
            lines += [_rendered(stack) for stack in reversed(fields["exception"])]
            del fields["exception"]
        message = "\n".join(filter(None, lines)).rstrip()
        return Record(time, _level(level, message), logger, message, fields, source)


def decode(raw: bytes) -> str:
    text = raw.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n").rstrip()
    return layouts.ANSI.sub("", text) if "\x1b" in text or "\\u001b" in text else text


def _level(name: str | None, message: str) -> str | None:
    if name:
        return layouts.ALIASES.get(name.upper(), name.upper())
    return "ERROR" if TRACEBACK in message else None


def _object(line: str) -> dict[str, Any] | None:
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            # NaN stays text, since no reply may hold one.
            data: dict[str, Any] = json.loads(line, parse_constant=str, parse_float=_float)
            if line.count("{") + line.count("[") < _MAX_DEPTH or _shallow(data, _MAX_DEPTH):
                return data
    return None


def _float(text: str) -> float | str:
    return text if abs(number := float(text)) == float("inf") else number


def _shallow(value: object, room: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room > 0 and all(_shallow(child, room - 1) for child in children)


def _pairs(line: str) -> dict[str, Any]:
    return {key: _unquoted(value) for key, value in _PAIR.findall(line)}


def _unquoted(value: str) -> str:
    if len(value) < 2 or not value[0] == value[-1] in "'\"":
        return value
    return re.sub(r"""\\([nt"'\\])""", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), value[1:-1])


def _monolog(text: str) -> tuple[str, dict[str, Any]]:
    """Part a message from the context and extra data that follow it, each `[]` when empty."""
    text = text.removesuffix(" []").removesuffix(" []")
    fields: dict[str, Any] = {}
    for _ in range(2):
        message, gap, rest = text.rpartition(' {"')
        if not gap or (data := _object('{"' + rest.replace("\n", r"\n"))) is None:
            break
        text, fields = message.removesuffix(" []").rstrip(), data | fields
    if isinstance(fields.get("exception"), str):
        text += "\n" + fields.pop("exception")
    return text, fields


def _rendered(stack: dict[str, Any]) -> str:
    frames = (f'  File "{f["filename"]}", line {f["lineno"]}, in {f["name"]}' for f in stack["frames"])
    return "\n".join([f"{TRACEBACK}:", *frames, f"{stack['exc_type']}: {stack['exc_value']}"])


def _leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, path)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
