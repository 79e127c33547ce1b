"""The private values that a request's body held, so that they can be taken out of messages.

`int(form["password"])` puts a password in an exception under no telling name. The body is seen only as
the app reads it, and stays in memory. Identifiers and plain words are left, because
`KeyError: 'created_at'` explains a failure and `KeyError: '[redacted]'` does not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, quote_plus

from manydoor import REDACTED, Redactor
from manydoor_profiler._privacy.cut_json import read_cut_json
from manydoor_profiler._privacy.patterns import lazy_pattern
from manydoor_profiler._privacy.words import UUID, is_distinctive, is_readable, words_of

_MAX_BYTES = 64 << 10
_MULTIPART_FIELD = lazy_pattern(r'; name="([^"\r]{0,200})"\r\n\r\n(.*?)(?=\r\n--|\Z)', re.DOTALL)

# Fields that choose among things that the app defines, or that count, date or identify a record.
_TECHNICAL_FIELD = lazy_pattern(
    r"(?:action|attr|attribute|category|class|col|column|command|currency|direction|encoding|event"
    r"|expand|field|filter|format|include|kind|lang|language|locale|method|mode|model|op|operation|operator"
    r"|ordering|(?:group|order|sort)(?:by)?|permission|plan|property|role|scope|sku|slug|status|table|template|timezone|type"
    r"|tz|unit|version|view"
    r"|at|count|date|end|id|limit|offset|page|pk|quantity|since|size|start|until|uuid)s?"
)
# Fields that describe a person.
_PERSONAL_WORD = lazy_pattern(
    r"account|address|author|birth\w*|by|city|contact|customer|diagnosis|dob|e?mail|gender|handle|iban"
    r"|login|mobile|national|owner|passport|patient|(?:tele)?phone|postcode|recipient|religion|sender|ssn"
    r"|street|tax|user|zip|(?:first|full|last|nick|sur|user)?name"
)
_IDENTITY_NUMBER = lazy_pattern(r"birth|\b(?:dob|national|passport|ssn|tax)\b")
# Secrets that the redactor does not know by their names, and what a person writes freely.
_SECRET_WORDS = frozenset({"answer", "pin"})
_FREE_TEXT_WORDS = frozenset(
    {"about", "bio", "body", "comment", "content", "message", "note", "notes", "text"}
)

_IDENTIFIER = lazy_pattern(r"-?[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|[A-Z]+(?:_[A-Z]+)+")
_NUMBER_OR_TIME = lazy_pattern(r"-?\d{1,10}(?:\.\d+)?|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")

#: The names that lead to a value in a body, outermost first.
Names = tuple[str, ...]


class Submitted:
    """Collects the start of one request's body, and removes its private values from texts."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._body = b""
        self._spellings: list[str] | None = None

    def feed(self, chunk: bytes) -> bytes:
        """Note the next bytes of the body, and return them."""
        if chunk and len(self._body) < _MAX_BYTES:
            self._body += chunk[: _MAX_BYTES - len(self._body)]
            self._spellings = None
        return chunk

    def values(self) -> list[str]:
        """Return every value of the body, private or not."""
        return [value for _, value in _fields(self._body)]

    def remove_from(self, text: str) -> str:
        """Return a text with `[redacted]` for each private value. A malformed body is no error."""
        spellings = self._spellings
        if spellings is None:
            spellings = self._spellings = self._private_spellings()
        patterns = [_pattern(spelling) for spelling in spellings if spelling in text]
        if not patterns:
            return text
        # The redactor goes first, since a value may be the name that marks another secret.
        return re.sub("|".join(patterns), REDACTED, self._redactor.text(text)[0])

    def secrets(self) -> list[str]:
        """Return the values of the fields that are named like secrets, which even a watch does not show."""
        fields = _fields(self._body)
        return [value for names, value in fields if any(map(self._redactor.is_secret_key, names))]

    def _private_spellings(self) -> list[str]:
        """Return each private value as a message may spell it, longest first."""
        spellings = {
            spelling
            for names, value in _fields(self._body)
            if len(value) > 2 and self._is_private(names, value)
            for spelling in (value, repr(value)[1:-1], repr(value.encode())[2:-1], quote_plus(value))
        }
        return sorted(spellings, key=len, reverse=True)

    def _is_private(self, names: Names, value: str) -> bool:
        words = words_of(names[-1]) or [""]
        if self._redactor.is_secret_key(names[-1]) or words[-1] in _SECRET_WORDS:
            return True
        if _is_technical(words):
            is_record_id = _NUMBER_OR_TIME.fullmatch(value) or UUID.fullmatch(value)
            return is_distinctive(value) and not (is_record_id or all(map(is_readable, value.split(","))))
        if any(map(self._redactor.is_secret_key, names[:-1])):
            return True
        if words == ["name"]:  # A short word in small letters names a thing more often than a person.
            return is_distinctive(value) or not value.islower()
        if _PERSONAL_WORD.fullmatch(words[-1]):
            return True
        if not is_distinctive(value):
            return False
        outer_words = words_of(" ".join(names))
        if words[-1] in _FREE_TEXT_WORDS or any(map(_PERSONAL_WORD.fullmatch, outer_words)):
            return True
        return not (_IDENTIFIER.fullmatch(value) and is_readable(value))


def _is_technical(words: list[str]) -> bool:
    """Whether a field's name is such as `sort`, `order_id` or `field_name`, and not `date_of_birth`."""
    if _IDENTITY_NUMBER.search(" ".join(words)):
        return False
    subject = words[-2] if len(words) > 1 and words[-1] in ("by", "name", "names") else words[-1]
    return bool(_TECHNICAL_FIELD.fullmatch(subject))


def _pattern(value: str) -> str:
    """A short value counts only as a whole word."""
    return re.escape(value) if is_distinctive(value) else rf"(?<!\w){re.escape(value)}(?!\w)"


def _fields(body: bytes) -> list[tuple[Names, str]]:
    text = body.decode(errors="replace")
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return list(_leaves(("",), read_cut_json(text)))
    pairs = _MULTIPART_FIELD.findall(text) if text.startswith("--") else parse_qsl(text)
    return [((name,), value) for name, value in pairs]


def _leaves(names: Names, value: object) -> Iterator[tuple[Names, str]]:
    if isinstance(value, dict):
        # In {"field": "password", "value": "..."}, the value's name is the other value.
        label = value.get("field") or value.get("name") or value.get("key")
        for key, child in value.items():
            name = label if key == "value" and isinstance(label, str) else key
            yield from _leaves((*names, name), child)
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(names, child)
    elif type(value) in (str, int):
        yield names, str(value)
