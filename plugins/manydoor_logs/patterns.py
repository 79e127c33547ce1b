"""A caller's regular expression: run within limits of time and memory, and read for its literal text."""

import math
import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import regex

from manydoor import Failure

SECONDS = 1.0
_MAX_LENGTH = 1000
_MAX_REPEATS = 100_000
_COUNTED_REPEAT = re.compile(r"(?P<after_group>\))?\s*\{\s*(?P<count>\d{1,20})")
_RECURSION = re.compile(r"(?<!\\)(?:\\\\)*\(\?(?:R|[+-]?\d|&|P[>&])")
# `re` parses these, but not as `regex` does.
_REGEX_ONLY_SYNTAX = re.compile(
    r"\[[\[:]|--|&&|~~|\|\|"  # Nested sets, POSIX classes and set operators.
    r"|\{[\d,]*[^\d,}]"  # Fuzzy matching.
    r"|\(\?[a-z]*x"  # Verbose mode.
)


def compile_limited(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern that ignores letter case, with `^` and `$` matching at each line.

    Raises:
        Failure: The pattern is not valid, is too large or is recursive.
    """
    # The library unrolls counted repeats as it compiles, where no time limit applies.
    if len(pattern) > _MAX_LENGTH or _unrolled_size(pattern) > _MAX_REPEATS:
        message = "`regex` is too large: keep it under 1,000 characters, and use + for a long repeat."
        raise Failure(message, code="invalid_argument")
    if _RECURSION.search(pattern):
        message = "`regex` may not call itself or its groups, which can use memory without bound."
        raise Failure(message, code="invalid_argument")
    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)
    except (regex.error, ValueError, RecursionError) as error:
        message = f"`regex` is not valid: {error}. Use `term` to look for plain text."
        raise Failure(message, code="invalid_argument") from None


def search_limited(pattern: regex.Pattern[str], text: str) -> int | None:
    """Return where a pattern first matches, or None.

    Raises:
        Failure: The search took too long.
    """
    try:
        found = pattern.search(text, timeout=SECONDS)
    except TimeoutError:
        raise Failure(
            f"`regex` took over {SECONDS:g} s on one entry. Avoid nested or adjacent repeats "
            "such as (a+)+ and .*.*, or use `term`.",
            code="timeout",
        ) from None
    return found.start() if found else None


def required_literals(pattern: str) -> list[str]:
    """Return texts of which every match holds at least one. One is empty if no text is certain."""
    if _REGEX_ONLY_SYNTAX.search(pattern):
        return [""]
    try:
        return _required_in(_parser.parse(pattern))
    except (re.error, OverflowError, RecursionError):
        return [""]


def _required_in(nodes: Any) -> list[str]:
    """Each candidate is a list of alternatives. The best is the one whose shortest text is longest."""
    candidates = [[""]]
    literal = ""
    for operator, operand in nodes:
        literal = literal + chr(operand) if operator.name == "LITERAL" else ""
        if operator.name == "BRANCH":
            _, branches = operand
            candidates.append([text for branch in branches for text in _required_in(branch)])
        elif operator.name == "SUBPATTERN":
            *_, content = operand
            candidates.append(_required_in(content))
        candidates.append([literal])
    return max(reversed(candidates), key=lambda texts: min(map(len, texts)))


def _unrolled_size(pattern: str) -> int:
    """Repeated groups may be nested, so their counts multiply. Of the other repeats, one is innermost."""
    group_counts, other_counts = [], [1]
    for repeat in _COUNTED_REPEAT.finditer(pattern):
        count = int(repeat["count"]) or 1
        if repeat["after_group"]:
            group_counts.append(count)
        else:
            other_counts.append(count)
    return math.prod(group_counts) * max(other_counts)
