"""Turn the `logging` format strings that a project configures into layouts."""

import re

from manydoor_logs.layouts import Layout
from manydoor_logs.levels import LETTER_ALPHABET, NUMBER_ALPHABET, WORD_ALPHABET
from manydoor_logs.times import TIME

_PLACEHOLDER = re.compile(
    r"%\((\w+)\)[-#+ \d.]*[a-z]"  # %(name)-8s
    r"|\$?\{(\w+)(?:[!:.][^{}]*)?\}"  # {name:8} or ${name}
)
_HAS_WIDTH = re.compile(r"[):]\D*\d")
_FIRST_LETTER = re.compile(r"levelname[):][^%{]*?\.1(?!\d)")
# The group of a layout that each attribute of a log record fills. Other attributes become fields.
_GROUPS = {"asctime": "time", "levelname": "level", "name": "logger", "msg": "message"}
_FIELD_PATTERN = r"\S{0,200}?(?: \(\w+\))?"  # A thread's name may be "Thread-1 (run)".

_DIRECTIVE_OR_CHARACTER = re.compile(r"%(?P<directive>.)|.")
_DIRECTIVE_PATTERNS = {"Y": r"\d{4}", "f": r"\d+", "z": r"(?:Z|[+-][\d:]+)", "j": r"\d{3}", "%": "%"}
_NUMBER_OR_WORD = r"(?:[ \d]?\d|[A-Za-z]+)"


def layout_of(format_string: str, datefmt: str | None) -> Layout:
    """Return the layout for a format string in `%`, `{}` or `${}` style.

    Raises:
        ValueError: The format has no place for the message.
    """
    group_patterns = {
        "time": _DIRECTIVE_OR_CHARACTER.sub(_time_pattern, datefmt) if datefmt else TIME,
        "level": "[A-Za-z]+",
        "logger": r"\S{1,200}?",
        "message": ".*",
    }
    has_only_number = "levelno" in format_string and "levelname" not in format_string
    pattern = ""
    end = 0
    seen = set()
    for placeholder in _PLACEHOLDER.finditer(format_string):
        attribute = placeholder[1] or placeholder[2]
        group = _GROUPS.get(attribute, attribute)
        content = group_patterns.get(group, _FIELD_PATTERN)
        can_be_named = group not in seen and group.isidentifier()
        captured = f"(?P<{group}>{content})" if can_be_named else f"(?:{content})"
        if group == "levelno" and has_only_number and can_be_named:
            captured = f"(?P<level>{captured})"
        padding = " {0,80}" if _HAS_WIDTH.search(placeholder[0]) else ""
        pattern += re.escape(format_string[end : placeholder.start()]) + padding + captured + padding
        seen.add(group)
        end = placeholder.end()
    if "message" not in seen:
        raise ValueError(f"{format_string!r} must hold %(message)s or {{message}}")
    alphabet = LETTER_ALPHABET if _FIRST_LETTER.search(format_string) else WORD_ALPHABET
    return Layout(
        re.compile(pattern + re.escape(format_string[end:]) + "$"),
        datefmt=datefmt,
        alphabet=NUMBER_ALPHABET if has_only_number else alphabet,
    )


def _time_pattern(piece: re.Match[str]) -> str:
    if directive := piece["directive"]:
        return _DIRECTIVE_PATTERNS.get(directive, _NUMBER_OR_WORD)
    return re.escape(piece[0])
