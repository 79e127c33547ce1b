"""The arguments of one tool, which its operation's parameters and body add to."""

import re
from itertools import chain, count

from manydoor.schemas import Schema

# Some model providers refuse a whole list of tools in which one argument has any other name.
_INVALID_CHARACTERS = re.compile(r"[^A-Za-z0-9_.-]+")
_LONGEST_NAME = 64


class Inputs:
    """Gives each argument a valid name of its own."""

    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {}
        self.required: list[str] = []
        self.is_open = False
        """Whether other arguments are allowed, as further fields of the body."""

    def add(self, name: str, location: str, schema: Schema, *, required: bool = False) -> str:
        """Add an argument, and return its name. If `name` is taken, the location goes before it."""
        valid = name
        if _INVALID_CHARACTERS.search(name) or not name:
            valid = _INVALID_CHARACTERS.sub("_", name).strip("_") or "value"
        qualified = f"{location}_{valid}"[: _LONGEST_NAME - 4]
        numbered = (f"{qualified}_{number}" for number in count(2))
        candidates = chain([valid[:_LONGEST_NAME], qualified], numbered)
        chosen = next(candidate for candidate in candidates if candidate not in self.schemas)
        self.schemas[chosen] = schema
        if required:
            self.required.append(chosen)
        return chosen
