"""Make what one request recorded fit to store: without its secrets, and cut to size."""

import math
import re
import threading
from bisect import insort
from collections import deque
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

from manydoor import REDACTED, Redactor
from manydoor.toolkit import without_echoes
from manydoor_profiler._privacy import masking
from manydoor_profiler._privacy.submitted import Submitted
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._privacy.words import is_distinctive

MAX_TEXT = 2000
MAX_ITEMS = 400
_SEARCHED = MAX_TEXT * 64  # Well past the cut, because half a secret is not recognised.
_MAX_DATABASE_MESSAGES = 100
_SHORTEST_DATABASE_MESSAGE = 6  # A shorter one would also match innocent text.
_LONGEST_REMEMBERED = 1000

# Most texts, such as headers and statements, recur in every request.
_short_text_without_echoes = lru_cache(maxsize=1000)(partial(without_echoes, statements=True))


class Sanitiser:
    """Learns the secrets of one request, and removes them from values. Safe to share between threads."""

    def __init__(self, redactor: Redactor, urls: UrlSecrets, submitted: Submitted) -> None:
        self._redactor = redactor
        self._urls = urls
        self._submitted = submitted
        self._secrets: list[str] = []  # Shortest first.
        # These two are replaced and never changed, so that readers need no lock.
        self._short_secrets: tuple[re.Pattern[str], ...] = ()
        self._masked_messages: tuple[tuple[str, str], ...] = ()
        self._lock = threading.RLock()

    def hide(self, secret: str) -> None:
        """Remove a value from every text from now on, unless it is too short to tell from plain words."""
        if is_distinctive(secret):
            is_plain = secret.isascii() and secret.isalnum()
            with self._lock:
                for spelling in {secret, secret if is_plain else quote(secret, safe="", errors="replace")}:
                    if spelling not in self._secrets:
                        insort(self._secrets, spelling, key=len)

    def hide_path_parameter(self, secret: str) -> None:
        """Do as `hide` does, and remove even a short value where it is a whole segment of a path."""
        self.hide(secret)
        if secret and not is_distinctive(secret):
            with self._lock:
                self._short_secrets += (re.compile(rf"(?<=/){re.escape(secret)}(?![\w.-])"),)

    def hide_database_values(self, error: BaseException) -> None:
        """Mask the values in a driver's error message wherever that message is repeated from now on."""
        messages = [argument for argument in error.args if isinstance(argument, str)]
        # With two arguments, such as MySQL's code and message, `str` gives the `repr` of each.
        if len(error.args) < 2:
            messages.insert(0, str(error))
        with self._lock:
            latest = deque(self._masked_messages, maxlen=_MAX_DATABASE_MESSAGES)
            for message in messages:
                if len(message) >= _SHORTEST_DATABASE_MESSAGE:
                    masked = masking.database_message(message)
                    spellings = dict.fromkeys((message, repr(message)[1:-1]), masked)
                    latest.extend(spellings.items())
            self._masked_messages = tuple(latest)

    def without_secrets(self, text: str) -> str:
        """Return a text without the values that were hidden so far."""
        # A copy, longest first, because one secret may hold another.
        for secret in self._secrets[::-1]:
            text = text.replace(secret, REDACTED)
        for pattern in self._short_secrets:
            text = pattern.sub(REDACTED, text)
        return text

    def clean(self, value: Any, is_message: bool = False) -> Any:
        """Return a value as bounded JSON data. An object of any other type becomes its text.

        A message is text that the app wrote, and so may repeat a URL or a value from the request's body.
        Text under the key `message` is always taken for one.
        """
        if isinstance(value, str):
            return self._clean_text(value, is_message)
        if isinstance(value, dict):
            return {
                str(key): item if type(item) is int else self.clean(item, is_message or key == "message")
                for key, item in value.items()
                if item is not None
            }
        if isinstance(value, float):
            return round(value, 2) if math.isfinite(value) else str(value)
        if isinstance(value, list | tuple):
            return [self.clean(item, is_message) for item in value[:MAX_ITEMS]]
        if value is None or isinstance(value, int):
            return value
        return self._clean_text(str(value), is_message)

    def _clean_text(self, text: str, is_message: bool) -> str:
        is_short = len(text) <= _LONGEST_REMEMBERED
        text = _short_text_without_echoes(text) if is_short else without_echoes(text, statements=True)
        for message, masked in self._masked_messages:
            text = text.replace(message, masked)
        if self._secrets or self._short_secrets:
            text = self.without_secrets(text)
        if is_message:
            searched = self._urls.mask_paths(text[:_SEARCHED])
            text = self._submitted.remove_from(searched) + text[_SEARCHED:]
        if len(text) > MAX_TEXT:
            note = f"… [cut from {len(text)} characters]"
            text = self._redactor.text(text[:_SEARCHED])[0][: MAX_TEXT - len(note)] + note
        # JSON cannot hold a lone surrogate, which an undecodable file name leaves.
        return text if text.isascii() else text.encode(errors="replace").decode()
