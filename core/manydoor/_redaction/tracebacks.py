"""Finds secrets among the values that a traceback shows.

loguru and better-exceptions draw each value under its name:

    connect(host, password)
            │     └ 'swordfish'
            └ 'db.example'
"""

from manydoor._redaction.names import Names
from manydoor._redaction.spans import Span, compiled, line_start
from manydoor._redaction.stretches import matches, matches_from, stands_in
from manydoor._redaction.values import is_secret
from manydoor._redaction.work import spend

_LONGEST_LINE = 1000
_MOST_VALUES_OF_A_LINE = 40
_SHORTEST_REPEATED = 6
_STEPS_FOR_A_VALUE = 20
_CHARACTERS_IN_A_STEP = 100
# What points at a value, by its last character. Where the output is ASCII, it is an arrow.
_ARROWS = {"└": "└ ", ">": ">(?<= ->) "}
_STRING = r"""(?:\w+\()?b?(?:'((?:[^'\\\n]++|\\.)*+)|"((?:[^"\\\n]++|\\.)*+))"""
# A string, or a side of the difference that pytest prints.
_SHOWN_VALUE = r"""'([^'\n]{1,256})'|\nE +[-+] (.{1,256})"""


def drawn_values(text: str, names: Names) -> list[Span]:
    """The secret strings that are drawn under a secret name."""
    spans = []
    for first, arrow in _ARROWS.items():
        for position in matches_from(first, arrow, text) if first in text else ():
            string = compiled(_STRING).match(text, position + 2)
            if string and string.lastindex:
                spend(_STEPS_FOR_A_VALUE + len(string[0]) // _CHARACTERS_IN_A_STEP, position)
                foot = position if first == "└" else position - 1
                if is_secret(string[string.lastindex], names.certainty(_name_above(text, foot))):
                    spans.append(string.span(string.lastindex))
    return spans


def repetitions(text: str, secrets: list[Span], names: Names) -> list[Span]:
    """Where a traceback shows the same secrets again, under another name or in a failed comparison."""
    if not stands_in("Traceback", text) and not stands_in("\nE  ", text):
        return []
    values = {text[start:end] for start, end in secrets if end - start >= _SHORTEST_REPEATED}
    # A weak password such as `secret` is also a name.
    values = {value for value in values if not (value.isalpha() and names.certainty(value))}
    shown = matches(_SHOWN_VALUE, text, _LONGEST_LINE)
    return [match.span(match.lastindex or 0) for match in shown if match[match.lastindex or 0] in values]


def _name_above(text: str, position: int) -> str:
    """The name at the top of the line that leads up from `position`."""
    start = line_start(text, position, _LONGEST_LINE)
    column = position - start
    for _ in range(_MOST_VALUES_OF_A_LINE):
        if start == 0:
            break
        end, start = start - 1, line_start(text, start - 1, _LONGEST_LINE)
        if start + column >= end:
            break
        if text[start + column] not in "│|":
            name = compiled(r"(?<!\w)\w{1,96}").match(text, start + column)
            return name[0] if name else ""
    return ""
