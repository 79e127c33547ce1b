"""The secret values that a project is known to have, shared by a redactor and its variants."""

import json
from collections.abc import Iterable
from threading import RLock
from time import monotonic

from manydoor._redaction.environment import Environment

_REFRESH_SECONDS = 1.0


class KnownValues:
    """Configured values, and those learnt from the environment. Safe to share between threads."""

    def __init__(self, values: Iterable[str]) -> None:
        self.environment: Environment | None = None
        self._values = frozenset(value for value in values if value)
        self._fresh_until = 0.0
        self._lock = RLock()
        self._is_reading = False

    def current(self) -> frozenset[str]:
        """Every value known so far. It is the same object for as long as nothing is added."""
        if self.environment is None or monotonic() < self._fresh_until:
            return self._values
        with self._lock:
            # Reading may log, and that log is redacted with these very values.
            if not self._is_reading and monotonic() >= self._fresh_until:
                self._learn(self.environment)
            return self._values

    def _learn(self, environment: Environment) -> None:
        self._is_reading = True
        try:
            learnt = environment.new_secrets()
        finally:
            self._is_reading = False
        # Values are only ever added: a secret that was rotated may still be in a log.
        if not learnt <= self._values:
            self._values |= learnt
        self._fresh_until = monotonic() + _REFRESH_SECONDS


def spellings(value: str) -> set[str]:
    """A value as it is, and as JSON (also within JSON), a repr, HTML and a URL write it."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    from html import escape
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="replace")
    once = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    twice = {json.dumps(text, ensure_ascii=False)[1:-1] for text in once}
    return {value, *once, *twice, repr(raw)[2:-1], escape(value), quote(raw), quote(raw, ""), quote_plus(raw)}
