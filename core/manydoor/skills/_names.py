"""The names that a skill answers to, which depend on no other skill."""

import hashlib
import re

from manydoor.skills._skill import LONGEST_NAME
from manydoor.skills._sources import Entry

_WORD = re.compile(r"[a-z0-9]+")
_HASH_DIGITS = 8


def answers_to(entry: Entry, name: str) -> bool:
    """Whether `name` is the skill's own name or its qualified name."""
    if name == entry.own_name:
        return True
    return name.startswith(entry.source.name) and name == qualified_name(entry)


def qualified_name(entry: Entry) -> str:
    """Its source and its path, as a valid name for a skill."""
    spelling = f"{entry.source.name}/{entry.path}"
    name = "-".join(_WORD.findall(spelling.lower()))
    return name if len(name) <= LONGEST_NAME else with_hash(name, spelling)


def with_hash(name: str, seed: str) -> str:
    """`name`, cut if need be, with a suffix that tells it from the same name with another `seed`."""
    suffix = "-" + hashlib.sha256(ascii(seed).encode()).hexdigest()[:_HASH_DIGITS]
    return name[: LONGEST_NAME - len(suffix)].rstrip("-") + suffix
