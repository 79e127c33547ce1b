"""Parses the project's Python, which may be newer than the one that reads it."""

import ast
import re
import warnings

_MAX_REPAIRS = 30
_FILENAME = "<manydoor>"
_NEWER_SYNTAX = (
    (r"^(\s*except\*?) ([\w.]+,[\w., ]+):", r"\1 (\2):"),  # Several exceptions with no brackets
    (r"\b((?:def|class) \w+)\[.*?\](?=[(:])", r"\1"),  # Type parameters
    (r"^(\s*)type (\w+)(?:\[.*?\])? =", r"\1\2 ="),  # A type alias
    (r"""\b[ft](["'])(?:[^{}"']|\{.*?\})*?\1""", '""'),  # A t-string, or an f-string that repeats its quotes
)


def parse(source: str) -> ast.Module:
    """Return the syntax tree of a module, which is empty if the source cannot be parsed."""
    # This also runs in the app's threads, between which `catch_warnings` is not safe.
    warnings.filterwarnings("ignore", module=_FILENAME)
    lines = source.split("\n")
    for _ in range(_MAX_REPAIRS):
        try:
            return ast.parse("\n".join(lines), _FILENAME)
        except SyntaxError as error:  # The app's Python may be newer than this one.
            index = min(error.lineno or 1, len(lines)) - 1
            simpler = _in_older_syntax(lines[index])
            if simpler == lines[index]:
                break
            lines[index] = simpler
        except (ValueError, RecursionError):
            break
    return ast.Module([], [])


def _in_older_syntax(line: str) -> str:
    """Rewrite a line without the newer syntax that it uses. What is quoted still comes from the file."""
    for pattern, replacement in _NEWER_SYNTAX:
        if (rewritten := re.sub(pattern, replacement, line)) != line:
            return rewritten
    return line
