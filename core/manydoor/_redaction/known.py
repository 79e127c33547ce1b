"""The secret values that a project is known to have, shared by a redactor and its variants."""

import os
from collections.abc import Callable, Iterable
from threading import RLock
from time import monotonic
from typing import TYPE_CHECKING

from manydoor._redaction.loading import loading

if TYPE_CHECKING:
    from manydoor._redaction.environment import Environment
    from manydoor._redaction.names import Names

STOCK_PASSWORDS = ("password", "postgres", "changeme")
"""Passwords that are too common in ordinary text to be hidden wherever they stand."""

_REFRESH_SECONDS = 1.0
_SHORTEST_WORD = 4
_SHORTEST_INSIDE_WORDS = 8


class WholeWord(str):
    """A value so short that it is a secret only where it is no part of a longer word or number."""

    __slots__ = ()


def findable(values: Iterable[str]) -> frozenset[str]:
    """Those of some declared secrets that can be looked for without spoiling ordinary text."""
    found: set[str] = set()
    for value in map(str.strip, values):
        if len(value) >= _SHORTEST_WORD and value not in STOCK_PASSWORDS:
            found.add(value if len(value) >= _SHORTEST_INSIDE_WORDS else WholeWord(value))
    return frozenset(found)


class KnownValues:
    """Configured values, and those learnt from the environment. Safe to share between threads."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = frozenset(value for value in values if value)
        self._open_environment: Callable[[], Environment] | None = None
        self._environment: Environment | None = None
        self._fresh_until = 0.0
        self._lock = RLock()
        self._is_reading = False

    def watch(self, root: os.PathLike[str], names: Callable[[], "Names"]) -> None:
        """Learn from the environment and from the `.env` files in `root`, once values are asked for."""
        # A plugin may take its secret out of the environment before then.
        variables = dict(os.environ)

        def open_environment() -> "Environment":
            from manydoor._redaction.environment import Environment

            return Environment(root, names(), variables)

        self._open_environment = open_environment

    def add(self, values: Iterable[str]) -> None:
        """Know these values too. None is ever dropped: a secret that was rotated may still be in a log."""
        with self._lock:
            if new := frozenset(values) - self._values:
                self._values |= new

    def current(self) -> frozenset[str]:
        """Every value known so far. It is the same object for as long as nothing is added."""
        if self._open_environment is None or monotonic() < self._fresh_until:
            return self._values
        with self._lock, loading():
            # Reading may log, and that log may be redacted with these very values.
            if not self._is_reading and monotonic() >= self._fresh_until:
                self._learn(self._open_environment)
            return self._values

    def _learn(self, open_environment: Callable[[], "Environment"]) -> None:
        self._is_reading = True
        try:
            self._environment = self._environment or open_environment()
            self.add(self._environment.new_secrets())
        finally:
            self._is_reading = False
        self._fresh_until = monotonic() + _REFRESH_SECONDS


def spellings(value: str) -> set[str]:
    """A value as it is, and as JSON (also within JSON), a repr, HTML and a URL write it."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    import json
    from html import escape
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="replace")
    once = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    twice = {json.dumps(text, ensure_ascii=False)[1:-1] for text in once}
    return {value, *once, *twice, repr(raw)[2:-1], escape(value), quote(raw), quote(raw, ""), quote_plus(raw)}
