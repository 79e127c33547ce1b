"""Shortens a statement by its lists of columns, which say the least, so that FROM and WHERE stay."""

import re

_NAME = r"""(?: "[^"]*+" | `[^`]*+` | \w++ )"""
_PLACEHOLDER = r"(?: \? | %s | \$\d++ | %\(\w++\)s | NULL ) (?: ::\w++ )?"
_COLUMN = rf"{_NAME} (?: \.{_NAME} )*+ (?: \ AS\ {_NAME} | \ ?=\ ?{_PLACEHOLDER} )?"
_END_OF_COLUMN = r"(?= [,)] | $ | \ (?:FROM|WHERE|HAVING|ORDER|LIMIT|RETURNING)\b )"
_COLUMN_LIST = rf"""(?xi) (?<![\w."`]) (?<!FROM\ ) ({_COLUMN}) (?: ,\ ?{_COLUMN} {_END_OF_COLUMN} ){{2,}}"""
_NESTING_OR_FROM = r'(?i)"[^"]*"|`[^`]*`|[()]| FROM '
_SELECT = "SELECT "


def folded(sql: str, size: int) -> str:
    """Fold a masked statement that is longer than `size`. What is left may still be longer."""
    if len(sql) <= size:
        return sql
    sql = without_column_lists(sql)
    if len(sql) <= size or not sql.upper().startswith(_SELECT):
        return sql
    # Expressions and subqueries are left among the columns. Their start stays, as far as there is room.
    start = _outer_from(sql)
    kept = max(len(_SELECT), size - len(sql[start:]) - 1)
    if kept >= start:
        return sql
    whole_words, _, _ = sql[:kept].rpartition(" ")
    return f"{whole_words} …{sql[start:]}"


def without_column_lists(sql: str) -> str:
    """Fold each list of three or more columns to its first."""
    return re.sub(_COLUMN_LIST, r"\1, …", sql)


def _outer_from(sql: str) -> int:
    """Return where the statement's own FROM begins, or 0 if it has none."""
    depth = 0
    for token in re.finditer(_NESTING_OR_FROM, sql):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and token[0].upper() == " FROM ":
            return token.start()
    return 0
