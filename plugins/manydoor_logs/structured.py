"""Read the fields of structured entries: JSON, logfmt, and the shapes of loguru, structlog and Monolog."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from manydoor_logs.tracebacks import TRACEBACK

_MAX_DEPTH = 50
_PAIR = re.compile(r"""(?<!\S)([\w.@-]++)=("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\S*)""")
_ESCAPE = re.compile(r"""\\([nt"'\\])""")
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t"}


def json_object(line: str) -> dict[str, Any] | None:
    """Return the object that a line holds, or None if it holds anything else or is nested too deeply."""
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            # NaN and infinity stay text, since no reply may hold them.
            data: dict[str, Any] = json.loads(line, parse_constant=str, parse_float=_finite_float)
            has_few_brackets = line.count("{") + line.count("[") < _MAX_DEPTH
            if has_few_brackets or _is_shallower_than(data, _MAX_DEPTH):
                return data
    return None


def logfmt_pairs(line: str) -> dict[str, Any]:
    """Return the `key=value` pairs of a line, without their quotes."""
    return {key: _unquoted(value) for key, value in _PAIR.findall(line)}


def flatten_loguru(data: dict[str, Any]) -> dict[str, Any]:
    """Return an entry of loguru's `serialize=True` with the usual keys, and any other entry as it is."""
    record = data.get("record")
    if not isinstance(record, dict):
        return data
    try:
        return {
            "time": record["time"]["repr"],
            "level": record["level"]["name"],
            "logger": record["name"],
            "message": record["message"],
            # Only the formatted text has the traceback, after the message.
            "exception": record["exception"] and data["text"].partition(record["message"] + "\n")[2],
            "function": record["function"],
            "line": record["line"],
            "extra": record["extra"],
        }
    except (KeyError, TypeError, AttributeError):
        return data


def take_structlog_tracebacks(fields: dict[str, Any]) -> list[str]:
    """Remove the `exception` field of structlog's `dict_tracebacks`, and return it as Python prints it.

    A field of any other shape stays, and the result is empty.
    """
    try:
        # Structlog lists the newest exception first.
        tracebacks = [_traceback_text(stack) for stack in reversed(fields["exception"])]
    except (KeyError, TypeError):
        return []
    del fields["exception"]
    return tracebacks


def split_monolog(text: str) -> tuple[str, dict[str, Any]]:
    """Return Monolog's message, and the fields of the context and extra data that follow it."""
    # Each of the two is written as [] when it is empty.
    text = text.removesuffix(" []").removesuffix(" []")
    fields: dict[str, Any] = {}
    for _ in ("extra", "context"):
        message, separator, rest = text.rpartition(' {"')
        data = json_object('{"' + rest.replace("\n", r"\n")) if separator else None
        if data is None:
            break
        text = message.removesuffix(" []").rstrip()
        fields = data | fields
    if isinstance(fields.get("exception"), str):
        text += "\n" + fields.pop("exception")
    return text, fields


def _finite_float(text: str) -> float | str:
    number = float(text)
    return text if math.isinf(number) else number


def _is_shallower_than(value: object, depth: int) -> bool:
    if depth <= 0:
        return False
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list) or all(_is_shallower_than(child, depth - 1) for child in value)


def _unquoted(value: str) -> str:
    is_quoted = len(value) >= 2 and value[0] in "'\"" and value[0] == value[-1]
    if not is_quoted:
        return value
    return _ESCAPE.sub(lambda escape: _CONTROL_CHARACTERS.get(escape[1], escape[1]), value[1:-1])


def _traceback_text(stack: dict[str, Any]) -> str:
    lines = [f"{TRACEBACK}:"]
    for frame in stack["frames"]:
        lines.append(f'  File "{frame["filename"]}", line {frame["lineno"]}, in {frame["name"]}')
    lines.append(f"{stack['exc_type']}: {stack['exc_value']}")
    return "\n".join(lines)
