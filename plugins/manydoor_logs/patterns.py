"""A caller's regular expression, run within limits of time and memory."""

import math
import re
from typing import TYPE_CHECKING

from manydoor import Failure

if TYPE_CHECKING:
    import regex

SECONDS = 1.0
_MAX_LENGTH = 1000
_MAX_REPEATS = 100_000
_COUNTED_REPEAT = re.compile(r"(?P<after_group>\))?\s*\{\s*(?P<count>\d{1,20})")
_RECURSION = re.compile(r"(?<!\\)(?:\\\\)*\(\?(?:R|[+-]?\d|&|P[>&])")


def compile_limited(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern that ignores letter case, with `^` and `$` matching at each line.

    Raises:
        Failure: The pattern is not valid, is too large or is recursive.
    """
    import regex  # Most calls have no regex, and the import is slow.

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


def search_limited(pattern: "regex.Pattern[str]", text: str) -> int | None:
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
