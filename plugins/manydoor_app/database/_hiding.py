"""Hides the secrets among a query's rows, by their columns' names, their origins and their looks."""

import re
from collections import Counter
from typing import Any

from manydoor import REDACTED, Redactor
from manydoor_app._columns import SecretColumns
from manydoor_app.database._reports import Cell, Row

_NUMERIC_SECRET = re.compile(r"(?i)\w*(?:pass|otp|cv[vc]|code|card)\w*")


class Hider:
    """Applies a project's redaction to the result of `inside.rows.query`."""

    def __init__(self, redactor: Redactor, columns: SecretColumns) -> None:
        self._redactor = redactor
        self._columns = columns
        #: What the reply must say of the redaction.
        self.notes: list[str] = []

    def rows(self, result: dict[str, Any]) -> list[Row]:
        """Return the rows by column name, with `[redacted]` for each secret."""
        if self._columns.is_on:
            self._hide_by_source(result)
            self._hide_copies(result)
            self._hide_unchecked(result)
        names = unique_names(result["columns"])
        rows = [dict(zip(names, cells, strict=True)) for cells in result["rows"]]
        return list(self._columns.redactor(self._redactor, result["rows"]).data(rows)[0])

    def _hide_by_source(self, result: dict[str, Any]) -> None:
        for place, sources in enumerate(result["sources"]):
            suspects = [source for source in sources if self._columns.may_hold_secrets(*source)]
            for cells in result["rows"] if suspects else ():
                value = str(cells[place])
                if any(self._columns.is_secret(table, column, value) for table, column in suspects):
                    cells[place] = _hidden(cells[place], result["columns"][place])

    def _hide_copies(self, result: dict[str, Any]) -> None:
        for row, place, table, column, value in result["copies"]:
            is_secret = self._columns.is_secret(table, column, value)
            if is_secret or REDACTED in self._redactor.data({column: value})[0].values():
                result["rows"][row][place] = REDACTED

    def _hide_unchecked(self, result: dict[str, Any]) -> None:
        unchecked = [".".join(found) for found in result["unchecked"] if self._columns.holds_secrets(*found)]
        if not unchecked or not result["renamed"]:
            return
        self.notes.append(
            "Text under an alias or from an expression is hidden, since it could not be compared with "
            f"{unchecked[0].lstrip('.')}. Select columns by their own names."
        )
        for cells in result["rows"]:
            for place in result["renamed"]:
                cells[place] = _hidden(cells[place], result["columns"][place])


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
