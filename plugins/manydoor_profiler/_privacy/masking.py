"""Take the values out of SQL, database errors, outgoing URLs and cache keys, and keep their shape.

The core's redactor knows secrets by name and by look. What is here has neither: any value of a
query may be private.
"""

import re
from functools import lru_cache

from manydoor_profiler._privacy.columns import folded

_NUMBER = r"(?<![\w$:])(?:0[xXbB][0-9a-fA-F]+|\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?)"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
# An unclosed literal runs to the end, so a broken statement gives nothing away either.
_STRING = r"'(?:[^']|'')*+'?"
_BACKSLASH_STRING = r"'(?:[^'\\]|\\.?|'')*+'?"
_DOUBLE_QUOTED_STRING = r'"(?:[^"\\]|\\.?|"")*+"?'
_DOLLAR_STRING = r"(?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?:(?P=tag)|\Z)"
_STANDARD_TOKEN = re.compile(
    r'(?P<name>"[^"]*"|`[^`]*`)'
    rf"|(?<!\w)[eE]{_BACKSLASH_STRING}|{_STRING}|{_DOLLAR_STRING}|{_NUMBER}|(?P<comment>{_COMMENT})",
    re.DOTALL,
)
_MYSQL_TOKEN = re.compile(
    rf"(?P<name>`[^`]*`)|{_BACKSLASH_STRING}|{_DOUBLE_QUOTED_STRING}|{_NUMBER}|(?P<comment>#[^\n]*|{_COMMENT})",
    re.DOTALL,
)
_PLACEHOLDER = r"(?:\?|%s|\$\d+|%\(\w+\)s)"
_VALUE_LIST = re.compile(rf"\({_PLACEHOLDER}(?:, ?{_PLACEHOLDER})++\)")
_ROW_LIST = re.compile(r"\(\.\.\.\)(?:, ?\(\.\.\.\))++")
_LONGEST_CACHED = 4000
_LONGEST_STORED = 2000  # The sanitiser cuts the end off a longer text.

_SCHEMA_WORD = r"(?i:class|column|constraint|database|index|key|relation|role|schema|table|type|user)"
# Databases do not escape what they quote, so a value lasts to the end, or to MySQL's or SQLite's last words.
_AFTER_VALUE = r" for (?:key|column) '[\w.]+'(?: at row \d+)?$|: syntax error$|$"
_MESSAGE_TOKEN = re.compile(
    rf"""(?P<name>\b{_SCHEMA_WORD} (?P<quote>["'`])[\w.]+(?P=quote))"""
    rf"""|(?<!\w)["'].*?(?={_AFTER_VALUE})"""
    r"|(?<![\w.])\d[\d.]*"
)

_LONG_ID_OR_NUMBER = re.compile(r"[A-Za-z0-9_-]{20,}|(?<![A-Za-z0-9])\d+(?![A-Za-z0-9])")


def statement(sql: str, dialect: str) -> str:
    """Return SQL with `?` for each literal, `(...)` for a list of values, and no comments."""
    if len(sql) < _LONGEST_CACHED:
        return _cached_mask_statement(sql, dialect)
    return _mask_statement(sql, dialect)


def _mask_statement(sql: str, dialect: str) -> str:
    token = _MYSQL_TOKEN if dialect in ("mysql", "mariadb") else _STANDARD_TOKEN
    one_line = " ".join(token.sub(_mask_token, sql).split())
    masked = _ROW_LIST.sub("(...)", _VALUE_LIST.sub("(...)", one_line))
    return folded(masked, _LONGEST_STORED)


_cached_mask_statement = lru_cache(1024)(_mask_statement)


def _mask_token(token: re.Match[str]) -> str:
    if token["name"]:
        return token["name"]
    return " " if token["comment"] else "?"


def database_message(message: str) -> str:
    """Return a driver's error without the values that it quotes, or the rows in its later lines."""
    first_line = message.partition("\n")[0][:1000]
    return _MESSAGE_TOKEN.sub(lambda token: token["name"] or "?", first_line)


def shape(key: str) -> str:
    """Return a cache key or URL path with `?` for its numbers and long ids, which may be credentials."""
    return _LONG_ID_OR_NUMBER.sub("?", key)
