"""Hides the secrets among a query's rows, by their columns' names, their origins and their looks."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

from manydoor import REDACTED, Redactor, Rules
from manydoor_app.database._reports import Cell, Row

# Beyond the redactor's own names. These match in `table.column`.
_SECRET_COLUMNS = (
    r"[._](?:session_?(?:key|data)|(?:api|access|secret|private)_?key_readonly|salt)$",
    r"[._](?:(?:password|token|secret|key)_?(?:hash|digest)|(?:otp|totp|mfa)_?(?:key|seed))$",
    # These are secret only where the table's name says so.
    r"(?:token|secret|credential|api_?key|otp|otpdevice)s?\.(?:key|value|code|data|digest)$",
    r"(?:^|_)sessions?\.(?:key|data|sess|sid|payload)$",
    # The catalogs of PostgreSQL and MySQL.
    r"\.(?:authentication_string|umoptions|subconninfo)$",
)
_SECRET_COLUMN = re.compile("|".join(_SECRET_COLUMNS), re.IGNORECASE)
# The secret names have one of these in them.
_STEMS = (
    "pass|pw|secret|token|key|session|salt|otp|cred|auth(?!ors?(?:_|$))|cookie|jwt|card_?n|phrase|signature"
    "|mnemonic|(?:recovery|backup|access|device)_?code|verifier|security"
)
# Any other `*_key` is secret where its value is one long word, unless it is of a kind that names things.
_KEY_COLUMN = re.compile(r"(?i)\w*_key")
_PLAIN_KEY_COLUMN = re.compile(
    r"(?i)(?:\w*_)?(?:cache|column|file|foreign|idempotency|meta|natural|object|primary|public|s3|sort"
    r"|storage|translation)_key"
)
_LONG_WORD = re.compile(r"[\w+/=-]{16,}")
_NUMERIC_SECRET = re.compile(r"(?i)\w*(?:pass|otp|cv[vc]|code|card)\w*")


def suspects(rules: Rules) -> str:
    """Return a pattern that finds each `table.column` that may turn out to hold secrets."""
    added = [r"[\W_]*".join(re.findall(r"[^\W_]", key)) for key in rules.keys]
    stems = "|".join(filter(None, (_STEMS, *added)))
    return rf"(?i)\.[^.]*(?:{stems})[^.]*$|{_SECRET_COLUMN.pattern}"


class Hider:
    """Applies a project's redaction to the result of `inside.rows.query`."""

    def __init__(self, redactor: Redactor, rules: Rules) -> None:
        self._redactor = redactor
        self._kept = {name.lower() for name in rules.keep}
        self._is_off = any(fnmatchcase("db_query", pattern) for pattern in (*rules.reveal, *rules.known_only))
        #: What the reply must say of the redaction.
        self.notes: list[str] = []

    def rows(self, result: dict[str, Any]) -> list[Row]:
        """Return the rows by column name, with `[redacted]` for each secret."""
        names = unique_names(result["columns"])
        rows = [dict(zip(names, cells, strict=True)) for cells in result["rows"]]
        if self._is_off:
            return rows
        for place in self._secret_places(result):
            for row in rows:
                row[names[place]] = _hidden(row[names[place]], result["columns"][place])
        for number, place, table, column, value in result["copies"]:
            if self._holds_secrets(table, column) or self._looks_secret(column, value):
                rows[number][names[place]] = REDACTED
        for name, column in zip(names, result["columns"], strict=True):
            for row in rows:
                if self._is_key(column, row[name]):
                    row[name] = REDACTED
        return list(self._redactor.data(rows)[0])

    def _secret_places(self, result: dict[str, Any]) -> set[int]:
        origins = result["tables"]
        # SQLite and MySQL call a column by its expression, such as `substr(password, 1, 9)`.
        places = {
            place
            for place, name in enumerate(result["columns"])
            for table in origins[place] or [""]
            if any(self._holds_secrets(table, word) for word in (name, *re.findall(r"\w+", name)))
        }
        unchecked = [".".join(origin) for origin in result["unchecked"] if self._holds_secrets(*origin)]
        renamed = {place for place, tables in enumerate(origins) if not tables} - places
        if unchecked and renamed:
            self.notes.append(
                "Text under an alias or from an expression is hidden, since it could not be compared with "
                f"{unchecked[0].lstrip('.')}. Select columns by their own names."
            )
            return places | renamed
        return places

    def _holds_secrets(self, table: str, column: str) -> bool:
        is_secret = self._redactor.is_secret_key(column) or _SECRET_COLUMN.search(f"{table}.{column}")
        return bool(is_secret) and column.lower() not in self._kept

    def _looks_secret(self, column: str, value: str) -> bool:
        return self._is_key(column, value) or REDACTED in self._redactor.data({column: value})[0].values()

    def _is_key(self, column: str, cell: Cell) -> bool:
        is_plain = _PLAIN_KEY_COLUMN.fullmatch(column) or column.lower() in self._kept
        is_long_word = isinstance(cell, str) and _LONG_WORD.fullmatch(cell)
        return bool(_KEY_COLUMN.fullmatch(column) and is_long_word and not is_plain)


def unique_names(columns: list[str]) -> list[str]:
    """Number the later columns of one name, as in `id`, `id #2`."""
    seen: Counter[str] = Counter()
    names = []
    for name in columns:
        while seen[name]:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        seen[name] = 1
        names.append(name)
    return names


def _hidden(cell: Cell, column: str) -> Cell:
    """NULL and an empty text stay, and so does a count or an id."""
    is_secret_number = type(cell) is int and _NUMERIC_SECRET.fullmatch(column)
    return REDACTED if (cell and isinstance(cell, str)) or is_secret_number else cell
