"""Take the values out of SQL, database errors, outgoing URLs and cache keys, and keep their shape.

The core's redactor knows secrets by name and by look. What is here has neither: any value of a
query may be private.
"""

import os
import re
from functools import lru_cache
from typing import Any

from manydoor_profiler._privacy.columns import folded
from manydoor_profiler._privacy.patterns import lazy_pattern
from manydoor_profiler._privacy.words import is_readable

_NUMBER = r"(?<![\w$:])(?:0[xXbB][0-9a-fA-F]+|\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?)"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
# An unclosed literal runs to the end, so a broken statement gives nothing away either.
_STRING = r"'(?:[^']|'')*+'?"
_BACKSLASH_STRING = r"'(?:[^'\\]|\\.?|'')*+'?"
_DOUBLE_QUOTED_STRING = r'"(?:[^"\\]|\\.?|"")*+"?'
_DOLLAR_STRING = r"(?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?:(?P=tag)|\Z)"
_STANDARD_TOKEN = lazy_pattern(
    r'(?P<name>"[^"]*"|`[^`]*`)'
    rf"|(?<!\w)[eE]{_BACKSLASH_STRING}|{_STRING}|{_DOLLAR_STRING}|{_NUMBER}|(?P<comment>{_COMMENT})",
    re.DOTALL,
)
_MYSQL_TOKEN = lazy_pattern(
    rf"(?P<name>`[^`]*`)|{_BACKSLASH_STRING}|{_DOUBLE_QUOTED_STRING}|{_NUMBER}|(?P<comment>#[^\n]*|{_COMMENT})",
    re.DOTALL,
)
_PLACEHOLDER = r"(?:\?|%s|\$\d+|%\(\w+\)s)"
_VALUE = rf"(?:{_PLACEHOLDER}|\({_PLACEHOLDER}\))"
_VALUE_LIST = lazy_pattern(rf"\({_VALUE}(?:, ?{_VALUE})++\)")
_ROW_LIST = lazy_pattern(r"\(\.\.\.\)(?:, ?\(\.\.\.\))++")
_MAY_HAVE_POSITION = lazy_pattern(r"(?:[yY]\s|,)\s*+\d")
_AFTER_POSITION = "ASC|DESC|NULLS|ORDER|HAVING|LIMIT|OFFSET|FETCH|FOR|UNION"
_SORTING_TOKEN = lazy_pattern(
    r"(?i)(?P<start>\b(?:ORDER|GROUP)\s+BY\b)|(?P<end>\b(?:LIMIT|SELECT|VALUES|SET|RETURNING)\b|;)"
    rf"|(?P<position>\d{{1,3}}(?=\s*+(?:[,);]|$|(?:{_AFTER_POSITION})\b)))"
    r"|\w+|\S"
)
_LONGEST_CACHED = 4000
_LONGEST_STORED = 2000  # The sanitiser cuts the end off a longer text.

_SCHEMA_WORD = r"(?i:class|column|constraint|database|index|key|relation|role|schema|table|type|user)"
# Databases do not escape what they quote, so a value lasts to the end, or to MySQL's or SQLite's last words.
_AFTER_VALUE = r" for (?:key|column) '[\w.]+'(?: at row \d+)?$|: syntax error$|$"
_MESSAGE_TOKEN = lazy_pattern(
    rf"""(?P<name>\b{_SCHEMA_WORD} (?P<quote>["'`])[\w.]+(?P=quote))"""
    rf"""|(?<!\w)b?["'].*?(?={_AFTER_VALUE})"""
    r"|(?<![\w.])\d[\d.]*"
)

# SQLite takes a name in double quotes for a string, if no column has that name.
_QUOTED = r'"(?:[^"]|"")*+"'
_LIST_ITEMS = rf"""(?: {_QUOTED} | [^"()] | \),\ ?\( | \([^()]*+\) )*+"""
_OPERATOR = rf"[=<>] | \|\| | \b(?:LIKE|GLOB|MATCH|REGEXP|IS|THEN|ELSE|BETWEEN(?:\ {_QUOTED}\ AND)?)"
_QUALIFIED_OR_QUOTED = rf"(?P<qualified>(?:\b\w++|{_QUOTED})(?:\.{_QUOTED})+)|{_QUOTED}"
_SQLITE_STRING = rf"""(?ix)
    (?P<list> \b(?:VALUES|IN) \ ? \( (?!\ ?(?:SELECT|WITH)\b) {_LIST_ITEMS} )
  | (?P<operator> (?:{_OPERATOR}) \ ? ) {_QUOTED} (?!\.)
  | (?P<name> "[\w' ]*+" (?!") )
  | {_QUOTED}
"""
_SAVEPOINT_NAME = r'(?<=SAVEPOINT )["`]?\w+["`]?'
_PIPELINE_COMMAND = r"(?s)^(Command # \d+ \(\w+).*(?=\) of pipeline caused error)"
_FAILED_COMMAND = r"(?s)(?<=Command ').*(?=' (?:returned non-zero|timed out after|died with))"
_ASSIGNMENT = r"""\w+=(?:[\w./:,@+-]|'[^']*'|"[^"`$\\]*")*"""
_PROGRAM_IN_SHELL = rf"\s*(?:{_ASSIGNMENT}\s+)*(?P<program>[\w./+-]+)(?:[\s;|&]|$)"
_MAIL_ADDRESS = r"(?<![\w.+-])[\w.+-]++(?:@|%40)[\w.-]+"
_HEX_ID = r"(?<![A-Za-z0-9])(?=[a-f]*\d)[0-9a-f]{8,}(?![A-Za-z0-9])"
_ID = rf"{_MAIL_ADDRESS}|[A-Za-z0-9_-]{{20,}}|{_HEX_ID}"
_NAME_WITH_DIGITS = r"(?<![A-Za-z0-9])(?i:v\d\d?(?:(?:alpha|beta)\d?)?|oauth\d|s3|2fa|mp[34])(?![A-Za-z0-9])"
_ID_OR_NUMBER = rf"{_ID}|(?P<name>{_NAME_WITH_DIGITS})|\d[A-Za-z0-9]*"
_KEY_SEPARATOR = r"([:/|#=])"
_MAX_KEY_PARTS = 6


def statement(sql: str, dialect: str) -> str:
    """Return SQL with `?` for each literal, `(...)` for a list of values, and no comments.

    The numbers of `GROUP BY 1 ORDER BY 2` stay, since they name columns.
    """
    if len(sql) < _LONGEST_CACHED:
        return _cached_mask_statement(sql, dialect)
    return _mask_statement(sql, dialect)


def _mask_statement(sql: str, dialect: str) -> str:
    token = _MYSQL_TOKEN if dialect in ("mysql", "mariadb") else _STANDARD_TOKEN
    may_have_position = "by" in sql.lower() and _MAY_HAVE_POSITION.search(sql)
    kept = _column_positions(token.sub(_blank_token, sql)) if may_have_position else ()
    unspaced = token.sub(lambda found: found[0] if found.start() in kept else _mask_token(found), sql)
    one_line = " ".join(unspaced.split())
    if dialect == "sqlite" and '"' in one_line:
        one_line = re.sub(_SQLITE_STRING, _mask_sqlite_string, one_line)
    if "SAVEPOINT " in one_line:  # Each has a name of its own, and a loop would fill the collector.
        one_line = re.sub(_SAVEPOINT_NAME, "?", one_line)
    masked = _ROW_LIST.sub("(...)", _VALUE_LIST.sub("(...)", one_line))
    return folded(masked, _LONGEST_STORED)


_cached_mask_statement = lru_cache(1024)(_mask_statement)


def _mask_token(token: re.Match[str]) -> str:
    if token["name"]:
        return token["name"]
    return " " if token["comment"] else "?"


def _blank_token(token: re.Match[str]) -> str:
    """Keep a token's length, and of its text only a whole number."""
    if token[0].isdecimal():
        return token[0]
    return (" " if token["comment"] else "x") * len(token[0])


def _column_positions(blanked: str) -> set[int]:
    """Return where each number starts that is a whole term of an ORDER BY or GROUP BY."""
    found = set()
    is_in_list = [False]  # For each open bracket.
    starts_term = False
    for token in _SORTING_TOKEN.finditer(blanked):
        if token["position"] and starts_term:
            found.add(token.start())
        elif token["start"] or token["end"]:
            is_in_list[-1] = bool(token["start"])
        elif token[0] in "([":
            is_in_list.append(False)
        elif token[0] in ")]" and len(is_in_list) > 1:
            is_in_list.pop()
        starts_term = is_in_list[-1] and bool(token["start"] or token[0] == ",")
    return found


def _mask_sqlite_string(token: re.Match[str]) -> str:
    if token["list"]:
        return re.sub(_QUALIFIED_OR_QUOTED, lambda item: item["qualified"] or "?", token["list"])
    return token["name"] or f"{token['operator'] or ''}?"


def database_message(message: str) -> str:
    """Return a driver's error without the values that it quotes, or the rows in its later lines."""
    if message.startswith("Command # "):  # Redis repeats the command of a pipeline that failed.
        message = re.sub(_PIPELINE_COMMAND, r"\1 ...", message)
    first_line = message.partition("\n")[0][:1000]
    return _MESSAGE_TOKEN.sub(lambda token: token["name"] or "?", first_line)


def shape(key: str) -> str:
    """Return a cache key or URL path with `?` for its numbers, ids and mail addresses."""
    return _cached_shape(key) if len(key) < _LONGEST_CACHED else _shape(key)


def _shape(key: str) -> str:
    return re.sub(_ID_OR_NUMBER, lambda token: token["name"] or "?", key)


_cached_shape = lru_cache(1024)(_shape)


def key_shape(key: str) -> str:
    """Return a Redis key with `?` for each part but the first, since `user:ann` looks like `user:count`."""
    first, *rest = re.split(_KEY_SEPARATOR, key, maxsplit=_MAX_KEY_PARTS)
    first = shape(first)
    if not is_readable(first.replace("?", "").lower()):
        first = "?"
    return first + "".join(f"{separator}?" for separator in rest[::2])


def program_of(command: Any) -> str:
    """Return the name of the program in a list of arguments or a shell's command line, and no argument."""
    if isinstance(command, list | tuple):
        command = command[0] if command else ""
    elif isinstance(command, str | bytes):
        start = re.match(_PROGRAM_IN_SHELL, os.fsdecode(command))
        command = start["program"] if start else "(shell)"
    if not isinstance(command, str | bytes | os.PathLike):
        return "(a program)"
    # A whole command line that is given in place of a program fails, and its arguments must not show.
    path = os.fsdecode(command)
    return os.path.basename(path if os.path.isfile(path) else path.partition(" ")[0])


def without_arguments(text: str) -> str:
    """Return a text without the command line that an error of `subprocess` repeats."""
    if "Command '" not in text:
        return text

    def program(command: re.Match[str]) -> str:
        first_word = re.match(r"[\[(]\w*\(?'([^']*)'", command[0])
        return program_of([first_word[1]] if first_word else command[0]) + " ..."

    return re.sub(_FAILED_COMMAND, program, text, count=1)
