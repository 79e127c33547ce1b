"""Redacts profiles, and does not search again what an earlier profile has shown to hold no secret."""

import time
from functools import cache
from typing import Any

from manydoor import Redactor

# The redactor can learn a new secret, so what it has passed is not trusted for long.
_TRUSTED_SECONDS = 5
_MAX_REMEMBERED = 10_000
_NUMBERS = (int, float)


class ProfileRedactor:
    """Remembers the headers and the event entries that the redactor passed. Most recur in every request."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._passed: set[int] = set()
        self._expires = 0.0

    def redact(self, parts: dict[str, Any]) -> dict[str, Any]:
        """Return a profile's parts without their secrets."""
        now = time.monotonic()
        if now > self._expires or len(self._passed) > _MAX_REMEMBERED:
            self._passed, self._expires = set(), now + _TRUSTED_SECONDS
        passed = self._passed
        fingerprints = []

        def is_new(name: str, record: object) -> bool:
            fingerprint = _fingerprint(name, record)
            if fingerprint is not None:
                fingerprints.append(fingerprint)
            return fingerprint not in passed

        unseen = {}
        for name, part in parts.items():
            if not isinstance(part, dict):
                unseen[name] = part
                continue
            rest = {key: value for key, value in part.items() if type(value) not in _NUMBERS}
            if isinstance(part.get("entries"), list):
                rest["entries"] = [entry for entry in part["entries"] if is_new(name, entry)]
            elif "headers" in part and not is_new(name, part["headers"]):
                del rest["headers"]
            if any(rest.values()):
                unseen[name] = rest
        secrets_found = self._redactor.data(unseen)[1]
        if secrets_found:
            redacted: dict[str, Any] = self._redactor.data(parts)[0]
            return redacted
        passed.update(fingerprints)
        return parts


@cache
def profile_redactor(redactor: Redactor) -> ProfileRedactor:
    """Return the one `ProfileRedactor` of an app's redactor."""
    return ProfileRedactor(redactor)


def _fingerprint(part: str, record: object) -> int | None:
    """Hash a flat dict without its numbers, which are never redacted. Return None for anything else."""
    if not isinstance(record, dict):
        return None
    try:
        return hash((part, *record, *[item for item in record.items() if type(item[1]) not in _NUMBERS]))
    except TypeError:
        return None
