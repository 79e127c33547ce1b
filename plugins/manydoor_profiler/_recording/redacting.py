"""Redacts profiles, and does not search again what an earlier profile has shown to hold no secret."""

import time
from functools import cache
from typing import Any

from manydoor import Redactor

# The redactor's rules never change, but it can learn a new value. So what it passed longer ago than this
# is searched again for known values, which takes a tenth of the time of a whole search.
_TRUSTED_SECONDS = 5
_MAX_REMEMBERED = 10_000
_NUMBERS = (int, float)


class ProfileRedactor:
    """Remembers the headers and the event entries that the redactor passed. Most recur in every request."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        #: When each record was last searched, by its fingerprint.
        self._passed: dict[int, float] = {}

    def redact(self, parts: dict[str, Any]) -> dict[str, Any]:
        """Return a profile's parts without their secrets."""
        now = time.monotonic()
        if len(self._passed) > _MAX_REMEMBERED:
            self._passed = {}
        passed = self._passed
        searched: dict[int, float] = {}
        seen_long_ago = []

        def is_new(name: str, record: object) -> bool:
            fingerprint = _fingerprint(name, record)
            if fingerprint is None:
                return True
            passed_at = passed.get(fingerprint)
            if passed_at is None:
                searched[fingerprint] = now
            elif now - passed_at > _TRUSTED_SECONDS:
                searched[fingerprint] = now
                seen_long_ago.append(record)
            return passed_at is None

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
        if seen_long_ago:
            secrets_found += self._redactor.known_only.data(seen_long_ago)[1]
        if secrets_found:
            redacted: dict[str, Any] = self._redactor.data(parts)[0]
            return redacted
        passed.update(searched)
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
