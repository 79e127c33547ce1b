"""The shell-style patterns by which the config names capabilities."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether any of the shell-style patterns matches the whole of `name`."""
    return bool(patterns) and _compile(tuple(patterns)).match(name) is not None


def could_match(prefix: str, patterns: Sequence[str]) -> bool:
    """Whether a name that starts with `prefix` could match, going by what precedes each first wildcard."""
    starts = (re.split(r"[*?[]", pattern)[0] for pattern in patterns)
    return any(start.startswith(prefix) or prefix.startswith(start) for start in starts)


@lru_cache(maxsize=256)
def _compile(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
