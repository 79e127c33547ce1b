"""Make what one request recorded fit to store: without its secrets, and cut to size."""

import math
import re
import threading
from bisect import insort
from collections import deque
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any
from urllib.parse import quote

from manydoor import REDACTED, Redactor
from manydoor.toolkit import without_echoes
from manydoor_profiler._privacy import masking
from manydoor_profiler._privacy.harmless import HarmlessTexts
from manydoor_profiler._privacy.submitted import Submitted
from manydoor_profiler._privacy.urls import UrlSecrets
from manydoor_profiler._privacy.words import is_distinctive

MAX_TEXT = 2000
MAX_ITEMS = 400
_SEARCHED = MAX_TEXT * 64  # Well past the cut, because half a secret is not recognised.
_MAX_DATABASE_MESSAGES = 100
_SHORTEST_DATABASE_MESSAGE = 6  # A shorter one would also match innocent text.
_PARAMETER_DEPTH = 5
_MAX_PARAMETERS = 10_000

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
        # An entry is cleaned when it is made, and again when it is stored, for the secrets learnt since.
        self._harmless = HarmlessTexts()
        self._lock = threading.RLock()

    def hide(self, secret: str) -> None:
        """Remove a value from every text from now on, unless it is too short to tell from plain words."""
        if is_distinctive(secret):
            is_plain = secret.isascii() and secret.isalnum()
            with self._lock:
                for spelling in {secret, secret if is_plain else quote(secret, safe="", errors="replace")}:
                    if spelling not in self._secrets:
                        insort(self._secrets, spelling, key=len)
                        self._harmless = HarmlessTexts()

    def hide_path_parameter(self, secret: str) -> None:
        """Do as `hide` does, and remove even a short value where it is a whole segment of a path."""
        self.hide(secret)
        if secret and not is_distinctive(secret):
            with self._lock:
                self._short_secrets += (re.compile(rf"(?<=/){re.escape(secret)}(?![\w.-])"),)
                self._harmless = HarmlessTexts()

    def hide_database_values(self, error: BaseException, parameters: object = None) -> None:
        """Mask the values in a driver's error message wherever that message is repeated from now on."""
        messages = _messages_of(error)
        # asyncpg raises its own error from that of the function which refused a value.
        if error.__cause__ is not None:
            messages += _messages_of(error.__cause__)
        for value in islice(_strings_in(parameters, _PARAMETER_DEPTH), _MAX_PARAMETERS):
            if any(value in message for message in messages):
                self.hide(value)
        with self._lock:
            latest = deque(self._masked_messages, maxlen=_MAX_DATABASE_MESSAGES)
            for message in messages:
                if len(message) >= _SHORTEST_DATABASE_MESSAGE:
                    masked = masking.database_message(message)
                    spellings = dict.fromkeys((message, repr(message)[1:-1]), masked)
                    latest.extend(spellings.items())
                    # An app may log the detail alone, which holds a key or a whole row.
                    if detail := message.partition("\nDETAIL:  ")[2].partition("\n")[0]:
                        latest.append((detail, REDACTED))
            self._masked_messages = tuple(latest)
            self._harmless = HarmlessTexts()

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
        if isinstance(value, float):
            return round(value, 2) if math.isfinite(value) else str(value)
        if isinstance(value, dict):
            return self._clean_dict(value, is_message)
        if isinstance(value, str):
            return self._clean_text(value, is_message)
        if isinstance(value, (list, tuple)):
            return [self.clean(item, is_message) for item in value[:MAX_ITEMS]]
        if value is None or isinstance(value, int):
            return value
        return self._clean_text(str(value), is_message)

    def _clean_dict(self, value: dict[Any, Any], is_message: bool) -> dict[str, Any]:
        cleaned = {}
        for key, item in value.items():
            # The commonest kinds come first, since every field of every profile passes here.
            kind = type(item)
            if kind is str and item is not REDACTED:
                holds_message = is_message or key == "message"
                is_clean = not holds_message and item in self._harmless
                cleaned[str(key)] = item if is_clean else self._clean_text(item, holds_message)
            elif kind is int or item is REDACTED:
                cleaned[str(key)] = item
            elif item is not None:
                cleaned[str(key)] = self.clean(item, is_message or key == "message")
        return cleaned

    def _clean_text(self, original: str, is_message: bool) -> str:
        harmless = self._harmless
        text = original
        is_short = len(text) <= MAX_TEXT
        text = _short_text_without_echoes(text) if is_short else without_echoes(text, statements=True)
        text = masking.without_arguments(text)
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
        if not text.isascii():
            # JSON cannot hold a lone surrogate, which an undecodable file name leaves.
            text = text.encode(errors="replace").decode()
        harmless.note(original, text)
        return text


def _messages_of(error: BaseException) -> list[str]:
    messages = [argument for argument in error.args if isinstance(argument, str)]
    # With two arguments, such as MySQL's code and message, `str` gives the `repr` of each.
    if len(error.args) < 2:
        messages.insert(0, str(error))
    # psycopg2 ends a message with a line break, which whoever repeats it may drop.
    return list(dict.fromkeys(message.rstrip() for message in messages))


def _strings_in(value: Any, depth: int) -> Iterator[str]:
    """Yield the strings in plain containers. Any other object might run the app's code when it is read."""
    if type(value) is str:
        yield value
    elif depth and type(value) in (tuple, list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from _strings_in(item, depth - 1)
