"""Finds the cells under a secret column's name: in CSV, in a printed table, and in SQL's INSERT and COPY."""

from re import Match
from typing import NamedTuple

from manydoor._redaction.names import Names, is_password
from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.values import ALWAYS, UNLESS_PLAIN, is_secret
from manydoor._redaction.work import spend


class _Layout(NamedTuple):
    header: str
    """Matches from the start of the line to the first cell. The group `names` has the columns."""
    cell: str
    """Matches one cell. The group `more` matches if the row goes on."""
    next_row: str
    ceiling: int = ALWAYS
    """How sure we can be that it is a table at all."""


_REACH = 400
_NAME = r"""[\w."`-]{1,64}+"""
_HEADING = r"\w++(?:[ -]\w++)?"
_LINE_END = r" *\r?\n"
_ALIGNED_CELL = r" *+(?P<bare>[^\s|]++(?: [^\s|]++)*+)(?P<more>  ++(?=\S)|\|)?"
_LAYOUTS = (
    _Layout(
        header=rf"(?i).*?INSERT INTO \S+ ?\((?P<names>(?:{_NAME}(?:, ?)?+)+)\)\s+VALUES\s*\(",
        cell=r" ?(?:N?'(?P<quoted>(?:[^'\n]++|'')*+)'|(?:[^,()\n]++|\([^()\n]*+\))*+)(?P<more>,)?",
        next_row=r"\)(?:,\s*+\(|.{0,80}\n\[parameters: \[?\(|; args=[(\[])",
    ),
    _Layout(
        header=rf"COPY \S+ \((?P<names>(?:{_NAME}(?:, )?+)+)\) FROM stdin;\r?\n",
        cell=r"(?:\\N|(?P<bare>[^\t\r\n]*+))(?P<more>\t)?",
        next_row=_LINE_END,
    ),
    _Layout(  # CSV, with any usual delimiter
        header=rf"\ufeff?(?P<names>(?:\w+ )?{_NAME}(?:[,;\t](?:\w+ ){{0,2}}{_NAME})++)\r?\n",
        cell=r'(?:"(?P<quoted>(?:[^"\n]++|"")*+)"|(?P<bare>[^,;\t\r\n]*+))(?P<more>[,;\t])?',
        next_row=_LINE_END,
    ),
    _Layout(  # drawn with bars, as by a database's shell or in Markdown
        header=r"(?P<names>[\w .-]*+(?:[|│┃][\w .-]*+)++)\r?\n[ :+|=\u2500-\u257f-]{5,}+\r?\n",
        cell=r" *+`?(?P<bare>(?: *+[^ `|│\r\n]++)*+)`? *+(?P<more>[|│])?",
        next_row=_LINE_END,
    ),
    _Layout(  # as pandas prints a frame: each row begins with a number that has no heading
        header=rf"  ++(?P<names>{_HEADING}(?:  ++{_HEADING})*+) *\r?\n0  ",
        cell=_ALIGNED_CELL,
        next_row=rf"{_LINE_END}\d+  ",
        ceiling=UNLESS_PLAIN,
    ),
    _Layout(  # aligned with spaces, as by kubectl, or divided by bars with no rule under the header
        header=rf" *+(?P<names>{_HEADING}(?:(?:  ++|\|){_HEADING})++) *\r?\n(?:[ =-]{{5,}}+\r?\n)?",
        cell=_ALIGNED_CELL,
        next_row=_LINE_END,
        ceiling=UNLESS_PLAIN,
    ),
)
_STEPS_FOR_A_LAYOUT = 4
_STEPS_FOR_A_CELL = 1
_ONLY_NAMES_OR_COPY = r"""\ufeff?[\w .,;\t"`|│┃-]*+\r?\n|COPY """
_AFTER_A_COLUMN = r"""["`]?(?:[,;\t|)\r\n]| [ |│┃])"""
_BETWEEN_COLUMNS = r"[,;\t|│┃]|(?<=\w)  +(?=\w)"


def may_be_column(text: str, end: int) -> bool:
    """A cheap test of whether the name that ends here can be in a header."""
    return bool(compiled(_AFTER_A_COLUMN).match(text, end))


def table_at(text: str, position: int, names: Names) -> tuple[list[Span] | None, int]:
    """The secrets of a table whose header is the line at `position`, and how far the text has been read.

    If the line is no header, the secrets are None.
    """
    start = line_start(text, position, _REACH)
    for layout in _LAYOUTS if _may_be_header(text[start : position + _REACH]) else ():
        spend(_STEPS_FOR_A_LAYOUT)
        if header := compiled(layout.header).match(text, start, position + _REACH):
            columns = [name.strip(' "`') for name in compiled(_BETWEEN_COLUMNS).split(header["names"])]
            if columns[0] == "" and len(columns) == 2:  # a comment with a bar down its side
                break
            certainties = [min(_certainty(name, names), layout.ceiling) for name in columns]
            spans, end = _rows(text, header.end(), certainties, layout)
            return spans, max(end, position + 1)
    end = text.find("\n", position, position + _REACH)
    return None, end if end > 0 else position + _REACH // 2


def _may_be_header(lines: str) -> bool:
    return bool(compiled(_ONLY_NAMES_OR_COPY).match(lines)) or "insert into" in lines.lower()


def _certainty(column: str, names: Names) -> int:
    """A column of plain words is secret only if they are passwords: documents have tables about secrets."""
    certainty = names.certainty(column)
    is_heading = column.istitle() and not is_password(column)
    return min(certainty, UNLESS_PLAIN) if is_heading else certainty


def _rows(text: str, position: int, certainties: list[int], layout: _Layout) -> tuple[list[Span], int]:
    spans: list[Span] = []
    while True:
        row = _row(text, position, layout, len(certainties))
        spend(len(row) * _STEPS_FOR_A_CELL, position)
        if len(row) != len(certainties):
            return spans, position
        for cell, certainty in zip(row, certainties, strict=True):
            if not certainty:
                continue
            for group, value in cell.groupdict().items():
                if value and group != "more" and is_secret(value, certainty):
                    spans.append(cell.span(group))
        gap = compiled(layout.next_row).match(text, row[-1].end())
        if not gap:
            return spans, row[-1].end()
        position = gap.end()


def _row(text: str, position: int, layout: _Layout, width: int) -> list[Match[str]]:
    """The cells from `position` on. It stops at one more than `width`."""
    row: list[Match[str]] = []
    while len(row) <= width and (cell := compiled(layout.cell).match(text, position)):
        row.append(cell)
        position = cell.end()
        if not cell["more"]:
            break
    return row
