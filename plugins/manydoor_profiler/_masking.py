"""Take the values out of SQL, database errors, outgoing URLs and cache keys, and keep their shape.

The core's redactor knows secrets by name and by look. What is here has neither: any value of a
query may be private.
"""

import re
from functools import lru_cache

from manydoor import REDACTED

_NUMBER = r"(?<![\w$:])(?:0[xXbB][0-9a-fA-F]+|\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?)"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
# An unclosed literal runs to the end, so a broken statement gives nothing away either.
_STANDARD = re.compile(
    r"""(?P<name>"[^"]*"|`[^`]*`)|(?<!\w)[eE]'(?:[^'\\]|\\.?|'')*+'?|'(?:[^']|'')*+'?"""
    rf"|(?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?:(?P=tag)|\Z)|{_NUMBER}|(?P<comment>{_COMMENT})",
    re.DOTALL,
)
_MYSQL = re.compile(
    r"""(?P<name>`[^`]*`)|'(?:[^'\\]|\\.?|'')*+'?|"(?:[^"\\]|\\.?|"")*+"?"""
    rf"|{_NUMBER}|(?P<comment>#[^\n]*|{_COMMENT})",
    re.DOTALL,
)
_LIST = re.compile(r"\((?:\?|%s|\$\d+|%\(\w+\)s)(?:, ?(?:\?|%s|\$\d+|%\(\w+\)s))++\)")
_ROWS = re.compile(r"\(\.\.\.\)(?:, ?\(\.\.\.\))++")


def statement(sql: str, dialect: str) -> str:
    """Return SQL with `?` for each literal, `(...)` for a list of values, and no comments."""
    return (_statement if len(sql) < 4000 else _statement.__wrapped__)(sql, dialect)


@lru_cache(1024)
def _statement(sql: str, dialect: str) -> str:
    tokens = _MYSQL if dialect in ("mysql", "mariadb") else _STANDARD
    bare = tokens.sub(lambda match: match["name"] or (" " if match["comment"] else "?"), sql)
    return _ROWS.sub("(...)", _LIST.sub("(...)", " ".join(bare.split())))


_QUOTED = re.compile(
    r"""(?P<name>\b(?i:class|column|constraint|database|index|key|relation|role|schema|table|type|user)"""
    r"""\ (?P<quote>["'`])[\w.]+(?P=quote))"""
    # Databases do not escape what they quote, so a value lasts to the last quote, or to MySQL's tail.
    r"""|(?<!\w)["'].*?(?=\ for\ (?:key|column)\ '[\w.]+'(?:\ at\ row\ \d+)?$|:\ syntax\ error$|$)"""
    r"|(?<![\w.])\d[\d.]*"
)


def database_message(message: str) -> str:
    """Return a driver's error without the values that it quotes, or the rows in its later lines."""
    return _QUOTED.sub(lambda match: match["name"] or "?", message.partition("\n")[0][:1000])


_ECHO = re.compile(r"\[(?:SQL|parameters): .*|(?<=input_value=)[^\n]{0,500}(?=, input_type=)", re.DOTALL)


def without_echoes(text: str) -> str:
    """Drop the statement and parameters that SQLAlchemy's errors repeat, and the input that pydantic's do."""
    if "[SQL: " in text or "[parameters: " in text or "input_value=" in text:
        return _ECHO.sub(REDACTED, text)
    return text


def shape(key: str) -> str:
    """Return a cache key or URL path with `?` for its numbers and long ids, which may be credentials."""
    return re.sub(r"[A-Za-z0-9_-]{20,}|(?<![A-Za-z0-9])\d+(?![A-Za-z0-9])", "?", key)
