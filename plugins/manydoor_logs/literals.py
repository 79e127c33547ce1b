"""Reads a regular expression for the plain text that each match must hold, so that a search can skip ahead.

It knows only the common syntax. For anything else it says that no text is certain, which costs only time.
"""

import re
from collections.abc import Iterator

Alternatives = list[str]
"""Texts of which every match holds at least one."""

_NOTHING_CERTAIN = [""]
_TOKEN = re.compile(
    r"""
      (?P<repeat> [*+?] | \{ (?:\d+,?\d* | ,\d*) \} )
    | (?P<group> \( (?: \?: | \?P<\w+> | (?![?*]) ) )
    | (?P<lookaround> \( \? <? [=!] )
    | (?P<close> \) )
    | (?P<bar> \| )
    | (?P<other> [.^$] | \\[AbBdDnrsStwWZ] | \(\?[ims]+\) | \[ \^?+ (?: \\. | [^\\\[\]] )+ \] )
    | (?P<literal> \\[^A-Za-z0-9] | [^\\\[({] )
    | (?P<unknown> . )
    """,
    re.VERBOSE | re.DOTALL,
)


def required_literals(pattern: str) -> Alternatives:
    """Return texts of which every match of a valid pattern holds one. One is empty if no text is certain."""
    tokens = list(_TOKEN.finditer(pattern))
    if any(token["unknown"] for token in tokens):
        return _NOTHING_CERTAIN
    return _read_group(iter(tokens))


def _read_group(tokens: Iterator[re.Match[str]]) -> Alternatives:
    """Read up to the closing bracket, or the end."""
    required: Alternatives = []
    branch: list[str | Alternatives] = []  # Characters, and what each other element requires.
    for token in tokens:
        match token.lastgroup:
            case "close":
                break
            case "bar":
                required += _best_in(branch)
                branch = []
            case "literal":
                branch.append(token[0][-1])
            case "group":
                branch.append(_read_group(tokens))
            case "lookaround":
                _read_group(tokens)
                branch.append(_NOTHING_CERTAIN)
            case "repeat":
                branch[-1:] = [_NOTHING_CERTAIN]  # What it repeats may be absent.
            case _:
                branch.append(_NOTHING_CERTAIN)
    return required + _best_in(branch)


def _best_in(branch: list[str | Alternatives]) -> Alternatives:
    """Of the runs of characters and the groups in a branch, the one whose shortest text is longest."""
    candidates = [_NOTHING_CERTAIN]
    run = ""
    for element in branch:
        if isinstance(element, str):
            run += element
            candidates.append([run])
        else:
            run = ""
            candidates.append(element)
    return max(reversed(candidates), key=lambda texts: min(map(len, texts)))
