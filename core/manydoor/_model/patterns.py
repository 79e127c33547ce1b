"""The shell-style patterns by which the config names capabilities: by name, or as `tag:NAME` by a tag."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

TAG = "tag:"
"""What a pattern of tags starts with. No capability's name has a colon."""

_NOTHING = "(?!)"


def matches(name: str, patterns: Sequence[str], tags: Sequence[str] = ()) -> bool:
    """Whether any of a config's patterns matches `name`, or as `tag:NAME` one of `tags`."""
    if not patterns:
        return False
    of_names, of_tags = _compile(tuple(patterns))
    if of_names.match(name):
        return True
    return of_tags is not None and any(map(of_tags.match, tags))


def has_tag_pattern(patterns: Sequence[str]) -> bool:
    """Whether what the patterns match can depend on tags."""
    return any(pattern.startswith(TAG) for pattern in patterns)


def could_match(prefix: str, patterns: Sequence[str]) -> bool:
    """Whether something whose name starts with `prefix` could match, whatever its tags."""
    starts = (re.split(r"[*?[]", pattern)[0] for pattern in patterns)
    return has_tag_pattern(patterns) or any(
        start.startswith(prefix) or prefix.startswith(start) for start in starts
    )


def is_misspelt_tag(pattern: str) -> bool:
    """Whether a pattern looks meant for a tag, as `tags:x` and `tag: x` do, yet could match nothing."""
    return ":" in pattern and bool(re.match(r"(?!tag:\S+\Z)(?i:\s*tags?\s*:)", pattern))


@lru_cache(maxsize=256)
def _compile(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
    of_names = [translate(pattern) for pattern in patterns if not pattern.startswith(TAG)]
    of_tags = [translate(pattern.removeprefix(TAG)) for pattern in patterns if pattern.startswith(TAG)]
    return re.compile("|".join(of_names) or _NOTHING), re.compile("|".join(of_tags)) if of_tags else None
